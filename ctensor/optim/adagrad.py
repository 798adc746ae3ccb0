"""Adagrad: steps that shrink where gradients have been large."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.ops import full_like
from ctensor.optim._rule import State, UpdateRule, scalar
from ctensor.optim.optimizer import Group, ParamsT, options_among

__all__ = ["Adagrad"]


class Adagrad(UpdateRule):
    """Divides the gradient by the root of the sum of all its squares so far. It may be sparse."""

    _non_negative = ("lr", "lr_decay", "weight_decay", "initial_accumulator_value", "eps")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, options_among(locals()))
        for group in self.param_groups:
            for param in group["params"]:
                self.state[param] = self._new_state(param, group)

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {"step": scalar(0), "sum": full_like(param, group["initial_accumulator_value"])}

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        lr = group["lr"] / (1 + (float(state["step"]) - 1) * group["lr_decay"])
        state["sum"].addcmul_(grad, grad)
        param.addcdiv_(grad, state["sum"].sqrt().add_(group["eps"]), value=-lr)

    def _check_gradient(self, grad: Tensor, group: Group) -> None:
        if grad.is_sparse and group["weight_decay"]:
            raise RuntimeError("weight_decay option is not compatible with sparse gradients")
