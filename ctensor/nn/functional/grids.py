"""Sampling images at a grid of places, whose coordinates run from -1 to 1 across the image."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.nn.functional._resampling import arithmetic_dtype, cubic
from ctensor.ops.ranges import positions

__all__ = ["affine_grid", "grid_sample"]


def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    """Where the matrices `theta`, (N, 2, 3) or (N, 3, 4), send each element of an image of `size`."""
    dims = len(size) - 2
    if dims not in (2, 3) or theta.shape != (size[0], dims, dims + 1) or min(size) < 1:
        raise ValueError(
            "Expected theta of shape (N, 2, 3) for a positive size (N, C, H, W), or (N, 3, 4) for "
            f"(N, C, D, H, W), but got {list(theta.shape)} and {list(size)}"
        )
    if not theta.is_floating_point():
        raise ValueError(f"Expected theta to have a floating-point dtype, but got {theta.dtype}")
    wide = theta.to(arithmetic_dtype(theta))
    columns = wide.view(len(theta), *[1] * dims, dims, dims + 1).unbind(-1)
    grid = columns[-1]
    for axis, length in enumerate(reversed(size[2:])):
        span = max(length - 1, 1) if align_corners else length
        steps = (2 * positions(length, theta) - (length - 1)).to(wide.dtype) / span
        grid = grid + columns[axis] * steps.view(length, *[1] * (axis + 1))
    return grid.to(theta.dtype)


class _Axis(NamedTuple):
    length: int
    aligned: bool
    padding_mode: str

    def place_of(self, coordinate: Tensor) -> Tensor:
        span = self.length - 1 if self.aligned else self.length
        return (coordinate * span + (self.length - 1)) / 2

    def padded(self, place: Tensor) -> Tensor:
        if self.padding_mode == "zeros":
            return place
        edge, span = (0, self.length - 1) if self.aligned else (-0.5, self.length)
        if self.padding_mode == "reflection" and span:
            place = edge + span - ((place - edge) % (2 * span) - span).abs()
        last = self.length - 1
        return place.masked_fill(place <= 0, 0).masked_fill(place >= last, last)

    def terms(self, coordinate: Tensor, mode: str) -> list[tuple[Tensor, Tensor | float]]:
        """The places that a sample mixes, and their weights."""
        place = self.place_of(coordinate)
        if mode == "bicubic":
            around = [place.detach().floor() + step for step in (-1, 0, 1, 2)]
            return [(self.padded(x), cubic(-0.75)((x - place).abs())) for x in around]
        place = self.padded(place)
        if mode == "nearest":
            return [(place.detach().round(), 1.0)]
        before = place.detach().floor()
        return [(before, before + 1 - place), (before + 1, place - before)]


def _check(input: Tensor, grid: Tensor, mode: str, padding_mode: str) -> None:
    dims = input.ndim - 2
    if mode not in ("bilinear", "nearest", "bicubic") or (mode == "bicubic" and dims == 3):
        raise ValueError(f"mode must be 'bilinear', 'nearest' or, in 2-D, 'bicubic', not {mode!r}")
    if padding_mode not in ("zeros", "border", "reflection"):
        raise ValueError(
            f"padding_mode must be 'zeros', 'border' or 'reflection', not {padding_mode!r}"
        )
    fits = (
        dims in (2, 3)
        and grid.ndim == input.ndim
        and (len(grid), grid.shape[-1]) == (len(input), dims)
    )
    if not fits or 0 in input.shape[2:]:
        raise RuntimeError(
            "Expected a non-empty (N, C, H, W) input and an (N, H, W, 2) grid, or the same in 3-D, "
            f"but got {list(input.shape)} and {list(grid.shape)}"
        )
    if grid.dtype is not input.dtype or not input.is_floating_point():
        raise RuntimeError(
            f"Expected one floating-point dtype, but got {input.dtype} and {grid.dtype}"
        )


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    """The input's values at the places (x, y) or (x, y, z) in the last dim of `grid`.

    With `align_corners`, -1 and 1 are the centres of the corner elements and not their outer edges.
    """
    _check(input, grid, mode, padding_mode)
    batch, channels, *image = input.shape
    points = grid.flatten(1, -2).unsqueeze(1).to(arithmetic_dtype(grid))
    axes = [_Axis(length, bool(align_corners), padding_mode) for length in image]
    terms = [axis.terms(x, mode) for axis, x in zip(axes, points.unbind(-1)[::-1], strict=True)]
    pixels, shape = input.flatten(2), (batch, channels, points.shape[2])
    total = points.new_zeros(())
    for corner in itertools.product(*terms):
        index = points.new_zeros((), dtype=dtypes.int64)
        inside = points.new_ones((), dtype=dtypes.bool)
        for length, (place, _) in zip(image, corner, strict=True):
            inside = inside & (place >= 0) & (place < length)
            index = index * length + place.long().clamp(0, length - 1)
        values = pixels.gather(2, index.expand(shape)).masked_fill(~inside, 0)
        total = total + values * math.prod(weight for _, weight in corner)
    return total.view(batch, channels, *grid.shape[1:-1]).to(input.dtype)
