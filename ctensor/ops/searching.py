"""Looking values up in sorted tensors, and finding the distinct ones."""

from __future__ import annotations

from typing import Any

from ctensor import dtypes
from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor
from ctensor.ops._declare import FUNCTION, INTERNAL, composite, primitive
from ctensor.ops._types import Operand
from ctensor.ops.copies import cat
from ctensor.ops.ranges import positions
from ctensor.ops.sorting import argsort, sort, starts_of_runs

_SEARCH = Kernel("searchsorted", needs_contiguous=True)


@primitive(forms=INTERNAL)
def places_among(bounds: Tensor, values: Tensor, right: bool) -> Tensor:
    """How many of the sorted `bounds` lie below each value, or with `right`, at or below it."""
    if bounds.ndim == 0 or (bounds.ndim > 1 and bounds.shape[:-1] != values.shape[:-1]):
        raise RuntimeError(
            "the sorted tensor must be 1-D, or match the values in all dims but the last, but "
            f"their shapes are {list(bounds.shape)} and {list(values.shape)}"
        )
    if bounds.numel() == 0:
        return values.new_zeros(values.shape, dtype=dtypes.int64)
    places = values.new_empty(values.shape, dtype=dtypes.int64)
    common = dtypes.promote_types(bounds.dtype, values.dtype)
    _SEARCH(common, (places, bounds.to(common), values.to(common)), (right,))
    return places


def _beside(value: Any, other: Tensor) -> Tensor:
    """A number as a tensor to compare with `other`."""
    if isinstance(value, Tensor):
        return value
    widest = dtypes.float64 if isinstance(value, float) else dtypes.int64
    return other.new_full((), value, dtype=other.dtype if other.is_floating_point() else widest)


@composite(forms=FUNCTION)
def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in a sorted line: before its equals, or with `right`, after them.

    `sorter` gives the order of a sequence that is not sorted itself.
    """
    if side not in (None, "left", "right") or (side == "left" and right):
        raise RuntimeError(f"side must be 'left' or 'right' and agree with right, but is {side!r}")
    if sorter is not None:
        if sorter.shape != sorted_sequence.shape:
            raise RuntimeError(
                f"sorter must have the sequence's shape {list(sorted_sequence.shape)}, "
                f"not {list(sorter.shape)}"
            )
        sorted_sequence = sorted_sequence.gather(-1, sorter)
    values = _beside(input, sorted_sequence)
    places = places_among(sorted_sequence, values, right or side == "right")
    return places.int() if out_int32 else places


@composite(forms=FUNCTION)
def bucketize(
    input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """The bucket of each value. A bucket has its upper boundary, or with `right`, its lower."""
    if boundaries.ndim != 1:
        raise RuntimeError(f"boundaries must be 1-D, not {boundaries.ndim}-D")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@composite(forms=FUNCTION)
def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    """Whether each of `elements` is among `test_elements`, or with `invert`, is not."""
    tensors = [x for x in (elements, test_elements) if isinstance(x, Tensor)]
    if not tensors:
        raise TypeError("isin() needs a Tensor for elements or for test_elements")
    values = _beside(elements, tensors[0]).detach()
    known = _beside(test_elements, values).detach().reshape(-1)
    if known.numel() == 0:
        return values.new_full(values.shape, invert, dtype=dtypes.bool)
    common = dtypes.promote_types(values.dtype, known.dtype)
    known = sort(known.to(common)).values
    nearest = known.take(places_among(known[:-1], values, False))
    return nearest != values if invert else nearest == values


def _slices(op: str, input: Tensor, dim: int | None) -> Tensor:
    """The things to compare, one after another along the first dim."""
    if dim is None:
        return input.reshape(-1)
    if input.size(dim) and input.numel() == 0:
        raise RuntimeError(f"{op}() cannot compare the empty slices of shape {list(input.shape)}")
    return input.movedim(dim, 0)


def _distinct(
    input: Tensor,
    dim: int | None,
    slices: Tensor,
    order: Tensor | None,
    inverse: bool,
    counts: bool,
) -> Any:
    """Squeeze out the repeats from `slices`, which are those of `input` taken in `order`."""
    starts = starts_of_runs(slices.movedim(0, -1))
    starts = starts.flatten(0, -2).any(0) if starts.ndim > 1 else starts
    firsts = starts.nonzero().view(-1)
    results = [slices.index_select(0, firsts).movedim(0, dim or 0).contiguous()]
    if inverse:
        runs = starts.cumsum(0) - 1
        runs = runs if order is None else runs.scatter(0, order, runs)
        results.append(runs.view(input.shape) if dim is None else runs)
    if counts:
        results.append(cat([firsts, firsts.new_full((1,), len(slices))])[1:] - firsts)
    return tuple(results) if inverse or counts else results[0]


@composite()
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """One of each run of equal elements, or of equal slices along `dim`. See `unique`."""
    slices = _slices("unique_consecutive", input, dim)
    return _distinct(input, dim, slices, None, return_inverse, return_counts)


@composite()
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`, always sorted. Every NaN is distinct.

    On request there follow the place of each original among them, and how often each occurs.
    """
    slices = _slices("unique", input, dim)
    order = _dictionary_order(slices.detach())
    slices = slices.index_select(0, order)
    return _distinct(input, dim, slices, order, return_inverse, return_counts)


def _dictionary_order(slices: Tensor) -> Tensor:
    """Sorting is stable, so the columns can take turns, from the least significant."""
    if slices.numel() == 0:
        return positions(0, slices)
    *columns, last = slices.reshape(len(slices), -1).unbind(1)
    order = argsort(last)
    for column in reversed(columns):
        order = order[argsort(column[order])]
    return order
