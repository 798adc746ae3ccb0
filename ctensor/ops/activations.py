"""The commonest nonlinearities. The rest are in rectifiers.py, and softmax in classification.py.

Each hot one has a fused backward op, `upstream * slope`. That is itself an op with rules, which is
how gradients of gradients come about.
"""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor._pointwise import Promotion
from ctensor.ops._declare import INTERNAL, pointwise, zero


@pointwise(Promotion.TO_FLOAT, input=lambda grad, result: tanh_backward(grad, result))
def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""


@pointwise(
    upstream=lambda grad, output: tanh_backward(grad, output),
    output=lambda grad, upstream, output: -2 * grad * upstream * output,
    forms=INTERNAL,
)
def tanh_backward(upstream: Tensor, output: Tensor) -> Tensor:
    """`upstream * (1 - output ** 2)`."""


@pointwise(Promotion.TO_FLOAT, input=lambda grad, result: sigmoid_backward(grad, result))
def sigmoid(input: Tensor) -> Tensor:
    """`1 / (1 + exp(-input))`."""


@pointwise(
    upstream=lambda grad, output: sigmoid_backward(grad, output),
    output=lambda grad, upstream, output: grad * upstream * (1 - 2 * output),
    forms=INTERNAL,
)
def sigmoid_backward(upstream: Tensor, output: Tensor) -> Tensor:
    """`upstream * output * (1 - output)`."""


@pointwise(input=lambda grad, result: relu_backward(grad, result))
def relu(input: Tensor) -> Tensor:
    """`max(input, 0)`."""


@pointwise(upstream=lambda grad, output: relu_backward(grad, output), output=zero, forms=INTERNAL)
def relu_backward(upstream: Tensor, output: Tensor) -> Tensor:
    """`upstream` where `output` is positive, else 0."""


@pointwise(input=lambda grad, input, slope: leaky_relu_backward(grad, input, slope), forms=INTERNAL)
def leaky_relu(input: Tensor, slope: float) -> Tensor:
    """`input` where it is positive, else `slope * input`."""


@pointwise(
    upstream=lambda grad, input, slope: leaky_relu_backward(grad, input, slope),
    input=zero,
    forms=INTERNAL,
)
def leaky_relu_backward(upstream: Tensor, input: Tensor, slope: float) -> Tensor:
    """`upstream` where `input` is positive, else `slope * upstream`."""


@pointwise(input=lambda grad, input: gelu_backward(grad, input), forms=INTERNAL)
def gelu(input: Tensor) -> Tensor:
    """`input` times the probability that a standard normal number is below it."""


def _gelu_curvature(x: Tensor) -> Tensor:
    return (2 - x * x) * (-0.5 * x * x).exp() / math.sqrt(2 * math.pi)


@pointwise(
    upstream=lambda grad, input: gelu_backward(grad, input),
    input=lambda grad, upstream, input: grad * upstream * _gelu_curvature(input),
    forms=INTERNAL,
)
def gelu_backward(upstream: Tensor, input: Tensor) -> Tensor:
    """`upstream` times the slope of `gelu`."""


@pointwise(
    input=lambda grad, input: gelu_tanh_backward(grad, input), forms=INTERNAL, node="GeluBackward0"
)
def gelu_tanh(input: Tensor) -> Tensor:
    """`x * (1 + tanh(u)) / 2`, where `u = sqrt(2 / pi) * (x + 0.044715 * x ** 3)`."""


def _gelu_tanh_curvature(x: Tensor) -> Tensor:
    linear = math.sqrt(2 / math.pi)
    cubic = 0.044715 * linear
    t = tanh(linear * x + cubic * x**3)
    du, ddu = linear + 3 * cubic * x * x, 6 * cubic * x
    return (1 - t * t) * (du + x * (ddu / 2 - t * du * du))


@pointwise(
    upstream=lambda grad, input: gelu_tanh_backward(grad, input),
    input=lambda grad, upstream, input: grad * upstream * _gelu_tanh_curvature(input),
    forms=INTERNAL,
)
def gelu_tanh_backward(upstream: Tensor, input: Tensor) -> Tensor:
    """`upstream` times the slope of `gelu_tanh`."""


@pointwise(input=lambda grad, input: silu_backward(grad, input), forms=INTERNAL)
def silu(input: Tensor) -> Tensor:
    """`input * sigmoid(input)`."""


def _silu_curvature(x: Tensor) -> Tensor:
    s = sigmoid(x)
    return s * (1 - s) * (2 + x * (1 - 2 * s))


@pointwise(
    upstream=lambda grad, input: silu_backward(grad, input),
    input=lambda grad, upstream, input: grad * upstream * _silu_curvature(input),
    forms=INTERNAL,
)
def silu_backward(upstream: Tensor, input: Tensor) -> Tensor:
    """`upstream` times the slope of `silu`."""


@pointwise(
    input=lambda grad, input, beta, threshold: grad.where(
        beta * input > threshold, grad * sigmoid(beta * input)
    ),
    forms=INTERNAL,
)
def softplus(input: Tensor, beta: float, threshold: float) -> Tensor:
    """`log(1 + exp(beta * input)) / beta`, or `input` itself once `beta * input` passes `threshold`."""


@pointwise(input=lambda grad, input: grad * sigmoid(-input), forms=INTERNAL)
def log_sigmoid(input: Tensor) -> Tensor:
    """`log(sigmoid(input))`, accurate at both ends."""
