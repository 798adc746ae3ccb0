"""Expressions in logarithms that would overflow, or meet `0 * inf`, if they were spelled out."""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor._pointwise import Promotion
from ctensor.ops._declare import OUT_OF_PLACE, composite, pointwise
from ctensor.ops._types import Operand
from ctensor.ops.copies import floating, widened

TO_FLOAT = Promotion.TO_FLOAT


@pointwise(
    input=lambda grad, input, other: grad * (input - other).sigmoid(),
    other=lambda grad, input, other: grad * (other - input).sigmoid(),
    forms=OUT_OF_PLACE,
)
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """`log(exp(input) + exp(other))`."""


@pointwise(
    input=lambda grad, input, other: grad * ((input - other) * math.log(2)).sigmoid(),
    other=lambda grad, input, other: grad * ((other - input) * math.log(2)).sigmoid(),
    forms=OUT_OF_PLACE,
)
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """`log2(2 ** input + 2 ** other)`."""


@pointwise(
    TO_FLOAT,
    input=lambda grad, input, other: xlogy(grad, other).masked_fill((input == 0) & (other <= 0), 0),
    other=lambda grad, input, other: widened(grad) * input / other,
)
def xlogy(input: Operand, other: Operand) -> Tensor:
    """`input * log(other)`, but 0 where `input` is 0 and `other` is not NaN."""


def _logit_gradient(grad: Tensor, input: Tensor) -> Tensor:
    variance = input * (1 - input)
    return grad / variance.masked_fill(variance < 0, math.nan)


@pointwise(TO_FLOAT, input=_logit_gradient)
def logit(input: Tensor) -> Tensor:
    """`log(input / (1 - input))`. With `eps=`, `input` is first kept that far from 0 and 1."""


@composite(overload_of=logit)
def logit_within(input: Tensor, eps: float | None) -> Tensor:
    """Clamp, then take the logit."""
    if eps is None or eps < 0:
        return logit(input)
    input = floating(input)
    wide = widened(input)
    return logit(wide.clamp_max(1 - eps).masked_fill(wide < eps, eps)).to(input.dtype)
