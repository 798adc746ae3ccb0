"""Pooling in any number of dims: from PyTorch's arguments to the `windows` of ops/pooling.py."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.ops import pooling
from ctensor.ops._sliding import Sliding, per_dim
from ctensor.ops._types import Ints, Shape
from ctensor.ops.copies import narrowed, widened

Windows: TypeAlias = tuple[int, ...]
OutputSize: TypeAlias = int | Sequence[int | None] | None


def _image_of(dims: int, shape: Shape) -> Shape:
    if len(shape) - dims not in (1, 2) or 0 in shape[-dims:]:
        raise RuntimeError(
            f"Expected a {dims + 1}D or {dims + 2}D (batched) input whose last {dims} dims are not "
            f"empty, but got one of shape {list(shape)}"
        )
    return shape[-dims:]


def _stride_or_size(stride: Ints | None, kernel_size: Ints) -> Ints:
    return kernel_size if stride is None or stride in ((), []) else stride


@functools.lru_cache(maxsize=256, typed=True)
def _slide(
    dims: int, shape: Shape, kernel_size: Ints, strides: Ints | None, paddings: Ints,
    dilations: Ints, ceil_mode: bool,
) -> Windows:  # fmt: skip
    image, sizes = _image_of(dims, shape), per_dim("kernel_size", kernel_size, dims, 1)
    sliding = Sliding.of(dims, _stride_or_size(strides, kernel_size), paddings, dilations)
    windows: Windows = ()
    for length, span, size, stride, padding, dilation in zip(
        image, sliding.spans(sizes), sizes, *sliding, strict=True
    ):
        if padding > size // 2:
            raise RuntimeError(
                f"pad should be at most half of the kernel size, but got pad={padding} "
                f"and kernel_size={size}"
            )
        count = (length + 2 * padding - span + (stride - 1 if ceil_mode else 0)) // stride + 1
        if ceil_mode and (count - 1) * stride >= length + padding:
            count -= 1
        if count < 1:
            raise RuntimeError(
                f"Output size is too small: no window of size {list(sizes)} fits in {list(image)}"
            )
        windows += (count, size, stride, padding, dilation)
    return windows


def sliding(dims: int, input: Tensor, *settings: Any) -> Windows:
    """`settings` are the kernel size, the stride, the padding, the dilation and `ceil_mode`."""
    if list in map(type, settings):
        settings = tuple(tuple(x) if isinstance(x, list) else x for x in settings)
    return _slide(dims, input.shape, *settings)


def adaptive(dims: int, input: Tensor, output_size: OutputSize) -> Windows:
    image = _image_of(dims, input.shape)
    given = output_size if isinstance(output_size, Sequence) else [output_size] * dims
    if len(given) == dims:
        given = [length if n is None else n for n, length in zip(given, image, strict=True)]
    windows: Windows = ()
    for count, length in zip(per_dim("output_size", given, dims, 0), image, strict=True):  # type: ignore[arg-type]
        # Windows that tile the dim are ordinary ones, which are quicker.
        size = length // count if count and length % count == 0 and length < 2**31 else 0
        windows += (count, size, size or 1, 0, 1)
    return windows


def maximum(input: Tensor, windows: Windows, return_indices: bool) -> Any:
    if input.is_floating_point() and not return_indices:
        return pooling.max_pool(input, windows)
    keys = input.detach()
    if keys.dtype is dtypes.int64:
        # float64 cannot tell all of them apart, but it can their ranks.
        keys = keys.unique(return_inverse=True)[1]
    indices = pooling.max_pool_indices(keys if keys.is_floating_point() else keys.double(), windows)
    maxima = pooling.take_from_images(input, indices, len(windows) // 5)
    return (maxima, indices) if return_indices else maxima


def average(input: Tensor, windows: Windows, counts_padding: bool, divisor: int | None) -> Tensor:
    if input.dtype is not dtypes.int64:
        return pooling.avg_pool(input, windows, counts_padding, divisor)

    def sums_of(part: Tensor) -> Tensor:
        return pooling.avg_pool(part.double(), windows, False, 1)

    # float64 adds up the halves of an int64 exactly.
    sums = (sums_of(input >> 32).long() << 32) + sums_of(input & 0xFFFFFFFF).long()
    ones = input.new_ones(input.shape[-(len(windows) // 5) :], dtype=dtypes.float64)
    divisors = sums_of(ones) / pooling.avg_pool(ones, windows, counts_padding, divisor)
    return sums.div(divisors.round().long(), rounding_mode="trunc")


def adaptive_average(dims: int, input: Tensor, output_size: OutputSize) -> Tensor:
    windows = adaptive(dims, input, output_size)
    if windows[::5] == (1,) * dims:
        return input.mean(tuple(range(-dims, 0)), True)
    return pooling.avg_pool(input, windows, False, None)


def power_average(
    dims: int, input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None,
    ceil_mode: bool,
) -> Tensor:  # fmt: skip
    windows = sliding(dims, input, kernel_size, stride, 0, 1, ceil_mode)
    if norm_type == 0:
        raise ValueError("norm_type must be a non-zero value")
    if math.isinf(norm_type):
        sign = math.copysign(1, norm_type)
        return pooling.max_pool(input.abs() * sign, windows) * sign
    means = pooling.avg_pool(widened(input).pow(norm_type), windows, True, None)
    # The root's slope is infinite at 0, where the gradient is taken to be 0.
    sums = means.masked_fill(means == 0, 0) * math.prod(windows[1::5])
    return narrowed(sums.pow(1 / norm_type), input)


def unpool(
    dims: int, input: Tensor, indices: Tensor, kernel_size: Ints, stride: Ints | None,
    padding: Ints, output_size: Sequence[int] | None,
) -> Tensor:  # fmt: skip
    counts = _image_of(dims, input.shape)
    if indices.shape != input.shape or indices.dtype is not dtypes.int64:
        raise RuntimeError(
            f"Expected int64 indices of the input's shape {list(input.shape)}, "
            f"but got {indices.dtype} and {list(indices.shape)}"
        )
    window = Sliding.of(dims, _stride_or_size(stride, kernel_size), padding, 1)
    image = usual = window.least_image(counts, per_dim("kernel_size", kernel_size, dims, 1))
    if output_size is not None:
        image = list(output_size[2:] if len(output_size) == dims + 2 else output_size)
        if len(image) != dims or any(
            abs(n - least) >= step
            for n, least, step in zip(image, usual, window.stride, strict=True)
        ):
            raise ValueError(
                f"invalid output_size {list(output_size)}: it must be less than a stride "
                f"{list(window.stride)} away from {usual}"
            )
    result = input.new_zeros((*input.shape[:-dims], *image))
    filled = result.flatten(-dims).scatter(-1, indices.flatten(-dims), input.flatten(-dims))
    return filled.view(result.shape)
