"""Adadelta: steps that take their size from earlier steps."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.ops import zeros_like
from ctensor.optim._rule import State, UpdateRule, scalar, track_square
from ctensor.optim.optimizer import Group, ParamsT, options_among

__all__ = ["Adadelta"]


class Adadelta(UpdateRule):
    """Scales the gradient by the running RMS of the steps over the running RMS of the gradient."""

    _non_negative = ("lr", "rho", "eps", "weight_decay")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {"step": scalar(0), "square_avg": zeros_like(param), "acc_delta": zeros_like(param)}

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        rho, eps = group["rho"], group["eps"]
        square = track_square(state["square_avg"], grad, rho)
        delta = (state["acc_delta"] + eps).sqrt_().div_((square + eps).sqrt_()).mul_(grad)
        track_square(state["acc_delta"], delta, rho)
        param.add_(delta, alpha=-group["lr"])

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        if group["rho"] > 1:
            raise ValueError(f"Invalid rho value: {group['rho']}")
