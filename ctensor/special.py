"""Special functions, under SciPy's names."""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor._pointwise import Promotion
from ctensor.ops._declare import INTERNAL, composite, pointwise
from ctensor.ops._types import Operand
from ctensor.ops.activations import sigmoid as expit
from ctensor.ops.arithmetic import round
from ctensor.ops.classification import log_softmax, softmax
from ctensor.ops.copies import widened
from ctensor.ops.elementary import erf, exp2, expm1, floating, log1p, sinc
from ctensor.ops.logarithms import logit, xlogy
from ctensor.ops.special_functions import digamma, erfc, erfinv, i0, i1, i1_slope, polygamma, zeta
from ctensor.ops.special_functions import digamma as psi
from ctensor.ops.special_functions import igamma as gammainc
from ctensor.ops.special_functions import igammac as gammaincc
from ctensor.ops.special_functions import lgamma as gammaln
from ctensor.ops.special_functions import mvlgamma as multigammaln
from ctensor.ops.statistics import logsumexp

__all__ = [
    "digamma", "entr", "erf", "erfc", "erfcx", "erfinv", "exp2", "expit", "expm1", "gammainc",
    "gammaincc", "gammaln", "i0", "i0e", "i1", "i1e", "log1p", "log_ndtr", "log_softmax", "logit",
    "logsumexp", "multigammaln", "ndtr", "ndtri", "polygamma", "psi", "round", "sinc", "softmax",
    "xlog1py", "xlogy", "zeta",
]  # fmt: skip

_TO_FLOAT = Promotion.TO_FLOAT


@composite(forms=INTERNAL)
def entr(input: Tensor) -> Tensor:
    """`-input * log(input)`, which is 0 at zero and -inf below it."""
    input = floating(input)
    return (0 - xlogy(input, input)).masked_fill(input < 0, -math.inf)


@pointwise(
    _TO_FLOAT,
    input=lambda grad, input, other: xlog1py(grad, other).masked_fill(
        (input == 0) & (other <= -1), 0
    ),
    other=lambda grad, input, other: grad * input / (1 + other),
    forms=INTERNAL,
)
def xlog1py(input: Operand, other: Operand) -> Tensor:
    """`input * log1p(other)`, but 0 where `input` is 0 and `other` is not NaN."""


@pointwise(
    _TO_FLOAT,
    input=lambda grad, input, result: grad * 2 * (input * result - 1 / math.sqrt(math.pi)),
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
    _TO_FLOAT,
    input=lambda grad, result: grad * math.sqrt(2 * math.pi) * (result * result / 2).exp(),
    forms=INTERNAL,
)
def ndtri(input: Tensor) -> Tensor:
    """The inverse of `ndtr`."""


@pointwise(
    _TO_FLOAT,
    input=lambda grad, input, result: grad * (i1e(input) - input.sign() * result),
    forms=INTERNAL,
)
def i0e(input: Tensor) -> Tensor:
    """`exp(-|input|) * i0(input)`."""


@pointwise(
    _TO_FLOAT,
    input=lambda grad, input, result: (
        grad * (i1_slope(input, i0e(input), result) - input.sign() * result)
    ),
    forms=INTERNAL,
)
def i1e(input: Tensor) -> Tensor:
    """`exp(-|input|) * i1(input)`."""
