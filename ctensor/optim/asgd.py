"""Averaged stochastic gradient descent."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.ops import zeros_like
from ctensor.optim._rule import State, UpdateRule, scalar
from ctensor.optim.optimizer import Group, ParamsT, options_among

__all__ = ["ASGD"]


class ASGD(UpdateRule):
    """Descends at a falling rate, and from step `t0` on averages the parameter in `state["ax"]`."""

    _non_negative = ("lr", "weight_decay")
    _scalar_state = ("step", "eta", "mu")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {
            "step": scalar(0),
            "eta": scalar(group["lr"]),
            "mu": scalar(1),
            "ax": zeros_like(param),
        }

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        lr, lambd = group["lr"], group["lambd"]
        step, rate = float(state["step"]), float(state["eta"])
        param.mul_(1 - lambd * rate).add_(grad, alpha=-rate)
        state["ax"].lerp_(param, float(state["mu"]))
        state["eta"].fill_(lr / (1 + lambd * lr * step) ** group["alpha"])
        state["mu"].fill_(1 / max(1, step - group["t0"]))
