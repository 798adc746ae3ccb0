"""Reductions that are made of others: two results at once, leaving out NaN, `dist` and `renorm`."""

from __future__ import annotations

from typing import NamedTuple

from ctensor._core import Tensor
from ctensor.dtypes import DType
from ctensor.ops import _views
from ctensor.ops._declare import EVERY_FORM, FUNCTION, composite
from ctensor.ops._types import Ints
from ctensor.ops.copies import widened
from ctensor.ops.statistics import norm, std, var


@composite(forms=FUNCTION)
def var_mean(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`var` and `mean`."""
    return var(input, dim, unbiased, keepdim, correction=correction), input.mean(dim, keepdim)


@composite(overload_of=var_mean)
def var_mean_of_all(input: Tensor, unbiased: bool) -> tuple[Tensor, Tensor]:
    """The variance and the mean of all the elements."""
    return var_mean(input, None, unbiased)


@composite(forms=FUNCTION)
def std_mean(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`std` and `mean`."""
    return std(input, dim, unbiased, keepdim, correction=correction), input.mean(dim, keepdim)


@composite(overload_of=std_mean)
def std_mean_of_all(input: Tensor, unbiased: bool) -> tuple[Tensor, Tensor]:
    """The standard deviation and the mean of all the elements."""
    return std_mean(input, None, unbiased)


class Range(NamedTuple):
    """What `aminmax` gives."""

    min: Tensor
    max: Tensor


@composite()
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Range:
    """`amin` and `amax`."""
    return Range(input.amin(dim, keepdim), input.amax(dim, keepdim))


@composite()
def nansum(
    input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """`sum`, leaving out NaN."""
    return input.masked_fill(input.isnan(), 0).sum(dim, keepdim, dtype=dtype)


@composite()
def nanmean(
    input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """`mean`, leaving out NaN."""
    input = input.to(dtype)
    if not input.is_floating_point():
        raise RuntimeError(f"nanmean() needs a floating point dtype, but got {input.dtype}")
    count = (~input.isnan()).sum(dim, keepdim)
    return (nansum(widened(input), dim, keepdim) / count).to(input.dtype)


@composite()
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm of `input - other`."""
    return norm(input - other, p)


@composite(forms=EVERY_FORM)
def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    """Scale down each slice along `dim` whose `p`-norm is above `maxnorm`, to that norm."""
    if input.ndim < 2 or not p > 0 or not maxnorm >= 0:
        raise RuntimeError(
            "renorm() needs at least 2 dims, p > 0 and maxnorm >= 0, "
            f"but got {input.ndim} dims, p = {p} and maxnorm = {maxnorm}"
        )
    others = [other for other in range(input.ndim) if other != _views.wrapped_dim(input, dim)]
    norms = norm(widened(input), p, others, True)
    too_long = norms > maxnorm
    factors = (maxnorm / (norms.where(too_long, 1) + 1e-7)).where(too_long, 1)
    return (input * factors).to(input.dtype)
