"""The ops that only `ctensor.special` exports, which load when it does."""

from __future__ import annotations

import math
from collections.abc import Callable

from ctensor._core import Tensor
from ctensor._pointwise import Promotion
from ctensor.ops._declare import INTERNAL, composite, pointwise
from ctensor.ops._types import Operand
from ctensor.ops.copies import HALVES, floating, widened
from ctensor.ops.elementary import log1p
from ctensor.ops.logarithms import xlogy
from ctensor.ops.special_functions import erfc, i1_slope

TO_FLOAT = Promotion.TO_FLOAT


@composite(forms=INTERNAL)
def entr(input: Tensor) -> Tensor:
    """`-input * log(input)`, which is 0 at zero and -inf below it."""
    input = floating(input)
    return (0 - xlogy(input, input)).masked_fill(input < 0, -math.inf)


@pointwise(
    TO_FLOAT,
    input=lambda grad, input, other: xlog1py(grad, other).masked_fill(
        (input == 0) & (other <= -1), 0
    ),
    other=lambda grad, input, other: grad * input / (1 + other),
    forms=INTERNAL,
)
def xlog1py(input: Operand, other: Operand) -> Tensor:
    """`input * log1p(other)`, but 0 where `input` is 0 and `other` is not NaN."""


def _unrounded(result: Tensor, function: Callable[[Tensor], Tensor], input: Tensor) -> Tensor:
    """For a slope whose terms nearly cancel, a result of 16 bits is too coarse."""
    return function(widened(input)) if input.dtype in HALVES else result


@pointwise(
    TO_FLOAT,
    input=lambda grad, input, result: (
        grad * 2 * (input * _unrounded(result, erfcx, input) - 1 / math.sqrt(math.pi))
    ),
    forms=INTERNAL,
)
def erfcx(input: Tensor) -> Tensor:
    """`exp(input ** 2) * erfc(input)`, which neither overflows nor underflows for large `input`."""


@composite(forms=INTERNAL)
def ndtr(input: Tensor) -> Tensor:
    """The probability that a standard normal number is below `input`."""
    input = floating(input)
    return (erfc(widened(input) * -math.sqrt(0.5)) / 2).to(input.dtype)


@composite(forms=INTERNAL)
def log_ndtr(input: Tensor) -> Tensor:
    """`log(ndtr(input))`, accurate at both ends."""
    input = floating(input)
    t = widened(input) * -math.sqrt(0.5)
    # Each side is kept from the other's elements, at which its gradient would be NaN.
    is_low = t > 0
    low, high = t.where(is_low, 0), t.masked_fill(is_low, 0)
    result = ((erfcx(low) / 2).log() - low * low).where(is_low, log1p(erfc(-high) / -2))
    return result.to(input.dtype)


@pointwise(
    TO_FLOAT,
    input=lambda grad, result: grad * math.sqrt(2 * math.pi) * (result * result / 2).exp(),
    forms=INTERNAL,
)
def ndtri(input: Tensor) -> Tensor:
    """The inverse of `ndtr`."""


@pointwise(
    TO_FLOAT,
    input=lambda grad, input, result: (
        grad * (i1e(widened(input)) - input.sign() * _unrounded(result, i0e, input))
    ),
    forms=INTERNAL,
)
def i0e(input: Tensor) -> Tensor:
    """`exp(-|input|) * i0(input)`."""


def _i1e_slope(x: Tensor, result: Tensor) -> Tensor:
    return i1_slope(x, i0e(x), result) - x.sign() * result


@pointwise(
    TO_FLOAT,
    input=lambda grad, input, result: (
        grad * _i1e_slope(widened(input), _unrounded(result, i1e, input))
    ),
    forms=INTERNAL,
)
def i1e(input: Tensor) -> Tensor:
    """`exp(-|input|) * i1(input)`."""
