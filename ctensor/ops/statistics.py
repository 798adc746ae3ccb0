"""Spread and size: variance, norms and log-sum-exp."""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor.dtypes import DType
from ctensor.ops import _reductions, linalg
from ctensor.ops._declare import INTERNAL, REDUCING, composite, primitive
from ctensor.ops._types import Ints
from ctensor.ops.copies import HALVES, floating, widened
from ctensor.ops.views import spread


def _variance_gradient(
    grad: Tensor, input: Tensor, dim: Ints | None, correction: float, keepdim: bool
) -> Tensor:
    freedom = max(_reductions.count(tuple(input.shape), dim) - correction, 0)
    wide, scale = widened(input), widened(grad) / (freedom / 2)
    return spread(scale, input.shape, dim, keepdim) * (wide - wide.mean(dim, True))


def _or_infinity(divisor: Tensor) -> Tensor:
    """Where a root has a kink at zero, its gradient is taken to be zero."""
    return divisor.masked_fill(divisor == 0, math.inf)


@primitive(
    _reductions.var, input=_variance_gradient, forms=INTERNAL, node="VarBackward0", tangent=REDUCING
)
def variance(input: Tensor, dim: Ints | None, correction: float, keepdim: bool) -> Tensor:
    """The sum of squared deviations from the mean, over the count less `correction`."""


@primitive(
    _reductions.std,
    input=lambda grad, input, result, dim, correction, keepdim: _variance_gradient(
        widened(grad) / _or_infinity(result) / 2, input, dim, correction, keepdim
    ),
    forms=INTERNAL,
    node="StdBackward0",
    tangent=REDUCING,
)
def deviation(input: Tensor, dim: Ints | None, correction: float, keepdim: bool) -> Tensor:
    """The square root of `variance`."""


def _correction(unbiased: bool | None, correction: float | None) -> float:
    if unbiased is not None and correction is not None:
        raise TypeError("give either unbiased or correction, not both")
    return int(unbiased is not False) if correction is None else correction


@composite()
def var(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance. It divides by the count less `correction`, which is 1 unless it is given."""
    return variance(input, dim, _correction(unbiased, correction), keepdim)


@composite(overload_of=var)
def var_of_all(input: Tensor, unbiased: bool) -> Tensor:
    """The variance of all the elements."""
    return var(input, None, unbiased)


@composite()
def std(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The standard deviation: the square root of `var`."""
    return deviation(input, dim, _correction(unbiased, correction), keepdim)


@composite(overload_of=std)
def std_of_all(input: Tensor, unbiased: bool) -> Tensor:
    """The standard deviation of all the elements."""
    return std(input, None, unbiased)


@primitive(
    _reductions.norm2,
    input=lambda grad, input, result, dim, keepdim: (
        spread(grad, input.shape, dim, keepdim)
        * (input / spread(_or_infinity(result), input.shape, dim, keepdim))
    ),
    forms=INTERNAL,
    node="LinalgVectorNormBackward0",
    tangent=REDUCING,
)
def norm2(input: Tensor, dim: Ints | None, keepdim: bool) -> Tensor:
    """The Euclidean length, right even where the squares would overflow."""


def _p_norm(sizes: Tensor, p: float, dim: Ints | None, keepdim: bool) -> Tensor:
    if sizes.numel() == 0 and p > 0:
        return sizes.sum(dim, keepdim)
    # Scaling by the dominant element keeps the powers from overflowing.
    scale = sizes.detach().amax(dim, True) if p > 0 else sizes.detach().amin(dim, True)
    degenerate = (scale == 0) | scale.isinf()
    ratios = sizes / scale.masked_fill(degenerate, 1)
    vanishing = (ratios == 0) | degenerate
    total = (ratios.masked_fill(vanishing, 1) ** p).masked_fill(vanishing, 0).sum(dim, True)
    return (scale * total.masked_fill(degenerate, 1) ** (1 / p)).sum(dim, keepdim)


@composite()
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Ints | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    """The `p`-norm of the elements, taken as one vector. "fro" is the 2-norm.

    "nuc" is the sum of a matrix's singular values.
    """
    input = input if dtype is None else input.to(dtype)
    if p == "nuc":
        return linalg.norms.linalg_norm(input, p, dim, keepdim)
    if p in (2, "fro", None) or not input.is_floating_point():
        return norm2(input, dim, keepdim)
    if isinstance(p, str) or p is None:
        raise RuntimeError(f"norm() supports a number, 'fro' or 'nuc' for p, not {p!r}")
    if p == 0:
        return input.sign().abs().masked_fill(input.isnan(), 1).sum(dim, keepdim)
    if p == 1:
        return input.abs().sum(dim, keepdim)
    if math.isinf(p):
        return input.abs().amax(dim, keepdim) if p > 0 else input.abs().amin(dim, keepdim)
    return _p_norm(widened(input).abs(), p, dim, keepdim).to(input.dtype)


def _logsumexp_gradient(
    grad: Tensor, input: Tensor, result: Tensor, dim: Ints, keepdim: bool
) -> Tensor:
    if input.dtype in HALVES:  # the exponential would magnify the rounding of the result
        input = widened(input)
        result = logsumexp(input, dim, keepdim)
    shares = (input - spread(result, input.shape, dim, keepdim)).exp()
    return spread(grad, input.shape, dim, keepdim) * shares


@primitive(input=_logsumexp_gradient, tangent=REDUCING)
def logsumexp(input: Tensor, dim: Ints, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(input)))`, without overflow."""
    input = floating(input)
    if input.numel() == 0:
        return input.sum(dim, keepdim).log()
    shift = widened(input.amax(dim, True))
    shift.masked_fill_(shift.isinf(), 0)
    total = (widened(input) - shift).exp_().sum(dim, keepdim)
    return total.log_().add_(shift.view(total.shape)).to(input.dtype)
