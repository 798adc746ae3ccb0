"""Sorting, and the elements at given ranks. NaN counts as larger than any number."""

from __future__ import annotations

import math
from collections.abc import Callable

from ctensor import dtypes, return_types
from ctensor._core import Tensor
from ctensor.ops import _lines
from ctensor.ops._declare import INTERNAL, REDUCING, composite, primitive
from ctensor.ops.ranges import positions
from ctensor.ops.reductions import chosen
from ctensor.ops.scans import running_extreme
from ctensor.return_types import Extremes


@primitive(_lines.sorted_positions, forms=INTERNAL)
def sorted_positions(input: Tensor, dim: int, descending: bool, count: int | None) -> Tensor:
    """The positions that sort each line stably, or the first `count`, with ties in any order."""


@composite()
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = False
) -> Tensor:
    """The positions that sort each line. Ties keep their order, whether or not `stable` asks."""
    return sorted_positions(input, dim, descending, None)


@composite()
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False
) -> Extremes:
    """Each line in order, and where its elements came from. Ties always keep their order."""
    return chosen(return_types.sort, input, dim, sorted_positions(input, dim, descending, None))


@composite()
def msort(input: Tensor) -> Tensor:
    """Sort along the first dim."""
    return sort(input, 0).values


@composite()
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Extremes:
    """The `k` largest or smallest elements of each line, always in order, and their positions."""
    return chosen(return_types.topk, input, dim, sorted_positions(input, dim, largest, k))


def _line_length(op: str, input: Tensor, dim: int) -> int:
    length = (input if input.ndim else input.view(1)).size(dim)
    if length == 0:
        raise IndexError(f"{op}(): Expected reduction dim {dim} to have non-zero size.")
    return length


@primitive(_lines.ranked_position, forms=INTERNAL)
def ranked_position(input: Tensor, dim: int, k: int) -> Tensor:
    """The position that a stable sort would put `k`th in each line, counting from 1."""


@composite()
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Extremes:
    """The `k`th smallest element of each line, counting from 1, and its position."""
    return chosen(return_types.kthvalue, input, dim, ranked_position(input, dim, k), keepdim)


def _middle_of_all(input: Tensor, along: Callable[[Tensor, int], Extremes]) -> Tensor:
    if input.numel():
        return along(input.reshape(-1), 0).values
    if not input.is_floating_point():
        raise RuntimeError(f"an empty tensor of {input.dtype} has no median")
    return input.new_full((), math.nan)


def _share_among_equals(grad: Tensor, input: Tensor, result: Tensor) -> Tensor:
    equal = (input == result) | (input.isnan() & result.isnan())
    return (grad / equal.sum()).where(equal, 0)


@primitive(input=_share_among_equals, tangent=REDUCING)
def median(input: Tensor) -> Tensor:
    """The lower middle element, or NaN if there is one. With a `dim`, its position too."""
    return _middle_of_all(input, median_along)


@composite(overload_of=median)
def median_along(input: Tensor, dim: int, keepdim: bool = False) -> Extremes:
    """The middle element of each line, or its first NaN, and the position of that."""
    indices = ranked_position(input, dim, (_line_length("median", input, dim) + 1) // 2)
    if input.is_floating_point():
        top = input.argmax(dim, True)
        indices = top.where(input.gather(dim, top).isnan(), indices)
    return chosen(return_types.median, input, dim, indices, keepdim)


@primitive(input=_share_among_equals, tangent=REDUCING)
def nanmedian(input: Tensor) -> Tensor:
    """`median`, leaving out NaN."""
    return _middle_of_all(input, nanmedian_along)


@composite(overload_of=nanmedian)
def nanmedian_along(input: Tensor, dim: int, keepdim: bool = False) -> Extremes:
    """The middle one of each line's elements that are not NaN, and its position."""
    last = _line_length("nanmedian", input, dim) - 1 - input.isnan().sum(dim, True)
    indices = argsort(input, dim).gather(dim, last.clamp(min=0) // 2)
    return chosen(return_types.nanmedian, input, dim, indices, keepdim)


def starts_of_runs(lines: Tensor) -> Tensor:
    """Whether each element differs from the one before it along the last dim."""
    starts = lines.new_ones(lines.shape, dtype=dtypes.bool)
    starts[..., 1:] = lines[..., 1:] != lines[..., :-1]
    return starts


@composite()
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> Extremes:
    """The smallest of the commonest elements of each line, and its last position."""
    length = _line_length("mode", input, dim)
    lines, order = sort(input.detach().transpose(dim, -1) if input.ndim else input.view(1))
    repeats = positions(length, input) - running_extreme(starts_of_runs(lines), -1, True)
    indices = order.gather(-1, repeats.argmax(-1, True))
    indices = indices.transpose(dim, -1) if input.ndim else indices.view(())
    return chosen(return_types.mode, input, dim, indices, keepdim)
