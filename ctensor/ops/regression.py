"""The hot losses of regression."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, REDUCING, pointwise, primitive
from ctensor.ops.copies import HALVES, widened


def _slope(grad: Tensor, error: Tensor) -> Tensor:
    return error * (widened(grad) / (error.numel() / 2))


@primitive(
    input=lambda grad, input, target: _slope(grad, input - target),
    target=lambda grad, input, target: _slope(grad, target - input),
    tangent=REDUCING,
    forms=INTERNAL,
    node="MseLossBackward0",
)
def mean_squared_error(input: Tensor, target: Tensor) -> Tensor:
    """The mean of `(input - target) ** 2`."""
    error = input - target
    if error.dtype in HALVES:
        return widened(error).square_().mean().to(error.dtype)
    return error.square_().mean()


def _huber_slope(error: Tensor, delta: float, scale: float) -> Tensor:
    return widened(error).clamp(-delta, delta) * scale


@pointwise(
    input=lambda grad, input, target, delta, scale: (
        grad * _huber_slope(input - target, delta, scale)
    ),
    target=lambda grad, input, target, delta, scale: (
        grad * _huber_slope(target - input, delta, scale)
    ),
    forms=INTERNAL,
    node="HuberLossBackward0",
)
def huber(input: Tensor, target: Tensor, delta: float, scale: float) -> Tensor:
    """`scale` times half the squared error, which goes on as a straight line beyond `delta`."""
