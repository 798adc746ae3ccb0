"""Copying the patches of images into columns, and adding columns back up into images."""

from __future__ import annotations

import itertools
import math

from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, LINEAR, primitive
from ctensor.ops._sliding import Sliding, per_dim
from ctensor.ops._types import Ints, Shape
from ctensor.ops.copies import widened
from ctensor.ops.padding import constant_pad_nd, negated


def _borders(sliding: Sliding) -> Shape:
    vertical, horizontal = sliding.padding
    return horizontal, horizontal, vertical, vertical


def _patches(padded: Tensor, window: Shape, positions: Shape, sliding: Sliding) -> Tensor:
    """The view of shape (..., channels, *window, *positions)."""
    *outer, row, column = padded.stride()
    (dilation_y, dilation_x), (stride_y, stride_x) = sliding.dilation, sliding.stride
    strides = (*outer, row * dilation_y, column * dilation_x, row * stride_y, column * stride_x)
    return padded.as_strided((*padded.shape[:-2], *window, *positions), strides)


def _check_rank(name: str, input: Tensor, unbatched: int) -> None:
    if input.ndim - unbatched not in (0, 1) or 0 in input.shape[-unbatched:]:
        raise RuntimeError(
            f"{name} expects a {unbatched}D or {unbatched + 1}D (batched) input in which only the "
            f"batch may be empty, but got shape {list(input.shape)}"
        )


@primitive(
    input=lambda grad, input_shape, kernel_size, dilation, padding, stride: col2im(
        grad, input_shape[-2:], kernel_size, dilation, padding, stride
    ),
    forms=INTERNAL,
    node="Im2ColBackward0",
    tangent=LINEAR,
)
def im2col(
    input: Tensor, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Tensor:
    """From `([batch,] channels, height, width)` to a column for each place of a sliding window.

    A column holds all that the window covers there, channel by channel.
    """
    _check_rank("unfold", input, 3)
    window = per_dim("kernel_size", kernel_size, 2, 1)
    sliding = Sliding.of(2, stride, padding, dilation)
    positions = sliding.positions(input.shape[-2:], window)
    padded = constant_pad_nd(input, _borders(sliding)) if any(sliding.padding) else input
    patches = _patches(padded, window, positions, sliding)
    rows = input.size(-3) * math.prod(window)
    columns = input.new_empty((*input.shape[:-3], rows, math.prod(positions)))
    columns.view(patches.shape).copy_(patches)
    return columns


@primitive(
    input=lambda grad, kernel_size, dilation, padding, stride: im2col(
        grad, kernel_size, dilation, padding, stride
    ),
    forms=INTERNAL,
    node="Col2ImBackward0",
    tangent=LINEAR,
)
def col2im(
    input: Tensor, output_size: Ints, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0,
    stride: Ints = 1,
) -> Tensor:  # fmt: skip
    """The transpose of `unfold`: put each column back in its place, and add where they overlap."""
    _check_rank("fold", input, 2)
    size = per_dim("output_size", output_size, 2, 1)
    window = per_dim("kernel_size", kernel_size, 2, 1)
    sliding = Sliding.of(2, stride, padding, dilation)
    positions = sliding.positions(size, window)
    channels, left_over = divmod(input.size(-2), math.prod(window))
    if left_over or input.size(-1) != math.prod(positions):
        raise RuntimeError(
            f"fold expects a multiple of {math.prod(window)} rows for kernel_size={window}, and a "
            f"column for each of {positions[0]} * {positions[1]} sliding blocks, but got shape "
            f"{list(input.shape)}"
        )
    padded_size = [n + 2 * border for n, border in zip(size, sliding.padding, strict=True)]
    padded = widened(input.new_zeros((*input.shape[:-2], channels, *padded_size)))
    patches = _patches(padded, window, positions, sliding)
    columns = input.view(patches.shape)
    # No two places of one element of the window overlap.
    for y, x in itertools.product(*map(range, window)):
        patches[..., y, x, :, :].add_(columns[..., y, x, :, :])
    padded = padded.to(input.dtype)
    return constant_pad_nd(padded, negated(_borders(sliding))) if any(sliding.padding) else padded
