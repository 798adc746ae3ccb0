"""Muon: momentum, orthogonalized."""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor.ops import addmm, zeros_like
from ctensor.optim._rule import State, UpdateRule
from ctensor.optim.optimizer import Group, ParamsT, options_among

__all__ = ["Muon"]


class Muon(UpdateRule):
    """Moves a matrix along its momentum, with all singular values of that brought close to 1.

    `adjust_lr_fn` scales the rate by the shape: "original" (the default) by the root of
    `max(1, rows / columns)`, and "match_rms_adamw" so that rates tuned for AdamW carry over.
    """

    _non_negative = ("lr", "weight_decay", "momentum", "eps", "ns_steps")
    _decays_gradient = False

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        super().__init__(params, options_among(locals()))

    def _new_state(self, param: Tensor, group: Group) -> State:
        return {"momentum_buffer": zeros_like(param)}

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        lr, momentum, (rows, columns) = group["lr"], group["momentum"], param.shape
        mean = state["momentum_buffer"].lerp_(grad, 1 - momentum)
        direction = grad.lerp(mean, momentum) if group["nesterov"] else mean
        # The Gram matrix is the smaller one when there are no more rows than columns.
        update = (
            _orthogonalized(direction.T, group).T
            if rows > columns
            else _orthogonalized(direction, group)
        )
        if group["adjust_lr_fn"] == "match_rms_adamw":
            scale = 0.2 * math.sqrt(max(rows, columns))
        else:
            scale = math.sqrt(max(1, rows / columns))
        param.mul_(1 - lr * group["weight_decay"]).add_(update, alpha=-lr * scale)

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        if group["adjust_lr_fn"] not in (None, "original", "match_rms_adamw"):
            raise ValueError(
                f"adjust_lr_fn must be 'original' or 'match_rms_adamw', not {group['adjust_lr_fn']!r}"
            )
        if len(group["ns_coefficients"]) != 3:
            raise ValueError(f"ns_coefficients must be three numbers: {group['ns_coefficients']}")
        for param in group["params"]:
            if param.ndim != 2:
                raise ValueError(
                    f"Muon only supports 2D parameters, but one has shape {list(param.shape)}"
                )


def _orthogonalized(matrix: Tensor, group: Group) -> Tensor:
    """Newton-Schulz iteration: each round maps every singular value s to a*s + b*s**3 + c*s**5."""
    a, b, c = group["ns_coefficients"]
    matrix = matrix.bfloat16()
    matrix = matrix / matrix.norm().clamp(min=group["eps"])
    for _ in range(group["ns_steps"]):
        gram = matrix @ matrix.T
        matrix = addmm(matrix, addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
