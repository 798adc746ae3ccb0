"""Laying a batch of images out as one picture."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import IO, Any

from PIL import Image

from ctensor import dtypes, ops
from ctensor._core import Tensor

__all__ = ["make_grid", "save_image"]


def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """Images of shape (N, C, H, W) in rows of `nrow`. Gray ones get three channels.

    `normalize` stretches `value_range` to [0, 1]. That defaults to the range of all the images, or
    with `scale_each` to each image's own.
    """
    images = (tensor if isinstance(tensor, Tensor) else ops.stack(list(tensor))).detach()
    if not 2 <= images.ndim <= 4 or not images.numel():
        raise ValueError(f"make_grid needs images of shape (N, C, H, W), not {list(images.shape)}")
    images = images[(None,) * (4 - images.ndim)]
    if images.shape[1] == 1:
        images = images.repeat(1, 3, 1, 1)
    if normalize:
        groups = images.split(1) if scale_each else [images]
        images = ops.cat([_stretched(group, value_range) for group in groups])
    count, channels, height, width = images.shape
    if count == 1:
        return images[0]
    columns = min(nrow, count)
    rows, down, across = -(-count // columns), height + padding, width + padding
    grid = images.new_full((channels, rows * down + padding, columns * across + padding), pad_value)
    for index, image in enumerate(images):
        top, left = index // columns * down + padding, index % columns * across + padding
        grid[:, top : top + height, left : left + width] = image
    return grid


def _stretched(images: Tensor, value_range: tuple[float, float] | None) -> Tensor:
    low, high = value_range or (float(images.min()), float(images.max()))
    return (images.clamp(low, high) - low) / max(high - low, 1e-5)


def save_image(
    tensor: Tensor | Sequence[Tensor],
    fp: str | os.PathLike[str] | IO[bytes],
    format: str | None = None,
    **kwargs: Any,
) -> None:
    """Write `make_grid(tensor, **kwargs)`, with 0 as black and 1 as white."""
    levels = (make_grid(tensor, **kwargs) * 255 + 0.5).clamp(0, 255).to(dtypes.uint8)
    Image.fromarray(levels.permute(1, 2, 0).cpu().numpy()).save(fp, format=format)
