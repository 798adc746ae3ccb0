"""Convolutions, and what rearranges images between them: padding, patches and shuffles."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ctensor._core import Tensor
from ctensor.layouts import contiguous_format
from ctensor.ops.convolution import (
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from ctensor.ops.padding import pad
from ctensor.ops.patches import col2im as fold
from ctensor.ops.patches import im2col as unfold

__all__ = [
    "channel_shuffle",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "fold",
    "pad",
    "pixel_shuffle",
    "pixel_unshuffle",
    "unfold",
]


def _rearranged(
    input: Tensor, parts: Sequence[int], order: Sequence[int], shape: Sequence[int]
) -> Tensor:
    return input.reshape(parts).permute(order).clone(memory_format=contiguous_format).view(shape)


def _images(name: str, input: Tensor, factor: int) -> tuple[Sequence[int], int, int, int]:
    if input.ndim < 3 or factor < 1:
        raise RuntimeError(
            f"{name} expects an input of at least 3 dims and a positive factor, "
            f"but got {input.ndim} dims and {factor}"
        )
    *batch, channels, height, width = input.shape
    return batch, channels, height, width


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """(..., C * r * r, H, W) to (..., C, H * r, W * r): each r * r channels become a square."""
    r = upscale_factor
    batch, channels, height, width = _images("pixel_shuffle", input, r)
    if channels % (r * r):
        raise RuntimeError(f"pixel_shuffle expects {channels} channels to be divisible by {r * r}")
    channels //= r * r
    parts = (math.prod(batch) * channels, r, r, height, width)
    return _rearranged(input, parts, (0, 3, 1, 4, 2), (*batch, channels, height * r, width * r))


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    r = downscale_factor
    batch, channels, height, width = _images("pixel_unshuffle", input, r)
    if height % r or width % r:
        raise RuntimeError(f"pixel_unshuffle expects {height} and {width} to be divisible by {r}")
    height, width = height // r, width // r
    parts = (math.prod(batch) * channels, height, r, width, r)
    return _rearranged(input, parts, (0, 2, 4, 1, 3), (*batch, channels * r * r, height, width))


def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Cut the channels of an (N, C, ...) input into `groups`, and take one from each in turn."""
    if input.ndim < 3 or groups < 1 or input.shape[1] % groups:
        raise RuntimeError(
            "channel_shuffle expects an input of at least 3 dims whose channels are divisible by "
            f"groups, but got shape {list(input.shape)} and groups={groups}"
        )
    batch, channels, *image = input.shape
    parts = (batch, groups, channels // groups, math.prod(image))
    return _rearranged(input, parts, (0, 2, 1, 3), input.shape)
