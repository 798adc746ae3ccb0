"""Max and average pooling over the last one to three dims.

`windows` has five numbers for each pooled dim: how many windows lie along it, and their size, stride,
padding and dilation. A size of 0 makes them adaptive.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from ctensor import dtypes
from ctensor._backends.kernel import Kernel
from ctensor._construct import allocate, backend_of
from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, LINEAR, fused, primitive
from ctensor.ops._types import Shape

_MAX = Kernel("max_pool", writes=2, needs_contiguous=True)
_MAX_BACKWARD = Kernel("max_pool_backward", needs_contiguous=True)
_AVERAGE = Kernel("avg_pool", needs_contiguous=True)
_AVERAGE_BACKWARD = Kernel("avg_pool_backward", needs_contiguous=True)

_LIMIT = 2**31
_UNIT_AXIS = (1, 1, 1, 1, 0, 1)


class _Pool(NamedTuple):
    shape: tuple[int, ...]  # of the result
    axes: tuple[int, ...]  # the `Axes` of formulas_pooling.hpp
    dims: int
    image: int


def _all_hold_elements(
    length: int, count: int, size: int, stride: int, padding: int, dilation: int
) -> bool:
    if min(length, stride, dilation) < 1 or min(count, size, padding) < 0:
        return False
    if size == 0:
        return length * count < _LIMIT**2 and dilation == 1
    if max(size, stride, padding, dilation) >= _LIMIT or padding > (size - 1) * dilation:
        return False
    starts = range(-padding, count * stride - padding, stride)
    # A window that starts in the padding may step right over a short image.
    skips = dilation > length and any(start % dilation >= length for start in starts if start < 0)
    return (count - 1) * stride - padding < length and not skips


@functools.lru_cache(maxsize=256)
def _pool(shape: tuple[int, ...], windows: Shape) -> _Pool:
    dims, extra = divmod(len(windows), 5)
    if extra or not 1 <= dims <= min(3, len(shape)):
        raise RuntimeError(f"{list(windows)} describes no windows in an input of {len(shape)} dims")
    axes = _UNIT_AXIS * (3 - dims)
    for dim, length in enumerate(shape[-dims:]):
        axis = (length, *windows[5 * dim : 5 * dim + 5])
        if not _all_hold_elements(*axis):
            raise RuntimeError(
                f"a pooling window holds no element of an input of shape {list(shape)}: "
                f"its size, stride, padding and dilation are {list(axis[2:])}"
            )
        axes += axis
    return _Pool((*shape[:-dims], *windows[::5]), axes, dims, math.prod(shape[-dims:]))


def _new(like: Tensor, shape: Shape) -> Tensor:
    return allocate(shape, like.dtype, backend_of(like))


def _check_gradient(upstream: Tensor, pool: _Pool) -> None:
    if upstream.shape != pool.shape:
        raise RuntimeError(
            f"expected a gradient of shape {list(pool.shape)}, but got {list(upstream.shape)}"
        )


def _find_maxima(input: Tensor, windows: Shape, with_indices: bool) -> tuple[Tensor, Tensor | None]:
    pool, indices = _pool(input.shape, windows), None
    if with_indices:
        if pool.image >= _LIMIT:
            raise RuntimeError(
                f"max pooling has indices only for images of under {_LIMIT} elements"
            )
        indices = allocate(pool.shape, dtypes.int64, backend_of(input))
    maxima = _new(input, pool.shape)
    _MAX(input.dtype, (maxima, indices, input), pool.axes)
    return maxima, indices


@primitive(forms=INTERNAL)
def max_pool_indices(input: Tensor, windows: Shape) -> Tensor:
    """Where in its flattened image each window's first maximum lies, or else its last NaN."""
    indices = _find_maxima(input, windows, True)[1]
    assert indices is not None
    return indices


def take_from_images(input: Tensor, indices: Tensor, dims: int) -> Tensor:
    return input.flatten(-dims).gather(-1, indices.flatten(-dims)).view(indices.shape)


@primitive(forms=INTERNAL)
def max_pool_backward(upstream: Tensor, indices: Tensor, shape: Shape, windows: Shape) -> Tensor:
    """A tensor of `shape`, with each window's gradient added where its maximum was."""
    pool = _pool(tuple(shape), windows)
    _check_gradient(upstream, pool)
    if indices.shape != pool.shape or indices.dtype is not dtypes.int64:
        raise RuntimeError(f"expected int64 indices of shape {list(pool.shape)}")
    if not upstream.numel():
        return upstream.new_zeros(shape)
    result = _new(upstream, shape)
    _MAX_BACKWARD(upstream.dtype, (result, upstream, indices), pool.axes)
    return result


@fused(
    lambda input, windows: _find_maxima(input, windows, input.requires_grad),
    lambda grad, wanted, input, windows, memo: [
        max_pool_backward(grad, memo, input.shape, windows)
    ],
    of=("input",),
)
def max_pool(input: Tensor, windows: Shape) -> Tensor:
    """The largest element of each window."""
    return take_from_images(input, max_pool_indices(input.detach(), windows), len(windows) // 5)


def _averaging(
    shape: Shape, windows: Shape, counts_padding: bool, divisor: int | None
) -> tuple[_Pool, tuple[int, ...]]:
    if divisor == 0:
        raise RuntimeError("divisor must be not zero")
    if any(dilation != 1 for dilation in windows[4::5]):
        raise RuntimeError("the windows of an average pool cannot be dilated")
    pool = _pool(tuple(shape), windows)
    return pool, (*pool.axes, counts_padding, divisor or 0)


@primitive(
    input=lambda grad, input_shape, windows, counts_padding, divisor: avg_pool_backward(
        grad, input_shape, windows, counts_padding, divisor
    ),
    tangent=LINEAR,
    forms=INTERNAL,
)
def avg_pool(input: Tensor, windows: Shape, counts_padding: bool, divisor: int | None) -> Tensor:
    """The sum of each window, over `divisor` or else over how many elements it has."""
    pool, params = _averaging(input.shape, windows, counts_padding, divisor)
    result = _new(input, pool.shape)
    _AVERAGE(input.dtype, (result, input), params)
    return result


@primitive(
    upstream=lambda grad, windows, counts_padding, divisor: avg_pool(
        grad, windows, counts_padding, divisor
    ),
    tangent=LINEAR,
    forms=INTERNAL,
)
def avg_pool_backward(
    upstream: Tensor, shape: Shape, windows: Shape, counts_padding: bool, divisor: int | None
) -> Tensor:
    """A tensor of `shape`, with each window's gradient shared between its elements."""
    pool, params = _averaging(shape, windows, counts_padding, divisor)
    _check_gradient(upstream, pool)
    if not upstream.numel():
        return upstream.new_zeros(shape)
    result = _new(upstream, shape)
    _AVERAGE_BACKWARD(upstream.dtype, (result, upstream), params)
    return result
