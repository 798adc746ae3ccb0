"""The transforms that use forward mode."""

from __future__ import annotations

import functools
import itertools
from typing import Any, NamedTuple

from ctensor._core import Tensor
from ctensor._trees import leaves, rebuild, tensor_leaves
from ctensor.autograd._jacobians import (
    MaybeTensors,
    Tensors,
    from_columns,
    one_input_moving,
    or_zeros,
    push_forward,
    units,
)
from ctensor.func._arguments import (
    Argnums,
    Function,
    floating_leaves,
    partially_applied,
    split_aux,
    vectors_matching,
)
from ctensor.func._reverse import jacrev
from ctensor.func._variables import outside_inference_mode, tidied
from ctensor.func._vmap import check_randomness, run_each


def jvp(
    func: Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """`func(*primals)`, and how fast it changes as the primals move along `tangents`.

    An output that does not depend on the primals has zeros for that, or with `strict` is an error.
    With `has_aux`, `func` returns `(output, aux)`, and `aux` comes back as a third item.
    """
    if not isinstance(primals, tuple):
        raise RuntimeError(f"jvp expects primals to be a tuple, not a {type(primals).__name__}")
    floating_leaves(primals, "primals")
    vectors = vectors_matching(tangents, primals, "tangents")
    output, slopes, aux = _run(lambda given: func(*given), primals, vectors, has_aux)
    if strict and any(slope is None for slope in slopes):
        raise RuntimeError(
            "an output is independent of the inputs, which strict=True does not allow"
        )
    product = rebuild(output, or_zeros(slopes, leaves(output)))
    return tuple(tidied((output, product, aux) if has_aux else (output, product)))


def jacfwd(
    func: Function, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """Like `jacrev`, but by a forward pass for each input element: better when there are few.

    Each pass calls `func`, and `randomness` applies to those calls as it does in `vmap`.
    """
    check_randomness(randomness)

    @functools.wraps(func)
    def jacobian_of(*args: Any, **kwargs: Any) -> Any:
        of_chosen, chosen = partially_applied(func, argnums, args, kwargs)
        inputs = floating_leaves(chosen, "what is differentiated by")
        directions: Any = (
            one_input_moving(inputs, place, unit)
            for place, x in enumerate(inputs)
            for unit in units(x)
        )
        if not any(x.numel() for x in inputs):
            # There are no columns, but it takes a call to learn the shapes of the outputs.
            directions = [[None] * len(inputs)]
        passes = run_each(lambda v: _run(of_chosen, chosen, v, has_aux), directions, randomness)
        output, _, aux = passes[0]
        columns = (each.slopes for each in passes)
        by_input = [
            from_columns(list(itertools.islice(columns, x.numel())), leaves(output), x)
            for x in inputs
        ]
        jacobian = rebuild(output, [rebuild(chosen, row) for row in zip(*by_input, strict=True)])
        return tidied((jacobian, aux) if has_aux else jacobian)

    return jacobian_of


def hessian(func: Function, argnums: Argnums = 0) -> Function:
    """Turn a function into one that gives its second derivatives: `jacfwd` of `jacrev`."""
    return jacfwd(jacrev(func, argnums), argnums)


class _Pass(NamedTuple):
    output: Any
    slopes: MaybeTensors
    aux: Any


def _run(function: Function, primals: Any, vectors: MaybeTensors, has_aux: bool) -> _Pass:
    output = aux = None

    def flat(*duals: Tensor) -> Tensors:
        nonlocal output, aux
        output, aux = split_aux(function(rebuild(primals, duals)), has_aux)
        return tensor_leaves(output, "the function's output")

    with outside_inference_mode():
        _, slopes = push_forward(flat, leaves(primals), vectors)
    # The level has ended and taken its tangents with it, so these are ordinary tensors again.
    return _Pass(output, slopes, aux)
