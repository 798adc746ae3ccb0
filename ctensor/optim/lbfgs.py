"""Limited-memory BFGS, a quasi-Newton method."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ctensor._core import Tensor
from ctensor.grad_mode import no_grad
from ctensor.ops import cat
from ctensor.optim._line_search import Trial, strong_wolfe
from ctensor.optim._rule import State
from ctensor.optim.optimizer import (
    Group,
    Optimizer,
    ParamsT,
    check_common_options,
    evaluate,
    options_among,
)

__all__ = ["LBFGS"]


class LBFGS(Optimizer):
    """Estimates the curvature from the last `history_size` steps, over all parameters at once.

    One `step(closure)` makes up to `max_iter` moves, and calls the closure up to about `max_eval`
    times. It ends early once the gradient is within `tolerance_grad`, or a move or its gain is
    within `tolerance_change`. `line_search_fn="strong_wolfe"` searches for the length of each move.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        super().__init__(params, options_among(locals()))

    @property
    def _params(self) -> list[Tensor]:
        params: list[Tensor] = self.param_groups[0]["params"]
        return params

    def add_param_group(self, param_group: Group) -> None:
        if self.param_groups:
            raise ValueError("LBFGS doesn't support per-parameter options (parameter groups)")
        super().add_param_group(param_group)

    @no_grad()
    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Optimize. `closure` clears the gradients, calls `backward` and returns the loss."""
        group, state = self.param_groups[0], self.state[self._params[0]]
        tolerance = group["tolerance_change"]
        last_evaluation = state.setdefault("func_evals", 0) + group["max_eval"]
        state.setdefault("n_iter", 0)

        first_loss, grad = self._measure(closure)
        loss = float(first_loss)
        if _largest(grad) <= group["tolerance_grad"]:
            return first_loss
        for moves in range(1, group["max_iter"] + 1):
            length = float(group["lr"])
            if state["n_iter"] == 0:
                state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
                length *= min(1, float(1 / grad.abs().sum()))
            else:
                _remember_last_move(state, grad, group["history_size"])
            direction = _direction(state, grad)
            state.update(d=direction, t=length, prev_flat_grad=grad, prev_loss=loss)
            state["n_iter"] += 1
            slope = float(grad.dot(direction))
            if slope > -tolerance:
                break

            if group["line_search_fn"] is None:
                self._move(direction, length)
                if moves == group["max_iter"]:
                    break
                new_loss, grad = self._measure(closure)
                loss = float(new_loss)
            else:
                start, retries = Trial(0, loss, slope, grad), last_evaluation - state["func_evals"]
                length, loss, _, grad = self._search(closure, direction, start, length, retries)
                self._move(direction, length)
                state["t"] = length
            if (
                state["func_evals"] >= last_evaluation
                or _largest(grad) <= group["tolerance_grad"]
                or _largest(direction) * length <= tolerance
                or abs(loss - state["prev_loss"]) < tolerance
            ):
                break
        return first_loss

    def _search(
        self,
        closure: Callable[[], Any],
        direction: Tensor,
        start: Trial,
        length: float,
        retries: int,
    ) -> Trial:
        origin = [param.clone() for param in self._params]

        def try_length(length: float) -> Trial:
            try:
                self._move(direction, length)
                loss, grad = self._measure(closure)
            finally:
                for param, value in zip(self._params, origin, strict=True):
                    param.copy_(value)
            return Trial(length, float(loss), float(grad.dot(direction)), grad)

        resolution = float(1e-9 / direction.abs().max())
        return strong_wolfe(try_length, start, length, retries, resolution)

    def _measure(self, closure: Callable[[], Any]) -> tuple[Any, Tensor]:
        """The loss, and all the gradients as one vector."""
        loss = evaluate(closure)
        if loss is None:
            raise TypeError("the closure of LBFGS must return the loss, but it returned None")
        self.state[self._params[0]]["func_evals"] += 1
        return loss, cat([_flat_gradient(param) for param in self._params])

    def _move(self, direction: Tensor, length: float) -> None:
        parts = direction.split([param.numel() for param in self._params])
        for param, part in zip(self._params, parts, strict=True):
            param.add_(part.view(param.shape), alpha=length)

    def _check_options(self, group: Group) -> None:
        check_common_options(group, "lr")
        if group["history_size"] < 1:
            raise ValueError(f"Invalid history_size value: {group['history_size']}")
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError(
                f"only 'strong_wolfe' is supported as line_search_fn, not {group['line_search_fn']!r}"
            )


def _flat_gradient(param: Tensor) -> Tensor:
    if param.grad is None:
        return param.new_zeros(param.numel())
    return (param.grad.to_dense() if param.grad.is_sparse else param.grad).reshape(-1)


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max())


def _remember_last_move(state: State, grad: Tensor, history_size: int) -> None:
    move, change = state["d"] * state["t"], grad - state["prev_flat_grad"]
    curvature = change.dot(move)
    # Without positive curvature, the estimate could point uphill.
    if curvature > 1e-10:
        for name, newest in (("old_stps", move), ("old_dirs", change), ("ro", 1 / curvature)):
            state[name] = [*state[name], newest][-history_size:]
        state["H_diag"] = curvature / change.dot(change)


def _direction(state: State, grad: Tensor) -> Tensor:
    """The estimated inverse Hessian times `-grad`, by the two-loop recursion."""
    history = list(zip(state["old_stps"], state["old_dirs"], state["ro"], strict=True))
    direction, weights = -grad, []
    for move, change, inverse_curvature in reversed(history):
        weights.append(move.dot(direction) * inverse_curvature)
        direction.addcmul_(change, weights[-1], value=-1)
    direction.mul_(state["H_diag"])
    for move, change, inverse_curvature in history:
        direction.addcmul_(move, weights.pop() - change.dot(direction) * inverse_curvature)
    return direction
