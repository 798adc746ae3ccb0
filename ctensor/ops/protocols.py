"""How a tensor behaves as a Python object: a number, a truth value, a sequence or text."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ctensor import _interop
from ctensor._core import Tensor
from ctensor._printing import format_tensor
from ctensor.ops._declare import attach, export, method

attach("item", _interop.item)
attach("tolist", _interop.tolist)
attach("__repr__", format_tensor)


@method
def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each element with a Python function of it. This is slow, and is not recorded."""
    if self.requires_grad:
        raise RuntimeError("Can't call apply_() on a tensor that requires grad: detach() it first")
    values = [callable(element) for element in self.flatten().tolist()]
    return self.copy_(self.new_tensor(values).view(self.shape))


@method
def as_subclass(self: Tensor, cls: type[Tensor]) -> Tensor:
    """The same memory and history, as an instance of `cls`."""
    if not issubclass(cls, Tensor):
        raise TypeError(f"{cls.__name__} is not a subclass of Tensor")
    instance = self._alias()
    instance.__class__ = cls
    return instance


@method
def __delitem__(self: Tensor, index: object) -> None:
    raise TypeError("a tensor does not support deleting items")


@method
def __bool__(self: Tensor) -> bool:
    if self.numel() != 1:
        amount = "more than one value" if self.numel() else "no values"
        raise RuntimeError(f"Boolean value of Tensor with {amount} is ambiguous")
    return bool(self.item())


@export
@method
def is_nonzero(input: Tensor) -> bool:
    """Whether the tensor's one element is not zero."""
    return bool(input)


def _only_element(tensor: Tensor) -> Any:
    if tensor.numel() != 1:
        raise ValueError("only one element tensors can be converted to Python scalars")
    return tensor.item()


@method
def __float__(self: Tensor) -> float:
    return float(_only_element(self))


@method
def __int__(self: Tensor) -> int:
    return int(_only_element(self))


@method
def __index__(self: Tensor) -> int:
    if self.is_floating_point() or self.numel() != 1:
        raise TypeError("only integer tensors of a single element can be converted to an index")
    return int(self.item())


@method
def __format__(self: Tensor, spec: str) -> str:
    is_number = self.ndim == 0 and not self.is_sparse
    return format(self.item(), spec) if is_number else object.__format__(self, spec)


@method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if self.ndim == 0:
        raise TypeError("iteration over a 0-d tensor")
    return iter(self.unbind())


@method
def __reversed__(self: Tensor) -> Tensor:
    return self.flip((0,))


@method
def __contains__(self: Tensor, element: Any) -> bool:
    return bool(self.eq(element).any())
