"""Roots, exponentials, logarithms and trigonometry. Integers become floats."""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor._pointwise import Promotion
from ctensor.ops._declare import EVERY_FORM, composite, pointwise
from ctensor.ops.copies import floating, widened

TO_FLOAT = Promotion.TO_FLOAT


@pointwise(TO_FLOAT, input=lambda grad, result: grad / (2 * result))
def sqrt(input: Tensor) -> Tensor:
    """The square root."""


@pointwise(TO_FLOAT, input=lambda grad, result: -0.5 * grad * widened(result) ** 3)
def rsqrt(input: Tensor) -> Tensor:
    """`1 / sqrt(input)`."""


@pointwise(TO_FLOAT, input=lambda grad, result: grad * result)
def exp(input: Tensor) -> Tensor:
    """e to the power of `input`."""


@pointwise(TO_FLOAT, input=lambda grad, result: grad * result * math.log(2))
def exp2(input: Tensor) -> Tensor:
    """2 to the power of `input`."""


# Not from the result, which rounds to -1 long before the slope reaches 0.
@pointwise(TO_FLOAT, input=lambda grad, input: grad * exp(input))
def expm1(input: Tensor) -> Tensor:
    """`exp(input) - 1`, accurate near zero."""


@pointwise(TO_FLOAT, input=lambda grad, input: grad / input)
def log(input: Tensor) -> Tensor:
    """The natural logarithm."""


@pointwise(TO_FLOAT, input=lambda grad, input: grad / (1 + input), node="Log1PBackward0")
def log1p(input: Tensor) -> Tensor:
    """`log(1 + input)`, accurate near zero."""


@pointwise(TO_FLOAT, input=lambda grad, input: grad / (input * math.log(2)))
def log2(input: Tensor) -> Tensor:
    """The logarithm to base 2."""


@pointwise(TO_FLOAT, input=lambda grad, input: grad / (widened(input) * math.log(10)))
def log10(input: Tensor) -> Tensor:
    """The logarithm to base 10."""


@pointwise(TO_FLOAT, input=lambda grad, input: grad * cos(input))
def sin(input: Tensor) -> Tensor:
    """The sine of an angle in radians."""


@pointwise(TO_FLOAT, input=lambda grad, input: -grad * sin(input))
def cos(input: Tensor) -> Tensor:
    """The cosine of an angle in radians."""


@pointwise(TO_FLOAT, input=lambda grad, result: grad * (1 + result * result))
def tan(input: Tensor) -> Tensor:
    """The tangent of an angle in radians."""


@pointwise(
    TO_FLOAT, input=lambda grad, input: grad * rsqrt((1 - input) * (1 + input)), aliases=["arcsin"]
)
def asin(input: Tensor) -> Tensor:
    """The angle with this sine."""


@pointwise(
    TO_FLOAT, input=lambda grad, input: -grad * rsqrt((1 - input) * (1 + input)), aliases=["arccos"]
)
def acos(input: Tensor) -> Tensor:
    """The angle with this cosine."""


@pointwise(
    TO_FLOAT, input=lambda grad, input: grad / (1 + widened(input).square()), aliases=["arctan"]
)
def atan(input: Tensor) -> Tensor:
    """The angle with this tangent."""


def _over_squared_radius(grad: Tensor, value: Tensor, y: Tensor, x: Tensor) -> Tensor:
    # An operand's own dtype, such as int8 or float16, may be too narrow for its square.
    squared = widened(y.to(grad.dtype)).square() + widened(x.to(grad.dtype)).square()
    return grad * (value / squared.masked_fill(squared == 0, 1))


@pointwise(
    TO_FLOAT,
    input=lambda grad, input, other: _over_squared_radius(grad, other, input, other),
    other=lambda grad, input, other: _over_squared_radius(-grad, input, input, other),
    aliases=["arctan2"],
)
def atan2(input: Tensor, other: Tensor) -> Tensor:
    """The angle of the point whose y is `input` and whose x is `other`."""


@pointwise(TO_FLOAT, input=lambda grad, input: grad * cosh(input))
def sinh(input: Tensor) -> Tensor:
    """The hyperbolic sine."""


@pointwise(TO_FLOAT, input=lambda grad, input: grad * sinh(input))
def cosh(input: Tensor) -> Tensor:
    """The hyperbolic cosine."""


@pointwise(
    TO_FLOAT, input=lambda grad, input: grad / hypot(input, grad.new_ones(())), aliases=["arcsinh"]
)
def asinh(input: Tensor) -> Tensor:
    """The inverse of `sinh`."""


@pointwise(
    TO_FLOAT,
    input=lambda grad, input: grad * rsqrt(input - 1) * rsqrt(input + 1),
    aliases=["arccosh"],
)
def acosh(input: Tensor) -> Tensor:
    """The inverse of `cosh`."""


@pointwise(
    TO_FLOAT, input=lambda grad, input: grad / ((1 - input) * (1 + input)), aliases=["arctanh"]
)
def atanh(input: Tensor) -> Tensor:
    """The inverse of `tanh`."""


@pointwise(
    input=lambda grad, input, result: grad * (input / result),
    other=lambda grad, other, result: grad * (other / result),
)
def hypot(input: Tensor, other: Tensor) -> Tensor:
    """`sqrt(input ** 2 + other ** 2)`, right even where the squares would overflow."""


def _sinc_slope(x: Tensor) -> Tensor:
    # Near zero the two terms cancel, so the Taylor series takes over.
    is_near = x.abs() < 0.1
    near, far = math.pi * x.where(is_near, 0), x.masked_fill(is_near, 1)
    series = 1 - near * near / 130
    for divisor in (88, 54, 28, 10):
        series = 1 - near * near / divisor * series
    return (-math.pi / 3 * near * series).where(is_near, (cos(math.pi * far) - sinc(far)) / far)


@pointwise(TO_FLOAT, input=lambda grad, input: grad * _sinc_slope(widened(input)))
def sinc(input: Tensor) -> Tensor:
    """`sin(pi * input) / (pi * input)`, and 1 at zero."""


@pointwise(
    TO_FLOAT, input=lambda grad, input: grad * (2 / math.sqrt(math.pi)) * exp(-input * input)
)
def erf(input: Tensor) -> Tensor:
    """The error function."""


@composite(forms=EVERY_FORM)
def deg2rad(input: Tensor) -> Tensor:
    """Degrees as radians."""
    return input * (math.pi / 180)


@composite(forms=EVERY_FORM)
def rad2deg(input: Tensor) -> Tensor:
    """Radians as degrees."""
    return input * (180 / math.pi)


@composite()
def angle(input: Tensor) -> Tensor:
    """The angle from the positive numbers: pi for a negative one, and otherwise 0."""
    input = floating(input)
    return input.where(input.isnan(), input.sign().clamp_max(0).abs() * math.pi)
