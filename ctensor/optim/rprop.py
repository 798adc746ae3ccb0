"""Resilient backpropagation, which uses only the gradient's sign."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.ops import full_like, zeros_like
from ctensor.optim._rule import State, UpdateRule, scalar
from ctensor.optim.optimizer import Group, ParamsT, options_among

__all__ = ["Rprop"]


class Rprop(UpdateRule):
    """Each element's step grows by `etas[1]` while its gradient keeps its sign.

    When the sign turns, the step shrinks by `etas[0]` and the element rests once.
    """

    _non_negative = ("lr",)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {
            "step": scalar(0),
            "prev": zeros_like(param),
            "step_size": full_like(param, group["lr"]),
        }

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        shrink, grow = group["etas"]
        agreement = grad * state["prev"]
        kept, turned = agreement > 0, agreement < 0
        factor = agreement.fill_(1).masked_fill_(kept, grow).masked_fill_(turned, shrink)
        state["step_size"].mul_(factor).clamp_(*group["step_sizes"])
        followed = state["prev"].copy_(grad).masked_fill_(turned, 0)
        param.addcmul_(followed.sign(), state["step_size"], value=-1)

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        shrink, grow = group["etas"]
        if not 0 < shrink < 1 < grow:
            raise ValueError(f"Invalid eta values: {shrink}, {grow}")
