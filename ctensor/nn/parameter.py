"""The tensors that a model learns."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any, Self, SupportsIndex, cast

from ctensor import ops
from ctensor._core import Tensor
from ctensor._printing import format_tensor

__all__ = ["Buffer", "Parameter"]


class Parameter(Tensor):
    """A leaf tensor that a `Module` registers when it is assigned as an attribute.

    It shares its memory with `data`. Operations on it return plain tensors.
    """

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if data is None:
            data = ops.empty(0)
        elif not isinstance(data, Tensor):
            raise TypeError(f"a Parameter is made from a Tensor, not from {type(data).__name__}")
        return Tensor._make_subclass(cls, data, requires_grad)

    def __repr__(self) -> str:
        if type(self) is Parameter:
            return f"Parameter containing:\n{format_tensor(self, 'tensor')}"
        return f"Parameter containing:\nParameter({format_tensor(self)})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = cast(Self, _rebuild(type(self), self.detach().clone(), self.requires_grad))
        memo[id(self)] = twin
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _rebuild, (type(self), self.detach(), self.requires_grad), vars(self) or None


def _rebuild(cls: type[Parameter], data: Tensor, requires_grad: bool) -> Parameter:
    # A subclass's own constructor may take other arguments, so it is passed over.
    return Parameter.__new__(cls, data, requires_grad)


class _BufferType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and getattr(instance, "_is_buffer", False)


class Buffer(Tensor, metaclass=_BufferType):
    """Marks a plain tensor, so that assigning it to a module is the same as `register_buffer`."""

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        if data is None:
            data = ops.empty(0)
        elif not isinstance(data, Tensor):
            raise TypeError(f"a Buffer is made from a Tensor, not from {type(data).__name__}")
        buffer = data.detach().requires_grad_(data.requires_grad)
        vars(buffer).update(persistent=persistent, _is_buffer=True)
        return cast(Self, buffer)


def clear_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    """Drop each parameter's gradient, or fill it with zeros and cut it from any graph."""
    for parameter in parameters:
        if set_to_none:
            parameter.grad = None
        elif (grad := parameter.grad) is not None:
            if grad.requires_grad:
                parameter.grad = grad = grad.detach()
            grad.zero_()
