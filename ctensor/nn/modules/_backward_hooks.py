"""Running a module's backward hooks, from two nodes that bracket its part of the graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ctensor._core import Tensor
from ctensor.autograd.function import Function
from ctensor.grad_mode import is_grad_enabled

if TYPE_CHECKING:
    from ctensor.nn.modules.module import Module

Gradients = tuple[Tensor | None, ...]
Listener = Callable[[Gradients], Gradients]
Hooks = list[Callable[..., Any]]


class BackwardHookFunction(Function):
    """Passes tensors on unchanged, and their gradients by way of a listener."""

    @staticmethod
    def forward(ctx: Any, listener: Listener, fill_gaps: bool, *tensors: Tensor) -> Any:
        ctx.listener = listener
        ctx.set_materialize_grads(fill_gaps)
        return tensors

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return None, None, *ctx.listener(grads)


class BackwardHooks:
    """The backward hooks of one call of a module, after those that every module has."""

    def __init__(self, module: Module, before: Hooks, after: Hooks) -> None:
        own = list(module._backward_hooks.values())
        self._module = module
        self._before = [*before, *module._backward_pre_hooks.values()]
        self._after = after + own if module._is_full_backward_hook else after
        self._of_last_op = [] if module._is_full_backward_hook else own
        self._grad_output: Gradients | None = None
        self._constants: list[Tensor | None] = []
        self._inputs_get_gradients = False

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self._constants = [
            x if isinstance(x, Tensor) and not x.requires_grad else None for x in args
        ]
        if not self._after:
            return args
        watched = _watched(args, self._at_inputs, fill_gaps=True)
        self._inputs_get_gradients = watched is not args
        return watched

    def watch_output(self, output: Any) -> Any:
        outputs = output if isinstance(output, tuple) else (output,)
        if self._before or self._after:
            outputs = _watched(outputs, self._at_outputs, fill_gaps=False)
        for hook in self._of_last_op:
            if (node := _first_tensor(output).grad_fn) is not None:
                node.register_hook(partial(hook, self._module))
        if not isinstance(output, tuple):
            return outputs[0]
        return type(output)(*outputs) if hasattr(output, "_fields") else type(output)(outputs)

    def _at_outputs(self, grads: Gradients) -> Gradients:
        for hook in self._before:
            grads = _replaced(grads, hook(self._module, grads), "grad_output")
        self._grad_output = grads if self._after else None
        # No node will run at the inputs, and yet the hooks are owed their call.
        if not self._inputs_get_gradients:
            replaced = self._run_after((None,) * len(self._constants))
            if any(grad is not None for grad in replaced):
                raise RuntimeError("a backward hook returned a gradient, but no input requires one")
        return grads

    def _at_inputs(self, grads: Gradients) -> Gradients:
        """As in PyTorch, a tensor that needs no gradient shows zeros if another input has one."""
        pairs = zip(grads, self._constants, strict=True)
        return self._run_after(
            tuple(grad if x is None else x.new_zeros(x.shape) for grad, x in pairs)
        )

    def _run_after(self, grads: Gradients) -> Gradients:
        grad_output, self._grad_output = self._grad_output, None
        # A second derivative can reach the inputs without passing the outputs.
        for hook in self._after if grad_output is not None else ():
            grads = _replaced(grads, hook(self._module, grads, grad_output), "grad_input")
        return grads


def _watched(values: tuple[Any, ...], listener: Listener, fill_gaps: bool) -> tuple[Any, ...]:
    """`values`, whose gradients go through `listener`, with None for each value that has none."""
    places = [
        i for i, value in enumerate(values) if isinstance(value, Tensor) and value.requires_grad
    ]
    if not places or not is_grad_enabled():
        return values
    gaps = (None,) * len(values)

    def listen(grads: Gradients) -> Gradients:
        replaced = listener(_put(gaps, places, grads))
        return tuple(replaced[place] for place in places)

    tensors = BackwardHookFunction.apply(listen, fill_gaps, *(values[place] for place in places))
    return _put(values, places, tensors)


def _put(values: tuple[Any, ...], places: list[int], items: Sequence[Any]) -> tuple[Any, ...]:
    replacements = dict(zip(places, items, strict=True))
    return tuple(replacements.get(place, value) for place, value in enumerate(values))


def _replaced(grads: Gradients, result: Any, name: str) -> Gradients:
    if result is None:
        return grads
    if not isinstance(result, tuple | list) or len(result) != len(grads):
        raise RuntimeError(
            f"a backward hook must return None or a {name} of {len(grads)} gradients"
        )
    return tuple(result)


def _first_tensor(output: Any) -> Tensor:
    while not isinstance(output, Tensor):
        output = next(iter(output.values())) if isinstance(output, dict) else output[0]
    return output
