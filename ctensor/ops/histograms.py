"""Counting the elements that fall into each bin."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ctensor import dtypes, return_types
from ctensor._core import Tensor
from ctensor.ops._declare import composite
from ctensor.ops._requirements import require
from ctensor.ops.copies import widened
from ctensor.ops.ranges import linspace
from ctensor.ops.searching import places_among


def _tally(places: Tensor, count: int, weights: Tensor | None) -> Tensor:
    terms = places.new_ones(()).expand(places.shape) if weights is None else weights
    return terms.new_zeros(count).scatter_add_(0, places, terms)


@composite()
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each number from 0 up occurs in a vector, or the sum of its weights."""
    if input.ndim != 1 or (
        input.numel() and (input.is_floating_point() or input.dtype is dtypes.bool)
    ):
        raise RuntimeError(
            f"bincount only supports 1-d integral inputs, not a {input.ndim}-d one of {input.dtype}"
        )
    if minlength < 0:
        raise RuntimeError(f"minlength should be >= 0, not {minlength}")
    if weights is not None and weights.shape != input.shape:
        raise RuntimeError(
            f"weights must have the input's shape {list(input.shape)}, not {list(weights.shape)}"
        )
    if input.numel() == 0:
        return input.new_zeros(minlength, dtype=dtypes.int64)
    if input.min() < 0:
        raise RuntimeError("bincount only supports non-negative inputs")
    if weights is not None and weights.dtype is not dtypes.float32:
        weights = weights.double()
    return _tally(input.long(), max(input.max().item() + 1, minlength), weights)


def _range_of(values: Tensor, bins: int, given: Sequence[float] | None) -> tuple[Tensor, Tensor]:
    """The outermost edges of even bins. With none given, they are the extremes of the values."""
    if bins < 1:
        raise RuntimeError(f"bins must be at least 1, not {bins}")
    if given is None and values.numel():
        low, high = values.min(), values.max()
    elif len(given := (0, 0) if given is None else given) == 2:
        low, high = (values.new_full((), end) for end in given)
    else:
        raise RuntimeError(f"range must be a pair of numbers, not {given!r}")
    span = high - low
    require((span >= 0) & (span < math.inf), "a histogram's range must be finite, and in order")
    return low, high


@composite()
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """How many elements lie in each of `bins` even bins from `min` to `max`, both included.

    If those are equal, the range is that of the elements.
    """
    values = input.detach().reshape(-1)
    values = widened(values) if values.is_floating_point() else values.double()
    low, high = _range_of(values, bins, None if min == max else (min, max))
    margin = (low == high).to(values.dtype)
    low, high = low - margin, high + margin
    places = ((values - low) * bins / (high - low)).long().clamp(0, bins - 1)
    # One more bin takes whatever lies outside.
    places = places.where((values >= low) & (values <= high), bins)
    return _tally(places, bins + 1, None)[:bins].to(input.dtype)


@composite()
def histogram(
    input: Tensor, bins: Tensor, *, weight: Tensor | None = None, density: bool = False
) -> return_types.histogram:
    """The count, or total `weight`, between each pair of edges in `bins`, and those edges.

    A bin includes its lower edge, and the last its upper too. With `density`, the area is 1.
    `bins` may instead be a number of even bins, over a `range` or else over all the elements.
    """
    if (
        not input.is_floating_point()
        or bins.dtype is not input.dtype
        or bins.numel() == 0
        or bins.ndim != 1
    ):
        raise RuntimeError(
            "histogram() needs a floating-point input and a vector of edges of its dtype, but got "
            f"{input.dtype} and edges of {bins.dtype} and shape {list(bins.shape)}"
        )
    if weight is not None and (weight.shape != input.shape or weight.dtype is not input.dtype):
        raise RuntimeError("histogram()'s weight must have the shape and dtype of its input")
    values, edges = input.detach().reshape(-1), bins.detach().clone()
    widths = edges[1:] - edges[:-1]
    require(widths >= 0, "a histogram's edges must be in increasing order")
    # Two more bins take whatever lies below and above.
    places = places_among(edges, values, True) - (values == edges[-1]).long()
    weights = None if weight is None else widened(weight.detach()).reshape(-1)
    counts = _tally(places, len(edges) + 1, weights)[1:-1]
    if density:
        counts = counts.to(widened(widths).dtype)
        counts = counts / counts.sum() / widths
    return return_types.histogram(counts.to(input.dtype), edges)


@composite(overload_of=histogram)
def histogram_even(
    input: Tensor,
    bins: int = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> return_types.histogram:
    """`histogram` with bins of one width."""
    given = (0, 1) if range is None and input.numel() == 0 else range
    low, high = (end.item() for end in _range_of(input.detach().double(), bins, given))
    low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
    edges = linspace(
        low, high, bins + 1, dtype=input.dtype, device=input.device, requires_grad=False
    )
    return histogram(input, edges, weight=weight, density=density)
