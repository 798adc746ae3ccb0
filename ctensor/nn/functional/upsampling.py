"""Resizing images."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.nn.functional import _pooling, _resampling
from ctensor.ops._sliding import as_ints
from ctensor.ops._types import Ints

__all__ = ["interpolate", "upsample", "upsample_bilinear", "upsample_nearest"]

Scales: TypeAlias = float | Sequence[float]

_DIMS_OF_BLENDS = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}
_OTHER_MODES = ("nearest", "nearest-exact", "area")


def _check_mode(dims: int, mode: str, align_corners: bool | None, antialias: bool) -> None:
    if mode not in (*_DIMS_OF_BLENDS, *_OTHER_MODES):
        known = ", ".join([*_OTHER_MODES, *_DIMS_OF_BLENDS])
        raise NotImplementedError(f"interpolate has the modes {known}, but not {mode!r}")
    if not 1 <= dims <= 3 or dims != _DIMS_OF_BLENDS.get(mode, dims):
        needed = f"{_DIMS_OF_BLENDS[mode] + 2}D" if mode in _DIMS_OF_BLENDS else "3D, 4D or 5D"
        raise NotImplementedError(f"Got {dims + 2}D input, but {mode} mode needs {needed} input")
    if align_corners is not None and mode in _OTHER_MODES:
        raise ValueError(
            f"align_corners can be set for {', '.join(_DIMS_OF_BLENDS)}, not for {mode}"
        )
    if antialias and _DIMS_OF_BLENDS.get(mode) != 2:
        raise ValueError(f"antialias can be set for bilinear and bicubic, not for {mode}")


def _for_each_dim(name: str, value: Any, dims: int) -> list[Any]:
    values = list(value) if isinstance(value, Sequence) else [value] * dims
    if len(values) != dims:
        raise ValueError(f"the input has {dims} spatial dims, but {name} is {values}")
    return values


def _sizes_and_steps(
    image: Sequence[int], size: Ints | None, scale_factor: Scales | None, recompute: bool | None
) -> tuple[Sequence[int], list[float]]:
    """A step is how far apart the output's elements lie in the input."""
    if (size is None) == (scale_factor is None):
        raise ValueError("exactly one of size and scale_factor should be defined")
    if size is None:
        scales = [float(x) for x in _for_each_dim("scale_factor", scale_factor, len(image))]
        sizes = tuple(math.floor(n * scale) for n, scale in zip(image, scales, strict=True))
    elif recompute:
        raise ValueError("recompute_scale_factor is not meaningful with an explicit size")
    else:
        sizes = as_ints("size", _for_each_dim("size", size, len(image)))
    if min(*image, *sizes) < 1:
        raise RuntimeError(
            f"Input and output sizes should be greater than 0, but got {list(image)} and {list(sizes)}"
        )
    if size is None and not recompute:
        return sizes, [1 / scale for scale in scales]
    return sizes, [n / count for n, count in zip(image, sizes, strict=True)]


def interpolate(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: Scales | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the spatial dims of an (N, C, ...) input to `size`, or by `scale_factor`.

    With `align_corners` the centres of the corner elements stay in place, and otherwise their outer
    edges do. `recompute_scale_factor` uses the ratio of the sizes in place of `scale_factor`.
    """
    image = input.shape[2:]
    _check_mode(input.ndim - 2, mode, align_corners, antialias)
    sizes, steps = _sizes_and_steps(image, size, scale_factor, recompute_scale_factor)
    if mode == "area":
        return _pooling.adaptive_average(len(image), input, sizes)
    blends = mode in _DIMS_OF_BLENDS
    if blends and not input.is_floating_point() and input.dtype is not dtypes.uint8:
        raise RuntimeError(f"{mode} interpolation needs floats or uint8, not {input.dtype}")
    reach = 2 if mode == "bicubic" else 1
    cubic = _resampling.cubic(-0.5 if antialias else -0.75)
    weight_at = cubic if mode == "bicubic" else _resampling.triangle

    # The last dim is the slowest to pick from, so it is resized while the image is at its smallest.
    dims, result = range(len(image)), input
    for dim in dims if sizes[-1] < image[-1] else reversed(dims):
        count, step = sizes[dim], steps[dim]
        if align_corners:
            step = (image[dim] - 1) / (count - 1) if count > 1 else 0
        # As in PyTorch, most blends leave a dim of the same size alone, whatever the scale.
        if count == image[dim] and (step == 1 or antialias or (blends and mode != "bicubic")):
            continue
        if not blends:
            result = _resampling.nearest(result, dim + 2, count, step, mode == "nearest-exact")
        elif antialias:
            result = _resampling.blend_widely(result, dim + 2, count, step, weight_at, reach)
        else:
            aligned = bool(align_corners)
            result = _resampling.blend(result, dim + 2, count, step, aligned, weight_at, reach)
    if result is input:
        return input.clone()
    if blends and input.dtype is dtypes.uint8:
        result = result.round().clamp(0, 255)
    return result.to(input.dtype)


def upsample(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: Scales | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """An older name for `interpolate`."""
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(
    input: Tensor, size: Ints | None = None, scale_factor: Scales | None = None
) -> Tensor:
    """`interpolate` in the mode "nearest"."""
    return interpolate(input, size, scale_factor)


def upsample_bilinear(
    input: Tensor, size: Ints | None = None, scale_factor: Scales | None = None
) -> Tensor:
    """`interpolate` in the mode "bilinear", with `align_corners`."""
    return interpolate(input, size, scale_factor, "bilinear", True)
