"""Norms that standardise their input."""

from __future__ import annotations

import math

from ctensor._capturing import opaque
from ctensor._core import Tensor
from ctensor.nn.functional._pooling import average
from ctensor.ops._norms import check_parameter, new_wide, wide_dtype
from ctensor.ops.channel_norms import group_norm, measure_batch, native_batch_norm
from ctensor.ops.layer_norms import layer_norm, rms_norm

__all__ = [
    "batch_norm",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "local_response_norm",
    "rms_norm",
]


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel of an (N, C, ...) input, then scale and shift it.

    In training it uses the batch's own statistics, and moves the running ones `momentum` of the way
    towards them. Otherwise it uses the running ones.
    """
    if eps < 0 or (training and eps == 0):
        raise ValueError(f"batch_norm eps must be positive, or 0 outside training, but got {eps}")
    if input.ndim < 2 and not input.numel():
        return input.clone()
    if not training:
        if running_mean is None or running_var is None:
            raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
        if input.requires_grad or any(x is not None and x.requires_grad for x in (weight, bias)):
            # A step of training may change them before the backward pass.
            running_mean, running_var = running_mean.clone(), running_var.clone()
        return native_batch_norm(input, running_mean, running_var, weight, bias, eps, False)

    channels = input.shape[1:2]
    if channels and input.numel() == channels[0] > 0:
        raise ValueError(
            f"Expected more than 1 value per channel when training, got input size {input.shape}"
        )
    # A call that is refused must leave the running statistics as they were.
    check_parameter("weight", weight, channels, input)
    check_parameter("bias", bias, channels, input)
    mean, variance = new_wide(input, channels), new_wide(input, channels)
    if isinstance(momentum, Tensor):
        # The kernel takes a number, which a replay has to read afresh.
        opaque(_measure, mean, variance, running_mean, running_var, input, momentum, writes=4)
    else:
        measure_batch(input.detach(), mean, variance, running_mean, running_var, momentum)
    return native_batch_norm(input, mean, variance, weight, bias, eps, True)


def _measure(
    mean: Tensor, variance: Tensor, running_mean: Tensor | None, running_var: Tensor | None,
    input: Tensor, momentum: Tensor,
) -> None:  # fmt: skip
    measure_batch(input.detach(), mean, variance, running_mean, running_var, momentum.item())


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Standardise each channel of each sample by itself, or else by the running statistics.

    With `use_input_stats`, those move towards the average of the samples' statistics.
    """
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)
    if math.prod(input.shape[2:]) == 1:
        raise ValueError(
            f"Expected more than 1 spatial element when training, got input size {input.shape}"
        )
    if (running_mean is None) != (running_var is None):
        raise ValueError("running_mean and running_var must either both be None or neither be None")
    result = group_norm(input, max(input.shape[1], 1), weight, bias, eps)
    if running_mean is not None and running_var is not None and input.numel():
        check_parameter("running_mean", running_mean, input.shape[1:2], input)
        check_parameter("running_var", running_var, input.shape[1:2], input)
        samples = input.detach().flatten(2).to(wide_dtype(input))
        for running, found in (running_mean, samples.mean(2)), (running_var, samples.var(2)):
            running.copy_(momentum * found.mean(0) + (1 - momentum) * running)
    return result


def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    """Divide by `(k + alpha * m) ** beta`, where m is the mean square of `size` nearby channels."""
    if input.ndim < 3:
        raise ValueError(
            f"Expected 3D or higher dimensionality input (got {input.ndim} dimensions)"
        )
    if size < 1:
        raise ValueError(f"size must be at least 1, but is {size}")
    if input.numel() == 0:
        return input
    wide = input.to(wide_dtype(input)) if input.is_floating_point() else input
    squares = (wide * wide).flatten(2)
    windows = (input.shape[1], size, 1, size // 2, 1, squares.shape[2], 1, 1, 0, 1)
    mean_squares = average(squares, windows, True, size).view(input.shape)
    result = wide / (mean_squares * alpha + k).pow(beta)
    return result if wide is input else result.to(input.dtype)
