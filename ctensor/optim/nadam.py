"""NAdam: Adam with Nesterov momentum."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.ops import zeros_like
from ctensor.optim._rule import State, UpdateRule, scalar, track_moments
from ctensor.optim.optimizer import Group, ParamsT, options_among

__all__ = ["NAdam"]


class NAdam(UpdateRule):
    """Looks one step ahead along the running mean, with a momentum that rises to `betas[0]`."""

    _non_negative = ("lr", "eps", "weight_decay", "momentum_decay")
    _scalar_state = ("step", "mu_product")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {
            "step": scalar(0),
            "mu_product": scalar(1),
            "exp_avg": zeros_like(param),
            "exp_avg_sq": zeros_like(param),
        }

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        lr, (beta1, beta2), step = group["lr"], group["betas"], float(state["step"])
        momentum, next_momentum = (
            beta1 * (1 - 0.5 * 0.96 ** (count * group["momentum_decay"]))
            for count in (step, step + 1)
        )
        product = float(state["mu_product"].mul_(momentum))
        mean, square = track_moments(state, grad, beta1, beta2)
        scale = (square / (1 - beta2**step)).sqrt_().add_(group["eps"])
        param.addcdiv_(grad, scale, value=-lr * (1 - momentum) / (1 - product))
        param.addcdiv_(mean, scale, value=-lr * next_momentum / (1 - product * next_momentum))
