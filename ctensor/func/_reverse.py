"""The transforms that use reverse mode."""

from __future__ import annotations

import functools
from typing import Any

from ctensor._core import Tensor
from ctensor._trees import leaves, rebuild
from ctensor.autograd._jacobians import Tensors, from_rows, or_zeros, pull_back, units
from ctensor.func._arguments import (
    Argnums,
    Function,
    floating_leaves,
    partially_applied,
    split_aux,
    vectors_matching,
)
from ctensor.func._variables import (
    needs_history,
    new_variable,
    outside_inference_mode,
    retire,
    tidied,
)
from ctensor.func._vmap import check_chunk_size
from ctensor.grad_mode import AutoGradMode, enable_grad, is_grad_enabled


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function that multiplies a vector by its Jacobian.

    That function takes cotangents shaped like the output, and gives a gradient for each primal.
    With `has_aux`, `func` returns `(output, aux)`, and `aux` comes back as a third item.
    """
    tape = _Tape(lambda given: func(*given), primals, has_aux)
    outputs = floating_leaves(tape.output, "the function's output")

    def vjp_fn(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        vectors = vectors_matching(cotangents, tape.output, "cotangents")
        return rebuild(primals, tape.gradients(outputs, vectors, retain_graph, create_graph))

    output = tidied(tape.output)
    return (output, vjp_fn, tidied(tape.aux)) if has_aux else (output, vjp_fn)


def grad_and_value(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad`, but giving `(gradient, value)`, or with `has_aux` `(gradient, (value, aux))`."""

    @functools.wraps(func)
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        of_chosen, chosen = partially_applied(func, argnums, args, kwargs)
        tape = _Tape(of_chosen, chosen, has_aux)
        value = tape.output
        if not isinstance(value, Tensor) or value.ndim:
            found = f"shape {list(value.shape)}" if isinstance(value, Tensor) else type(value)
            raise RuntimeError(
                f"grad expects the function to return a scalar Tensor, but got {found}. "
                "Use vjp or jacrev for a larger output, and has_aux=True for extra ones."
            )
        # The caller may still run backward through the value or the aux.
        retain_graph = tape.depends_on_outside or has_aux
        gradient = rebuild(chosen, tape.gradients([value], [value.new_ones(())], retain_graph))
        return gradient, tidied((value, tape.aux) if has_aux else value)

    return both


def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Turn a function that returns a scalar into one that returns its gradient.

    The gradient is by the argument at `argnums`, or a tuple of them if that is a tuple. With `has_aux`,
    `func` returns `(value, aux)`, and the new function `(gradient, aux)`.
    """
    both = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func)
    def gradient_of(*args: Any, **kwargs: Any) -> Any:
        gradient, rest = both(*args, **kwargs)
        return (gradient, rest[1]) if has_aux else gradient

    return gradient_of


def jacrev(
    func: Function, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    """Turn a function into one that gives its Jacobian, by a backward pass for each output element.

    The result is nested like the output, and within that like the arguments at `argnums`. Each tensor
    in it has the shape `output.shape + input.shape`. Rows are found singly, whatever the `chunk_size`.
    """
    check_chunk_size(chunk_size)

    @functools.wraps(func)
    def jacobian_of(*args: Any, **kwargs: Any) -> Any:
        of_chosen, chosen = partially_applied(func, argnums, args, kwargs)
        tape = _Tape(of_chosen, chosen, has_aux)
        blocks = []
        for output in floating_leaves(tape.output, "the function's output"):
            rows = [tape.gradients([output], [unit]) for unit in units(output)]
            blocks.append(rebuild(chosen, from_rows(rows, output, tape.variables)))
        jacobian = rebuild(tape.output, blocks)
        return (jacobian, tidied(tape.aux)) if has_aux else jacobian

    return jacobian_of


class _Tape:
    """One call of a function of a tree, recorded whatever the grad mode."""

    def __init__(self, function: Function, primals: Any, has_aux: bool) -> None:
        with outside_inference_mode():
            inputs = floating_leaves(primals, "what is differentiated by")
            self.variables = [new_variable(x) for x in inputs]
            origins = [x.grad_fn for x in self.variables]
            with enable_grad():
                returned = function(rebuild(primals, self.variables))
            retire(self.variables)
        if origins != [x.grad_fn for x in self.variables]:
            raise RuntimeError(
                "an argument that is differentiated by is being used in an in-place operation: "
                "clone() it first"
            )
        self.output, self.aux = split_aux(returned, has_aux)
        outputs = [y for y in leaves(self.output) if isinstance(y, Tensor)]
        self.depends_on_outside = is_grad_enabled() and needs_history(outputs)

    def gradients(
        self,
        outputs: Tensors,
        vectors: Tensors,
        retain_graph: bool = True,
        create_graph: bool | None = None,
    ) -> Tensors:
        if create_graph is None:
            create_graph = is_grad_enabled() and (self.depends_on_outside or needs_history(vectors))
        with outside_inference_mode():
            found = pull_back(outputs, self.variables, vectors, create_graph, retain_graph)
            with AutoGradMode(create_graph):
                gradients: Tensors = tidied(or_zeros(found, self.variables))
        return gradients
