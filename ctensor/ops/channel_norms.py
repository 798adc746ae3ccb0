"""Norms whose weights belong to channels: batch norm and group norm. The input is (N, C, ...)."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor
from ctensor.ops._copies import require_alike
from ctensor.ops._declare import INTERNAL, fused, primitive, step
from ctensor.ops._norms import (
    check_parameter,
    checked_wide,
    new_wide,
    scaled_and_shifted,
    standardised,
    wide_dtype,
)
from ctensor.ops.factories import new_like

_MOMENTS = Kernel("channel_moments", writes=4, needs_contiguous=True)
_FORWARD = Kernel("channel_norm", needs_contiguous=True)
_BACKWARD = Kernel("channel_norm_backward", writes=3, needs_contiguous=True)


class _Lines(NamedTuple):
    """The input as kernels/channel_norm.cpp sees it. Each line has one mean and one variance."""

    outer: int
    lines: int
    strips: int
    inner: int
    channels: int


@functools.lru_cache(maxsize=256)
def _lines_of(shape: tuple[int, ...], groups: int | None) -> _Lines:
    """Without `groups`, a line is a channel across the whole batch."""
    if len(shape) < 2:
        raise RuntimeError(
            f"Expected an input with a batch dim and a channel dim, but got {len(shape)} dims"
        )
    batch, channels, *rest = shape
    if groups is None:
        return _Lines(batch, channels, 1, math.prod(rest), channels)
    if groups < 1 or channels % groups:
        raise RuntimeError(
            "Expected number of channels in input to be divisible by num_groups, "
            f"but got input of shape {list(shape)} and num_groups={groups}"
        )
    return _Lines(1, batch * groups, channels // groups, math.prod(rest), channels)


def _measure(
    input: Tensor, lines: _Lines, results: tuple[Tensor | None, ...], momentum: float
) -> None:
    if input.numel():
        _MOMENTS(input.dtype, (*results, input), (*lines, momentum))


def _normalise(
    input: Tensor, lines: _Lines, mean: Tensor, variance: Tensor, weight: Tensor | None,
    bias: Tensor | None, eps: float,
) -> Tensor:  # fmt: skip
    operands = (
        new_like(input),
        input,
        checked_wide("running_mean", mean, (lines.lines,), input),
        checked_wide("running_var", variance, (lines.lines,), input),
        checked_wide("weight", weight, (lines.channels,), input),
        checked_wide("bias", bias, (lines.channels,), input),
    )
    _FORWARD(input.dtype, operands, (*lines, eps))
    return operands[0]


def _along_channels(name: str, parameter: Tensor | None, input: Tensor) -> Tensor | None:
    wide = checked_wide(name, parameter, (input.shape[1],), input)
    return None if wide is None else wide.view(len(wide), *[1] * (input.ndim - 2))


def _with_parameters(
    standard: Tensor, input: Tensor, weight: Tensor | None, bias: Tensor | None
) -> Tensor:
    scale, shift = _along_channels("weight", weight, input), _along_channels("bias", bias, input)
    return scaled_and_shifted(standard, scale, shift).to(input.dtype)


@primitive(forms=INTERNAL)
def channel_norm_backward(
    upstream: Tensor, input: Tensor, groups: int | None, mean: Tensor, variance: Tensor,
    weight: Tensor | None, eps: float, measured: bool, of_input: bool,
) -> tuple[Tensor | None, Tensor, Tensor]:  # fmt: skip
    """The gradients of the input, if `of_input`, and of the weight and the bias."""
    require_alike("channel_norm_backward", input, (upstream,))
    lines = _lines_of(input.shape, groups)
    shares = (lines.channels,) if groups is None else (len(input), lines.channels)
    by_weight, by_bias = new_wide(input, shares), new_wide(input, shares)
    by_input = new_like(input) if of_input else None
    known = (
        checked_wide("mean", mean, (lines.lines,), input),
        checked_wide("variance", variance, (lines.lines,), input),
        checked_wide("weight", weight, (lines.channels,), input),
    )
    if input.numel():
        operands = (by_weight, by_bias, by_input, upstream, input, *known)
        _BACKWARD(input.dtype, operands, (*lines, eps, measured))
    else:
        by_weight.zero_()
        by_bias.zero_()
    if groups is None:
        return by_input, by_weight, by_bias
    return by_input, by_weight.sum(0), by_bias.sum(0)


@step("mean", "variance", "running_mean", "running_var")
def measure_batch(
    input: Tensor, mean: Tensor, variance: Tensor, running_mean: Tensor | None,
    running_var: Tensor | None, momentum: float,
) -> None:  # fmt: skip
    """Write each channel's mean and variance, and move the running ones towards them."""
    lines = _lines_of(input.shape, None)
    if mean.dtype is not wide_dtype(input) or mean.shape != (lines.channels,):
        raise RuntimeError(f"the mean must hold one {wide_dtype(input)} for each channel")
    require_alike("measure_batch", mean, (variance,))
    if (running_mean is None) != (running_var is None):
        raise ValueError("running_mean and running_var must either both be None or neither be None")
    running = (
        checked_wide("running_mean", running_mean, (lines.channels,), input),
        checked_wide("running_var", running_var, (lines.channels,), input),
    )
    _measure(input, lines, (mean, variance, *running), momentum)
    for buffer, updated in (running_mean, running[0]), (running_var, running[1]):
        if buffer is not None and updated is not None and updated is not buffer:
            buffer.copy_(updated)


@fused(
    lambda input, mean, variance, weight, bias, eps, measured: (
        _normalise(input, _lines_of(input.shape, None), mean, variance, weight, bias, eps),
        None,
    ),
    lambda grad, wanted, input, mean, variance, weight, eps, measured: channel_norm_backward(
        grad, input, None, mean, variance, weight, eps, measured, wanted[0]
    ),
    of=("input", "weight", "bias"),
)
def native_batch_norm(
    input: Tensor, mean: Tensor, variance: Tensor, weight: Tensor | None, bias: Tensor | None,
    eps: float, measured: bool,
) -> Tensor:  # fmt: skip
    """Standardise each channel, then scale and shift it.

    `measured` says that `mean` and `variance` are those of the input, and so change with it.
    """
    shape = (_lines_of(input.shape, None).channels, *[1] * (input.ndim - 2))
    if measured:
        standard = standardised(input, (0, *range(2, input.ndim)), eps)
    else:
        check_parameter("running_mean", mean, shape[:1], input)
        check_parameter("running_var", variance, shape[:1], input)
        wide = wide_dtype(input)
        scale = (variance.to(wide).view(shape) + eps).rsqrt()
        standard = (input.to(wide) - mean.view(shape)) * scale
    return _with_parameters(standard, input, weight, bias)


def _normalise_groups(
    input: Tensor, num_groups: int, weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor]:
    lines = _lines_of(input.shape, num_groups)
    moments = new_wide(input, (2, lines.lines))
    mean, variance = moments[0], moments[1]
    _measure(input, lines, (mean, variance, None, None), 0.0)
    return _normalise(input, lines, mean, variance, weight, bias, eps), moments


@fused(
    _normalise_groups,
    lambda grad, wanted, input, num_groups, weight, eps, memo: channel_norm_backward(
        grad, input, num_groups, memo[0], memo[1], weight, eps, True, wanted[0]
    ),
    of=("input", "weight", "bias"),
    node="NativeGroupNormBackward0",
)
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each group of channels in each sample, then scale and shift each channel."""
    lines = _lines_of(input.shape, num_groups)
    standard = standardised(input.reshape(lines.lines, lines.strips * lines.inner), (1,), eps)
    return _with_parameters(standard.reshape(input.shape), input, weight, bias)
