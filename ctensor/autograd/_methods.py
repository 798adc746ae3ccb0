"""The methods of Tensor that concern its history."""

from __future__ import annotations

from collections.abc import Callable

from ctensor import _history, _observing
from ctensor._core import Tensor
from ctensor._hooks import Hooks, RemovableHandle
from ctensor.autograd import reverse
from ctensor.ops._declare import attach, attribute, method

attach("grad_fn", property(_history.get_grad_fn))
attach("retains_grad", property(_history.retains_grad))


@attribute
def is_leaf(self: Tensor) -> bool:
    """Whether the tensor has no recorded history. Backward passes fill in only the leaves' `.grad`."""
    return self.grad_fn is None


@attribute
def output_nr(self: Tensor) -> int:
    """Which of its op's outputs this tensor is."""
    return int(_history.gradient_edge(self)[1])


@method
def backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: reverse.Inputs | None = None,
) -> None:
    """Add this tensor's gradient to the `.grad` of each leaf: see `autograd.backward`."""
    reverse.backward(self, gradient, retain_graph, create_graph, inputs)


@method
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Set `requires_grad`, and return the tensor."""
    self.requires_grad = requires_grad
    return self


@method
def detach_(self: Tensor) -> Tensor:
    """Forget this tensor's history, and return it."""
    _observing.bypassed("detach_", self, self)
    _history.forget_history(self)
    return self


def _hooks_of(tensor: Tensor, action: str) -> tuple[Hooks, int]:
    node, output = _history.gradient_edge(tensor)
    if node is None:
        raise RuntimeError(f"cannot {action} a tensor that doesn't require gradient")
    return node._own_hooks(), output


@method
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Call `hook(grad)` when this tensor's gradient is known. It may return another to use instead."""
    hooks, output = _hooks_of(self, "register a hook on")
    return hooks.add_for_output(output, hook)


@method
def register_post_accumulate_grad_hook(
    self: Tensor, hook: Callable[[Tensor], None]
) -> RemovableHandle:
    """Call `hook(tensor)` each time that this leaf's `.grad` has been added to."""
    if not self.is_leaf:
        raise RuntimeError("post accumulate grad hooks cannot be registered on non-leaf tensors")
    return _hooks_of(self, "register a hook on")[0].add_accumulated(hook)


@method
def retain_grad(self: Tensor) -> None:
    """Have backward passes fill in this tensor's `.grad`, although it is not a leaf."""
    if not self.requires_grad:
        raise RuntimeError("can't retain_grad on a Tensor that has requires_grad=False")
    if not self.is_leaf:
        _history.start_retaining(self)
