"""The relatives of `relu`: nonlinearities that are straight, or nearly so, on either side of a bend."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor._pointwise import Promotion
from ctensor.ops._declare import FUNCTION, INTERNAL, composite, pointwise, zero
from ctensor.ops.activations import sigmoid, softplus, tanh
from ctensor.ops.copies import floating

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@pointwise(
    input=lambda grad, input, alpha, rate: elu_backward(grad, input, alpha, rate), forms=INTERNAL
)
def elu(input: Tensor, alpha: float, rate: float) -> Tensor:
    """`input` where it is positive, else `alpha * expm1(rate * input)`."""


@pointwise(
    upstream=lambda grad, input, alpha, rate: elu_backward(grad, input, alpha, rate),
    input=lambda grad, upstream, input, alpha, rate: elu_backward(
        grad * upstream, input, alpha * rate, rate
    ).masked_fill(input > 0, 0),
    forms=INTERNAL,
)
def elu_backward(upstream: Tensor, input: Tensor, alpha: float, rate: float) -> Tensor:
    """`upstream` times the slope of `elu`."""


@composite(forms=FUNCTION)
def selu(input: Tensor) -> Tensor:
    """`elu`, scaled so that a standard normal input keeps its mean and variance."""
    return elu(input, _SELU_ALPHA, 1.0) * _SELU_SCALE


@composite(forms=FUNCTION)
def celu(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`input` where it is positive, else `alpha * expm1(input / alpha)`."""
    if alpha == 0:
        raise RuntimeError("celu divides by alpha, so that cannot be 0")
    return elu(input, alpha, 1 / alpha)


@pointwise(
    Promotion.FIRST,
    kernel="clamp",
    input=lambda grad, input, low, high: hardtanh_backward(grad, input, low, high),
    forms=INTERNAL,
)
def hardtanh(input: Tensor, low: float, high: float) -> Tensor:
    """`clamp`, but with a slope of 0 at the bounds themselves."""


@pointwise(
    upstream=lambda grad, input, low, high: hardtanh_backward(grad, input, low, high),
    input=zero,
    forms=INTERNAL,
)
def hardtanh_backward(upstream: Tensor, input: Tensor, low: float, high: float) -> Tensor:
    """`upstream` where `input` is strictly between the bounds, else 0."""


@pointwise(input=lambda grad, input: hardtanh_backward(grad, input, -3, 3) / 6, forms=INTERNAL)
def hardsigmoid(input: Tensor) -> Tensor:
    """A straight ramp from 0 at -3 to 1 at 3."""


@pointwise(input=lambda grad, input: hardswish_backward(grad, input), forms=INTERNAL)
def hardswish(input: Tensor) -> Tensor:
    """`input * hardsigmoid(input)`."""


@pointwise(
    upstream=lambda grad, input: hardswish_backward(grad, input),
    input=lambda grad, upstream, input: hardtanh_backward(grad * upstream, input, -3, 3) / 3,
    forms=INTERNAL,
)
def hardswish_backward(upstream: Tensor, input: Tensor) -> Tensor:
    """`upstream` times the slope of `hardswish`."""


def _mish_slope(x: Tensor) -> Tensor:
    gate = tanh(softplus(x, 1, 40))
    return gate + x * sigmoid(x) * (1 - gate * gate)


@pointwise(input=lambda grad, input: grad * _mish_slope(input), forms=INTERNAL)
def mish(input: Tensor) -> Tensor:
    """`input * tanh(softplus(input))`."""


@pointwise(
    kernel="leaky_relu",
    input=lambda grad, input, slopes: grad.where(input > 0, grad * slopes),
    slopes=lambda grad, input: grad * input.clamp_max(0),
    forms=INTERNAL,
    node="PreluKernelBackward0",
)
def leaky_relu_by(input: Tensor, slopes: Tensor) -> Tensor:
    """`leaky_relu` with a tensor of slopes."""


@composite()
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with a learnt slope: one for all, or one for each channel along dim 1."""
    channels = input.size(1) if input.ndim > 1 else 1
    if weight.ndim > 1 or weight.numel() not in (1, channels) or weight.dtype is not input.dtype:
        raise RuntimeError(
            f"prelu needs one {input.dtype} slope, or one for each of the {channels} channels, "
            f"but weight has shape {list(weight.shape)} and dtype {weight.dtype}"
        )
    shape = (weight.numel(), *[1] * (input.ndim - 2)) if input.ndim else ()
    return leaky_relu_by(input, weight.reshape(shape))


@composite(forms=FUNCTION)
def threshold(input: Tensor, threshold: float, value: float) -> Tensor:
    """`input` where it is above `threshold`, else `value`."""
    return input.masked_fill(input <= threshold, value)


@composite()
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """`input` where it is further than `lambd` from zero, else 0."""
    return input.masked_fill(floating(input).abs() <= lambd, 0)
