"""Resizing one dim: which input elements each output element reads, and with what weights."""

from __future__ import annotations

import math
from collections.abc import Callable

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.dtypes import DType
from ctensor.ops.ranges import positions

Filter = Callable[[Tensor], Tensor]


def triangle(distance: Tensor) -> Tensor:
    return (1 - distance).clamp(min=0)


def cubic(slope: float) -> Filter:
    """Keys's cubic, which has `slope` at a distance of 1."""

    def weight_at(distance: Tensor) -> Tensor:
        near = ((slope + 2) * distance - (slope + 3)) * distance * distance + 1
        far = slope * (distance - 1) * (distance - 2) * (distance - 2)
        return near.where(distance <= 1, far.masked_fill(distance >= 2, 0))

    return weight_at


def arithmetic_dtype(input: Tensor) -> DType:
    return dtypes.float64 if input.dtype is dtypes.float64 else dtypes.float32


def _steps(count: int, input: Tensor) -> Tensor:
    return positions(count, input).to(arithmetic_dtype(input))


def _weighted_sum(input: Tensor, dim: int, places: Tensor, weights: Tensor) -> Tensor:
    """`places` and `weights` have a row for each term, and a column for each output element."""
    places = places.long().clamp(0, input.shape[dim] - 1)
    weights = weights.view(*weights.shape, *[1] * (input.ndim - dim - 1))
    total = input.index_select(dim, places[0]) * weights[0]
    for term in range(1, len(places)):
        total = total.addcmul(input.index_select(dim, places[term]), weights[term])
    return total


def nearest(input: Tensor, dim: int, count: int, step: float, exact: bool) -> Tensor:
    """`step` is how far apart the output's elements lie in the input."""
    steps = positions(count, input).float()
    places = (steps + 0.5 if exact else steps) * step
    return input.index_select(dim, places.long().clamp(max=input.shape[dim] - 1))


def blend(
    input: Tensor, dim: int, count: int, step: float, aligned: bool, weight_at: Filter, reach: int
) -> Tensor:
    """Mix the `reach` elements on each side. Beyond the edge, the last element repeats."""
    steps = _steps(count, input)
    centres = steps * step if aligned else (steps + 0.5) * step - 0.5
    if reach == 1:
        centres = centres.clamp(min=0)
    places = centres.floor() + (_steps(2 * reach, input) - (reach - 1)).unsqueeze(1)
    return _weighted_sum(input, dim, places, weight_at((places - centres).abs()))


def blend_widely(
    input: Tensor, dim: int, count: int, step: float, weight_at: Filter, reach: int
) -> Tensor:
    """For antialiasing: shrinking widens the filter, which is cut off at the edges."""
    widening = max(step, 1)
    centres = (_steps(count, input) + 0.5) * step
    terms = min(2 * math.ceil(reach * widening) + 1, input.shape[dim])
    firsts = (centres - reach * widening + 0.5).floor().clamp(min=0)
    places = firsts + _steps(terms, input).unsqueeze(1)
    weights = weight_at((places + 0.5 - centres).abs() / widening) * (places < input.shape[dim])
    return _weighted_sum(input, dim, places, weights / weights.sum(0))
