"""RMSprop: the gradient over its recent size."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.ops import zeros_like
from ctensor.optim._rule import State, UpdateRule, scalar, track_square
from ctensor.optim.optimizer import Group, ParamsT, options_among

__all__ = ["RMSprop"]


class RMSprop(UpdateRule):
    """Divides the gradient by its running RMS, or if `centered` by its running deviation."""

    _non_negative = ("lr", "alpha", "eps", "weight_decay", "momentum")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {"step": scalar(0), "square_avg": zeros_like(param)}

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        # These two options may be switched on between steps, as a scheduler does with momentum.
        for option, name in (("momentum", "momentum_buffer"), ("centered", "grad_avg")):
            if group[option] and name not in state:
                state[name] = zeros_like(param)
        square = track_square(state["square_avg"], grad, group["alpha"])
        if group["centered"]:
            mean = state["grad_avg"].lerp_(grad, 1 - group["alpha"])
            square = square.addcmul(mean, mean, value=-1)
        scale = square.sqrt().add_(group["eps"])
        if group["momentum"]:
            velocity = state["momentum_buffer"].mul_(group["momentum"]).addcdiv_(grad, scale)
            param.add_(velocity, alpha=-group["lr"])
        else:
            param.addcdiv_(grad, scale, value=-group["lr"])
