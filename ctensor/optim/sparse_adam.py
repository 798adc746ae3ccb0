"""Adam for sparse gradients, such as those of `Embedding(sparse=True)`."""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor.ops import zeros_like
from ctensor.optim._rule import State, UpdateRule, track_moments
from ctensor.optim.optimizer import Group, ParamsT, options_among

__all__ = ["SparseAdam"]


class SparseAdam(UpdateRule):
    """Only the elements at a gradient's entries move, and only their running moments change."""

    _non_negative = ("lr", "eps")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {"step": 0, "exp_avg": zeros_like(param), "exp_avg_sq": zeros_like(param)}

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        (beta1, beta2), step = group["betas"], float(state["step"])
        mean, square = track_moments(state, grad, beta1, beta2)
        rate = group["lr"] * math.sqrt(1 - beta2**step) / (1 - beta1**step)
        param.addcdiv_(mean, square.sqrt().add_(group["eps"]), value=-rate)

    def _check_gradient(self, grad: Tensor, group: Group) -> None:
        if not grad.is_sparse:
            raise RuntimeError("SparseAdam does not support dense gradients: use Adam")

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        if any(param.is_sparse for param in group["params"]):
            raise ValueError(
                "SparseAdam requires dense parameters: only their gradients are sparse"
            )
