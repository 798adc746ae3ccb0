"""Pooling in one, two and three dims. An input is (N, C, ...), or (C, ...) without a batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ctensor._core import Tensor
from ctensor.nn.functional import _pooling
from ctensor.nn.functional._pooling import OutputSize
from ctensor.ops._types import Ints

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d",
    "adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d",
    "avg_pool1d", "avg_pool2d", "avg_pool3d",
    "lp_pool1d", "lp_pool2d", "lp_pool3d",
    "max_pool1d", "max_pool2d", "max_pool3d",
    "max_unpool1d", "max_unpool2d", "max_unpool3d",
]  # fmt: skip

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _in_each_rank(make: Callable[[int], _Function]) -> tuple[_Function, _Function, _Function]:
    functions = make(1), make(2), make(3)
    for dims, function in enumerate(functions, 1):
        function.__name__ = function.__qualname__ = f"{function.__name__}{dims}d"
    return functions


def _max_pool(dims: int) -> Callable[..., Any]:
    def max_pool(
        input: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        """The largest element of each window, and if asked its place in the flattened image.

        `stride` defaults to `kernel_size`. `ceil_mode` keeps a last window that overhangs the edge.
        """
        windows = _pooling.sliding(dims, input, kernel_size, stride, padding, dilation, ceil_mode)
        return _pooling.maximum(input, windows, return_indices)

    return max_pool


def _avg_pool(dims: int) -> Callable[..., Tensor]:
    def avg_pool(
        input: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        """The mean of each window, or its sum over `divisor_override`. Padding is zeros."""
        windows = _pooling.sliding(dims, input, kernel_size, stride, padding, 1, ceil_mode)
        return _pooling.average(input, windows, count_include_pad, divisor_override)

    return avg_pool


def _adaptive_max_pool(dims: int) -> Callable[..., Any]:
    def adaptive_max_pool(
        input: Tensor, output_size: OutputSize, return_indices: bool = False
    ) -> Any:
        """Max pooling with windows that give `output_size`. A size of None keeps the input's."""
        return _pooling.maximum(input, _pooling.adaptive(dims, input, output_size), return_indices)

    return adaptive_max_pool


def _adaptive_avg_pool(dims: int) -> Callable[..., Tensor]:
    def adaptive_avg_pool(input: Tensor, output_size: OutputSize) -> Tensor:
        """Average pooling with windows that give `output_size`. A size of None keeps the input's."""
        return _pooling.adaptive_average(dims, input, output_size)

    return adaptive_avg_pool


def _lp_pool(dims: int) -> Callable[..., Tensor]:
    def lp_pool(
        input: Tensor,
        norm_type: float,
        kernel_size: Ints,
        stride: Ints | None = None,
        ceil_mode: bool = False,
    ) -> Tensor:
        """`sum(window ** norm_type) ** (1 / norm_type)` of each window."""
        return _pooling.power_average(dims, input, norm_type, kernel_size, stride, ceil_mode)

    return lp_pool


def _max_unpool(dims: int) -> Callable[..., Tensor]:
    def max_unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        output_size: Sequence[int] | None = None,
    ) -> Tensor:
        """Put the maxima of a max pool back at their `indices`, among zeros."""
        return _pooling.unpool(dims, input, indices, kernel_size, stride, padding, output_size)

    return max_unpool


max_pool1d, max_pool2d, max_pool3d = _in_each_rank(_max_pool)
avg_pool1d, avg_pool2d, avg_pool3d = _in_each_rank(_avg_pool)
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = _in_each_rank(_adaptive_max_pool)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = _in_each_rank(_adaptive_avg_pool)
lp_pool1d, lp_pool2d, lp_pool3d = _in_each_rank(_lp_pool)
max_unpool1d, max_unpool2d, max_unpool3d = _in_each_rank(_max_unpool)
