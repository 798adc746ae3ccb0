"""Scatters that join the elements which land in one place."""

from __future__ import annotations

import math

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.ops import _gather
from ctensor.ops._declare import EVERY_FORM, INTERNAL, composite, update
from ctensor.ops._types import Number
from ctensor.ops.arrangements import atleast_1d
from ctensor.ops.copies import roomy, widened
from ctensor.ops.indexing import check_slices, index_along, scatter, scatter_add

_REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")


def _counts(own: Tensor, dim: int, index: Tensor, arriving: Tensor) -> Tensor:
    """For each place, how many of its own flag and those that land on it are true."""
    return own.long().scatter_add(dim, index, arriving.long())


def _extreme_slopes(
    input: Tensor, dim: int, index: Tensor, src: Tensor, result: Tensor
) -> tuple[Tensor, Tensor]:
    own, arriving = input == result, src == result.gather(dim, index)
    share = _counts(own, dim, index, arriving).clamp(min=1).to(widened(result).dtype).reciprocal()
    return share * own, share.gather(dim, index) * arriving


def _product_slopes(input: Tensor, dim: int, index: Tensor, src: Tensor) -> tuple[Tensor, Tensor]:
    """The product of the other factors. Zeros cannot be divided out, so they are set apart."""
    is_zero = src == 0
    factors, zeros = src.masked_fill(is_zero, 1), src.where(is_zero, 0)
    others = scatter_combining(input, dim, index, factors, "prod").gather(dim, index) / factors
    blank = input.new_zeros(input.shape)
    other_count = _counts(blank, dim, index, is_zero).gather(dim, index) - is_zero.long()
    # A lone zero equals the sum of the zeros, which keeps its derivative.
    lone_zero = scatter_add(blank, dim, index, zeros).gather(dim, index) - zeros
    others = others * lone_zero.where(other_count == 1, other_count == 0)
    return scatter_combining(blank + 1, dim, index, src, "prod"), others


def _slopes(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, result: Tensor
) -> tuple[Tensor, Tensor]:
    """How each element of `input`, and each of `src`, moves the one element that it joins."""
    if reduce == "prod":
        return _product_slopes(input, dim, index, src)
    return _extreme_slopes(input, dim, index, src, result)


def _through_input(
    grad: Tensor, input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, result: Tensor
) -> Tensor:
    return grad * _slopes(input, dim, index, src, reduce, result)[0]


@update(
    input=_through_input,
    src=lambda grad, input, dim, index, src, reduce, result: (
        grad.gather(dim, index) * _slopes(input, dim, index, src, reduce, result)[1]
    ),
    tangent={
        "input": _through_input,
        "src": lambda tangent, input, dim, index, src, reduce, result: input.new_zeros(
            input.shape
        ).scatter_add(
            dim, index, (tangent * _slopes(input, dim, index, src, reduce, result)[1]).to(input)
        ),
    },
    forms=INTERNAL,
    node="ScatterReduceBackward0",
)
def scatter_combining(input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str) -> Tensor:
    """`scatter_add`, but by "prod", "amax" or "amin". Ties share the gradient."""
    if src.shape != index.shape:
        raise RuntimeError(f"src has shape {list(src.shape)}, but the index {list(index.shape)}")
    _gather.scatter_combining(input, dim, index, src, reduce)
    return input


def _neutral(reduce: str, dtype: dtypes.DType) -> float:
    if reduce not in ("amax", "amin"):
        return reduce == "prod"
    if dtype.is_floating_point:
        return -math.inf if reduce == "amax" else math.inf
    if dtype is dtypes.bool:
        return reduce == "amin"
    return dtypes.iinfo(dtype).min if reduce == "amax" else dtypes.iinfo(dtype).max


def _used_part(src: Tensor, index: Tensor) -> Tensor:
    if src.shape == index.shape:
        return src
    if index.numel() == 0:
        return src.reshape(-1)[:0].view(index.shape)
    sizes, room = index.shape or (1,), src.shape or (1,)
    if len(sizes) != len(room) or any(size > most for size, most in zip(sizes, room, strict=True)):
        raise RuntimeError(
            f"an index of shape {list(index.shape)} does not fit a src of shape {list(src.shape)}"
        )
    return src.view(room)[tuple(map(slice, sizes))].reshape(index.shape)


@composite(forms=EVERY_FORM)
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """Join `src` into the places that `gather` reads, by "sum", "prod", "mean", "amax" or "amin".

    Without `include_self`, a place that receives something forgets what it held.
    """
    if reduce not in _REDUCTIONS:
        raise RuntimeError(f"reduce must be one of {_REDUCTIONS}, not {reduce!r}")
    if src.dtype is not input.dtype:
        raise RuntimeError(
            f"the dtypes must match, but src has {src.dtype} and input {input.dtype}"
        )
    src = _used_part(src, index)
    start = input if include_self else input.scatter(dim, index, _neutral(reduce, input.dtype))
    if reduce not in ("sum", "mean"):
        return scatter_combining(start, dim, index, src, reduce)
    if reduce == "sum":
        return scatter_add(start, dim, index, src)
    start, src = roomy(start), roomy(src)
    totals = scatter_add(start, dim, index, src)
    counts = input.new_full(input.shape, include_self, dtype=dtypes.int64)
    counts = counts.scatter_add_(dim, index, counts.new_ones(()).expand(index.shape)).clamp_(min=1)
    return (totals / counts if input.is_floating_point() else totals // counts).to(input.dtype)


@composite(forms=EVERY_FORM)
def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """`scatter_reduce` of each slice of `source` into the slice along `dim` that `index` names."""
    target, slices = atleast_1d(input, source)
    dims_after = target.ndim - len(index_along(target, dim, index))
    check_slices("index_reduce", input, dim, index, source)
    spread = index.view(index.numel(), *[1] * dims_after).expand(slices.shape)
    result = scatter_reduce(target, dim, spread, slices, reduce, include_self=include_self)
    return result if input.ndim else result.view(())


@composite(overload_of=scatter)
def scatter_joining(input: Tensor, dim: int, index: Tensor, src: Tensor, *, reduce: str) -> Tensor:
    """The older spelling of `scatter_reduce`, for which `reduce` is "add" or "multiply"."""
    if reduce not in ("add", "multiply"):
        raise RuntimeError(f"reduce must be 'add' or 'multiply', not {reduce!r}")
    return scatter_reduce(input, dim, index, src, "sum" if reduce == "add" else "prod")


@composite(overload_of=scatter)
def scatter_joining_value(
    input: Tensor, dim: int, index: Tensor, value: Number, *, reduce: str
) -> Tensor:
    """Add one number to the places that `gather` would read, or multiply them by it."""
    src = input.new_full((), value).expand(index.shape)
    return scatter_joining(input, dim, index, src, reduce=reduce)
