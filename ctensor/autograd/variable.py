"""The wrapper that a tensor needed, in early PyTorch, to take part in autograd."""

from __future__ import annotations

import warnings

from ctensor._core import Tensor

__all__ = ["Variable"]


class _EveryTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)

    def __call__(
        cls, data: Tensor | None = None, requires_grad: bool = False, volatile: bool = False
    ) -> Tensor:
        if not isinstance(data, Tensor | None):
            raise TypeError(f"Variable data has to be a tensor, but got {type(data).__name__}")
        if volatile:
            warnings.warn("volatile has no effect: use `with no_grad():` instead", stacklevel=2)
        return (Tensor() if data is None else data).detach().requires_grad_(requires_grad)


class Variable(metaclass=_EveryTensor):
    """`Variable(x, requires_grad)` is `x.detach().requires_grad_(requires_grad)`."""
