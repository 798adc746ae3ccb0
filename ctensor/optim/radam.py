"""Rectified Adam, which needs no warm-up."""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor.ops import zeros_like
from ctensor.optim._rule import State, UpdateRule, scalar, track_moments
from ctensor.optim.optimizer import Group, ParamsT, options_among

__all__ = ["RAdam"]


class RAdam(UpdateRule):
    """Damps the step of Adam while the running square rests on few samples.

    With five or fewer it ignores that square, and is gradient descent with momentum.
    """

    _non_negative = ("lr", "eps", "weight_decay")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {"step": scalar(0), "exp_avg": zeros_like(param), "exp_avg_sq": zeros_like(param)}

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        (beta1, beta2), step = group["betas"], float(state["step"])
        mean, square = track_moments(state, grad, beta1, beta2)
        rate, square_bias = group["lr"] / (1 - beta1**step), 1 - beta2**step
        limit = 2 / (1 - beta2) - 1
        samples = limit - 2 * step * beta2**step / square_bias
        if samples <= 5:
            param.add_(mean, alpha=-rate)
            return
        trust = (samples - 4) * (samples - 2) * limit / ((limit - 4) * (limit - 2) * samples)
        scale = square.sqrt().add_(group["eps"])
        param.addcdiv_(mean, scale, value=-rate * math.sqrt(trust * square_bias))
