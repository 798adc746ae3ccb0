"""Small tools for writing distributions."""

from collections.abc import Callable, Sequence
from numbers import Real
from operator import attrgetter
from typing import Any, Generic, TypeVar, cast

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.grad_mode import enable_grad

__all__ = ["broadcast_all", "clamp_probs", "lazy_property", "logits_to_probs", "probs_to_logits"]

T = TypeVar("T")

euler_constant = 0.5772156649015329


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the dtype and the device of the first tensor."""
    like = next((value for value in values if isinstance(value, Tensor)), None)
    return ops.broadcast_tensors(*(_as_tensor(value, like) for value in values))


def _as_tensor(value: Tensor | float, like: Tensor | None) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if not isinstance(value, Real):
        raise ValueError(f"a parameter must be a number or a Tensor, not {type(value).__name__}")
    if like is None:
        return ops.as_tensor(float(value))
    # The dtype of a product is the tensor's own, unless that would drop a fraction.
    return like.new_full((), value, dtype=ops.result_type(like, value))


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    """The sum over the last `dim` dimensions."""
    return value.sum(tuple(range(-dim, 0))) if dim > 0 else value


def _standard_normal(shape: Sequence[int], dtype: DType, device: Device) -> Tensor:
    """Noise for subclasses of `Normal`, which import this name."""
    return ops.randn(shape, dtype=dtype, device=device)


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities away from 0 and 1, so that their logarithms are finite."""
    eps = dtypes.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Probabilities from log odds, or from unnormalized logarithms along the last dimension."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The inverse of `logits_to_probs`, after `clamp_probs`."""
    probs = clamp_probs(probs)
    return probs.log() - (-probs).log1p() if is_binary else probs.log()


class lazy_property(Generic[T]):
    """An attribute that is computed when first read, and then kept.

    It is always recorded, as a read under `no_grad` would otherwise cut off later gradients.
    """

    def __init__(self, wrapped: Callable[[Any], T]) -> None:
        self.wrapped, self.__doc__ = wrapped, wrapped.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return cast(T, self)
        with enable_grad():
            value = self.wrapped(instance)
        setattr(instance, self.wrapped.__name__, value)
        return value


class _Alias(property):
    """A second name for an attribute, or for one of an inner distribution."""


def alias(path: str) -> Any:
    """A property that reads `path`, such as "loc" or "base_dist.mean"."""
    return _Alias(attrgetter(path))
