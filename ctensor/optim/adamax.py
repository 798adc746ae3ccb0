"""Adamax: Adam with the infinity norm."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.ops import maximum, zeros_like
from ctensor.optim._rule import State, UpdateRule, scalar
from ctensor.optim.optimizer import Group, ParamsT, options_among

__all__ = ["Adamax"]


class Adamax(UpdateRule):
    """Divides the gradient's running mean by a fading maximum of its magnitude."""

    _non_negative = ("lr", "eps", "weight_decay")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {"step": scalar(0), "exp_avg": zeros_like(param), "exp_inf": zeros_like(param)}

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        beta1, beta2 = group["betas"]
        mean, peak = state["exp_avg"].lerp_(grad, 1 - beta1), state["exp_inf"]
        maximum(peak.mul_(beta2), grad.abs().add_(group["eps"]), out=peak)
        param.addcdiv_(mean, peak, value=-group["lr"] / (1 - beta1 ** float(state["step"])))
