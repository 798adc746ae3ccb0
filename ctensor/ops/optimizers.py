"""An optimizer's whole update of one parameter, in one pass over its memory."""

from __future__ import annotations

import math

from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor
from ctensor.devices import CPU
from ctensor.dtypes import float32
from ctensor.ops import _declare
from ctensor.ops._copies import require_alike

_SGD = Kernel("sgd_step", writes=2, needs_contiguous=True)
_ADAM = Kernel("adam_step", writes=5, needs_contiguous=True)
_ADAM_WITHOUT_STEP = Kernel("adam_step", writes=4, needs_contiguous=True)


@_declare.step("param", "momentum_buffer")
def sgd_step(
    param: Tensor,
    grad: Tensor,
    momentum_buffer: Tensor | None,
    lr: float,
    momentum: float,
    dampening: float,
    weight_decay: float,
    nesterov: bool,
    maximize: bool,
    first_step: bool,
) -> None:
    """Move against the gradient, or against its running sum in `momentum_buffer`."""
    require_alike("sgd_step", param, (grad, momentum_buffer))
    _SGD(
        param.dtype,
        (param, momentum_buffer, grad),
        (lr, momentum, dampening, weight_decay, nesterov, maximize, first_step),
    )


@_declare.step("param", "exp_avg", "exp_avg_sq", "max_exp_avg_sq", "step")
def adam_step(
    param: Tensor,
    grad: Tensor,
    exp_avg: Tensor,
    exp_avg_sq: Tensor,
    max_exp_avg_sq: Tensor | None,
    step: Tensor,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
    decoupled: bool,
    maximize: bool,
) -> None:
    """Count a step, update the gradient's running moments, and move by their ratio."""
    require_alike("adam_step", param, (grad, exp_avg, exp_avg_sq, max_exp_avg_sq))
    if step.dtype is not float32 or step.ndim:
        raise RuntimeError("Adam's step count must be a 0-d tensor of dtype float32")
    options = (lr, beta1, beta2, eps, weight_decay, decoupled, maximize)
    if param.device is CPU and param.numel():
        _ADAM(param.dtype, (param, exp_avg, exp_avg_sq, max_exp_avg_sq, step, grad), options)
        return
    # The step is counted here for a GPU, where every thread would need its powers, and for an empty
    # tensor, on which no kernel runs.
    count = step.item() + 1
    corrections = (lr / (1 - beta1**count), 1 / math.sqrt(1 - beta2**count))
    operands = (param, exp_avg, exp_avg_sq, max_exp_avg_sq, grad)
    _ADAM_WITHOUT_STEP(param.dtype, operands, options + corrections)
    step.fill_(count)
