"""Batch norm over the batches of all the ranks together. Those may differ in size."""

from __future__ import annotations

import math
from typing import Any

from ctensor import distributed, ops
from ctensor._core import Tensor
from ctensor.autograd.function import Function, once_differentiable
from ctensor.ops._norms import check_parameter, new_wide
from ctensor.ops.channel_norms import channel_norm_backward, measure_batch, native_batch_norm


class SharedBatchNorm(Function):
    """Takes the arguments of `batch_norm` in training, and a process group."""

    @staticmethod
    def forward(
        ctx: Any, input: Tensor, running_mean: Tensor | None, running_var: Tensor | None,
        weight: Tensor | None, bias: Tensor | None, momentum: float, eps: float, group: Any,
    ) -> Tensor:  # fmt: skip
        check_parameter("weight", weight, input.shape[1:2], input)
        count, mean, variance = _measure_all(input, group)
        if running_mean is not None and running_var is not None:
            running_mean.lerp_(mean.to(running_mean.dtype), momentum)
            running_var.lerp_((variance * (count / (count - 1))).to(running_var.dtype), momentum)
        ctx.save_for_backward(input, weight, mean, variance)
        ctx.count, ctx.eps, ctx.group = count, eps, group
        return native_batch_norm(input, mean, variance, weight, bias, eps, False)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        input, weight, mean, variance = ctx.saved_tensors
        of_input, _, _, of_weight, of_bias, *_ = ctx.needs_input_grad
        by_input, by_weight, by_bias = channel_norm_backward(
            grad, input, None, mean, variance, weight, ctx.eps, False, of_input
        )
        if by_input is not None:
            # That took the statistics as constants. What flows through them is linear in the
            # standardised input, with slopes that depend on every rank's sums.
            sums = ops.stack([by_weight, by_bias])
            distributed.all_reduce(sums, group=ctx.group)
            sums *= (variance + ctx.eps).rsqrt() * (1 if weight is None else weight) / ctx.count
            by_input -= native_batch_norm(input, mean, variance, sums[0], sums[1], ctx.eps, False)
        own = by_weight if of_weight else None, by_bias if of_bias else None
        return by_input, None, None, *own, None, None, None


def _measure_all(input: Tensor, group: Any) -> tuple[int, Tensor, Tensor]:
    """How many values each channel has on all the ranks, and their mean and variance."""
    own = new_wide(input, (3, input.shape[1])).zero_()
    own[0].fill_(len(input) * math.prod(input.shape[2:]))
    measure_batch(input, own[1], own[2], None, None, 0.0)
    everyones = new_wide(input, (distributed.get_world_size(group), *own.shape))
    distributed.all_gather_single(everyones, own, group)
    counts, means, variances = everyones.unbind(1)
    count = int(counts[:, 0].sum())
    if count < 2:
        raise ValueError(f"Expected more than 1 value per channel when training, but got {count}")
    shares = counts / count
    mean = (shares * means).sum(0)
    return count, mean, (shares * (variances + (means - mean).square())).sum(0)
