"""Running sums, products and extremes along a dim."""

from __future__ import annotations

import math

from ctensor import return_types
from ctensor._core import Tensor
from ctensor.dtypes import DType
from ctensor.ops import _lines
from ctensor.ops._declare import EVERY_FORM, INTERNAL, LINEAR, composite, primitive
from ctensor.ops.copies import HALVES, cat, floating, widened
from ctensor.ops.reductions import chosen
from ctensor.return_types import Extremes


@primitive(
    _lines.running_total("cumsum"),
    input=lambda grad, dim: cumsum_from_end(grad, dim),
    tangent=LINEAR,
    forms=EVERY_FORM,
)
def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The sum of each element and those before it. Bools and integers add up as int64."""


@primitive(
    _lines.running_total("cumsum", True),
    input=lambda grad, dim: cumsum(grad, dim),
    tangent=LINEAR,
    forms=INTERNAL,
)
def cumsum_from_end(input: Tensor, dim: int) -> Tensor:
    """The sum of each element and those after it."""


def _previous(input: Tensor, dim: int, reverse: bool, first: float) -> Tensor:
    """For each element, the one that a scan meets just before it."""
    if input.ndim == 0 or input.size(dim) < 2:
        return input.new_full(input.shape, first)
    kept = input.narrow(dim, int(reverse), input.size(dim) - 1)
    edge = input.new_full(input.narrow(dim, 0, 1).shape, first)
    return cat([kept, edge] if reverse else [edge, kept], dim)


def _carried_back(grad: Tensor, factors: Tensor, dim: int, reverse: bool = False) -> Tensor:
    """What each step of a recurrence contributes, by itself and through the later steps."""
    return recurrence(grad, _previous(factors, dim, not reverse, 0), dim, not reverse)


@primitive(
    _lines.recurrence,
    input=lambda grad, factors, dim, reverse: _carried_back(grad, factors, dim, reverse),
    factors=lambda grad, factors, dim, reverse, result: (
        _carried_back(grad, factors, dim, reverse) * _previous(result, dim, reverse, 0)
    ),
    tangent={
        "input": lambda tangent, factors, dim, reverse: recurrence(tangent, factors, dim, reverse),
        "factors": lambda tangent, factors, dim, reverse, result: recurrence(
            tangent * _previous(result, dim, reverse, 0), factors, dim, reverse
        ),
    },
    forms=INTERNAL,
)
def recurrence(input: Tensor, factors: Tensor, dim: int, reverse: bool = False) -> Tensor:
    """`result[i] = input[i] + factors[i] * result[i - 1]`, or with `reverse`, `result[i + 1]`.

    It gives the derivatives of the other scans without a division, so they are right at zeros.
    """


@primitive(
    _lines.running_total("cumprod"),
    input=lambda grad, input, dim, result: (
        _carried_back(grad, input.to(grad.dtype), dim) * _previous(result, dim, False, 1)
    ),
    tangent={
        "input": lambda tangent, input, dim, result: recurrence(
            tangent.to(result) * _previous(result, dim, False, 1), input.to(result), dim
        )
    },
    forms=EVERY_FORM,
)
def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The product of each element and those before it. Bools and integers multiply as int64."""


def _shares(input: Tensor, dim: int, result: Tensor) -> tuple[Tensor, Tensor]:
    """How much of each running sum is its last element's, and how much the earlier ones'."""
    if input.dtype in HALVES:  # the exponential would magnify the rounding of the result
        result = logcumsumexp(widened(input), dim)
    # Where the sum is still empty, -inf less itself would spread NaN along the whole line.
    total = result.masked_fill(result == -math.inf, 0)
    return (input - total).exp(), (_previous(result, dim, False, -math.inf) - total).exp()


def _logcumsumexp_gradient(grad: Tensor, input: Tensor, dim: int, result: Tensor) -> Tensor:
    own, earlier = _shares(input, dim, result)
    return own * _carried_back(widened(grad), earlier, dim)


def _logcumsumexp_tangent(tangent: Tensor, input: Tensor, dim: int, result: Tensor) -> Tensor:
    own, earlier = _shares(input, dim, result)
    return recurrence(own * tangent, earlier, dim)


_log_sum_exp = _lines.running_total("logcumsumexp")


@primitive(input=_logcumsumexp_gradient, tangent={"input": _logcumsumexp_tangent})
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """`log(cumsum(exp(input)))`, without overflow."""
    result: Tensor = _log_sum_exp(floating(input), dim)
    return result


@primitive(_lines.running_extreme, forms=INTERNAL)
def running_extreme(input: Tensor, dim: int, largest: bool) -> Tensor:
    """The position so far of the last NaN, or else of the last largest or smallest element."""


@composite()
def cummax(input: Tensor, dim: int) -> Extremes:
    """The largest element so far, and its position. A tie goes to the later one."""
    return chosen(return_types.cummax, input, dim, running_extreme(input, dim, True))


@composite()
def cummin(input: Tensor, dim: int) -> Extremes:
    """The smallest element so far, and its position. A tie goes to the later one."""
    return chosen(return_types.cummin, input, dim, running_extreme(input, dim, False))
