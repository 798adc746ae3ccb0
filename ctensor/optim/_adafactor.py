"""Adafactor: adaptive steps with one number of state for each row and each column."""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor.dtypes import finfo
from ctensor.ops import zeros_like
from ctensor.optim._rule import State, UpdateRule, scalar
from ctensor.optim.optimizer import Group, ParamsT, options_among

__all__ = ["Adafactor"]


class Adafactor(UpdateRule):
    """Estimates a matrix's squared gradient from running means of its rows and its columns.

    A step's RMS is at most `d * min(lr, 1 / sqrt(step))` times that of the parameter, which
    counts as at least `eps[1]`. `eps[0]` bounds the divisor, and defaults to the dtype's epsilon.
    """

    _non_negative = ("lr", "weight_decay")
    _decays_gradient = False

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _new_state(self, param: Tensor, group: Group) -> State:
        if param.ndim < 2:
            return {"step": scalar(0), "variance": zeros_like(param)}
        *batch, rows, columns = param.shape
        return {
            "step": scalar(0),
            "row_var": param.new_zeros((*batch, rows, 1)),
            "col_var": param.new_zeros((*batch, 1, columns)),
        }

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        lr, (floor, least_size), step = group["lr"], group["eps"], float(state["step"])
        floor = finfo(param.dtype).eps if floor is None else floor
        rate = _rms(param).clamp_(min=least_size) * min(lr, 1 / math.sqrt(step))
        if group["weight_decay"]:
            param.mul_(1 - lr * group["weight_decay"])
        square, weight = grad * grad, step ** group["beta2_decay"]
        if param.ndim < 2:
            estimate = state["variance"].lerp_(square, weight)
        else:
            rows = state["row_var"].lerp_(square.mean(-1, keepdim=True), weight)
            columns = state["col_var"].lerp_(square.mean(-2, keepdim=True), weight)
            estimate = (rows * columns).div_(rows.mean(-2, keepdim=True).clamp_(min=floor))
        update = estimate.clamp(min=floor * floor).rsqrt_().mul_(grad)
        param.addcmul_(update, rate / (_rms(update) / group["d"]).clamp_(min=1), value=-1)

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        if not group["beta2_decay"] <= 0:
            raise ValueError(f"beta2_decay must be at most 0, got {group['beta2_decay']}")
        if not group["d"] >= 1:
            raise ValueError(f"the clipping threshold d must be at least 1, got {group['d']}")
        floor, least_size = group["eps"]
        if not ((floor is None or floor >= 0) and least_size >= 0):
            raise ValueError(f"Invalid eps value: {group['eps']}")


def _rms(values: Tensor) -> Tensor:
    return values.norm() / math.sqrt(values.numel())
