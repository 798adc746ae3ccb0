"""The gamma function's family, and the special functions that `ctensor` itself exports."""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor._pointwise import Promotion
from ctensor.ops._declare import (
    EVERY_FORM,
    FUNCTION,
    IN_PLACE,
    INTERNAL,
    METHOD,
    composite,
    pointwise,
)
from ctensor.ops._types import Operand
from ctensor.ops.copies import floating, widened
from ctensor.ops.properties import common_float_dtype
from ctensor.ops.ranges import positions
from ctensor.ops.sampling import _standard_gamma_grad

TO_FLOAT = Promotion.TO_FLOAT
_ROOT_PI = math.sqrt(math.pi)
_LARGEST_FACTORIAL = 170


@pointwise(TO_FLOAT, input=lambda grad, input: grad * (-2 / _ROOT_PI) * (-input * input).exp())
def erfc(input: Tensor) -> Tensor:
    """`1 - erf(input)`, accurate where that is tiny."""


@pointwise(TO_FLOAT, input=lambda grad, result: grad * (_ROOT_PI / 2) * (result * result).exp())
def erfinv(input: Tensor) -> Tensor:
    """The inverse of `erf`."""


@pointwise(TO_FLOAT, input=lambda grad, input: grad * i1(input))
def i0(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""


def i1_slope(x: Tensor, order_0: Tensor, order_1: Tensor) -> Tensor:
    """`i0 - i1 / x`, from both functions at any one scale. At zero, `i1 / x` is `i0 / 2`."""
    return order_0 - (order_0 / 2).where(x == 0, order_1 / x.masked_fill(x == 0, 1))


@pointwise(
    TO_FLOAT,
    input=lambda grad, input, result: grad * i1_slope(input, i0(input), result),
    forms=INTERNAL,
)
def i1(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind, of order 1."""


@pointwise(TO_FLOAT, input=lambda grad, input: grad * digamma(input))
def lgamma(input: Tensor) -> Tensor:
    """The logarithm of the gamma function's absolute value."""


@pointwise(TO_FLOAT, input=lambda grad, input: grad * trigamma(input))
def digamma(input: Tensor) -> Tensor:
    """The derivative of `lgamma`."""


@pointwise(TO_FLOAT, input=lambda grad, input: grad * polygamma(2, input), forms=INTERNAL)
def trigamma(input: Tensor) -> Tensor:
    """The derivative of `digamma`."""


@pointwise(
    TO_FLOAT,
    other=lambda grad, input, other: -grad * input * zeta(input + 1, other),
    forms=INTERNAL,
)
def zeta(input: Operand, other: Operand) -> Tensor:
    """The sum of `(other + k) ** -input` over k = 0, 1, 2 and so on."""


@composite(forms=FUNCTION)
def polygamma(n: int, input: Tensor) -> Tensor:
    """The `n`th derivative of `digamma`."""
    if not 0 <= n <= _LARGEST_FACTORIAL:
        raise RuntimeError(f"polygamma needs an n from 0 to {_LARGEST_FACTORIAL}, but got {n}")
    if n < 2:
        return trigamma(input) if n else digamma(input)
    # Either factor may be out of float32's range when their product is not.
    factor = (-1.0) ** (n + 1) * math.factorial(n)
    return (factor * zeta(n + 1, input.double())).to(floating(input).dtype)


@composite(forms=METHOD | IN_PLACE)
def polygamma_(input: Tensor, n: int) -> Tensor:
    """The `n`th derivative of `digamma`."""
    return polygamma(n, input)


@composite(forms=EVERY_FORM)
def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The logarithm of the gamma function of `p` dimensions."""
    if p < 1:
        raise RuntimeError(f"mvlgamma needs a p of at least 1, but got {p}")
    input = floating(input)
    wide = widened(input)
    terms = lgamma(wide.unsqueeze(-1) - positions(p, wide).to(wide.dtype) / 2)
    return (terms.sum(-1) + p * (p - 1) / 4 * math.log(math.pi)).to(input.dtype)


def _gamma_density(a: Tensor, x: Tensor) -> Tensor:
    return ((a - 1).xlogy(x) - x - lgamma(a)).exp()


def _gamma_inflow(a: Tensor, x: Tensor) -> Tensor:
    """The rate at which mass passes `x` upwards as `a` grows: its density times its speed."""
    return (_gamma_density(a, x) * _standard_gamma_grad(a, x)).masked_fill((x == 0) | x.isinf(), 0)


@pointwise(
    a=lambda grad, a, x, upper: grad * _gamma_inflow(a, x) * (1 if upper else -1),
    x=lambda grad, a, x, upper: grad * _gamma_density(a, x) * (-1 if upper else 1),
    forms=INTERNAL,
)
def incomplete_gamma(a: Tensor, x: Tensor, upper: bool) -> Tensor:
    """The share of a gamma distribution of shape `a` that lies below `x`, or above it."""


def _share_of_gamma(a: Tensor, x: Tensor, upper: bool) -> Tensor:
    dtype = common_float_dtype("the incomplete gamma function", a, x)
    # Its logarithm is a small difference of large terms, which float32 would lose.
    return incomplete_gamma(a.double(), x.double(), upper).to(dtype)


@composite(forms=EVERY_FORM)
def igamma(input: Tensor, other: Tensor) -> Tensor:
    """The share of a gamma distribution of shape `input` that lies below `other`."""
    return _share_of_gamma(input, other, False)


@composite(forms=EVERY_FORM)
def igammac(input: Tensor, other: Tensor) -> Tensor:
    """`1 - igamma(input, other)`, accurate where that is tiny."""
    return _share_of_gamma(input, other, True)
