"""What the optimizers that update one parameter at a time have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, SupportsFloat

from ctensor._core import Tensor
from ctensor.dtypes import float32
from ctensor.grad_mode import no_grad
from ctensor.layouts import strided
from ctensor.ops import full
from ctensor.optim.optimizer import Group, Optimizer, check_common_options, evaluate

State = dict[str, Any]


class UpdateRule(Optimizer):
    """Sees to the closure, the step count, `maximize` and `weight_decay`, around one formula.

    `foreach`, `fused` and `capturable` are hints, and change nothing.
    """

    _non_negative: tuple[str, ...] = ()
    _decays_gradient = True  # False where the formula applies `weight_decay` in its own way.

    def _new_state(self, param: Tensor, group: Group) -> State:
        raise NotImplementedError

    def _update(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        """Change `param` and `state` in place. `state["step"]` already counts this step."""
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else evaluate(closure)
        work = []
        # Every gradient is checked first, so that a refused step moves no parameter.
        for group in self.param_groups:
            # A group may also hold the options of other optimizers, which mean nothing here.
            options = {name: value for name, value in group.items() if name in self.defaults}
            options["lr"] = float(group["lr"])
            for param in group["params"]:
                if (grad := param.grad) is not None:
                    self._check_gradient(grad, options)
                    work.append((param, grad, options))
        with no_grad():
            for param, grad, options in work:
                self._step_one(param, grad, options)
        return loss

    def _step_one(self, param: Tensor, grad: Tensor, group: Group) -> None:
        state = self.state[param]
        if not state:
            state.update(self._new_state(param, group))
        if "step" in state:
            state["step"] += 1
        if group.get("maximize"):
            grad = -grad
        if self._decays_gradient and (decay := group.get("weight_decay")):
            if group.get("decoupled_weight_decay"):
                param.mul_(1 - group["lr"] * decay)
            else:
                grad = grad.add(param, alpha=decay)
        if grad.is_sparse:
            self._update_entries(param, grad.coalesce(), state, group)
        elif param.numel():
            self._update(param, grad, state, group)

    def _update_entries(self, param: Tensor, grad: Tensor, state: State, group: Group) -> None:
        """Apply the formula to just the elements for which a sparse gradient has entries."""
        where = grad.indices().unbind()
        moved = param[where]
        parts = {name: state[name][where] for name in state if name not in self._scalar_state}
        self._update(moved, grad.values(), state | parts, group)
        param[where] = moved
        for name, part in parts.items():
            state[name][where] = part

    def _check_gradient(self, grad: Tensor, group: Group) -> None:
        if grad.is_sparse:
            raise sparse_refusal(self)

    def _check_options(self, group: Group) -> None:
        check_common_options(group, *self._non_negative)


def sparse_refusal(optimizer: Optimizer) -> RuntimeError:
    return RuntimeError(
        f"{type(optimizer).__name__} does not support sparse gradients: "
        "use SparseAdam, Adagrad or SGD, or an Embedding with sparse=False"
    )


def scalar(value: SupportsFloat) -> Tensor:
    """A number of the state. It stays on the CPU, where reading it waits for no device."""
    return full((), float(value), dtype=float32, device="cpu", layout=strided, requires_grad=False)


def track_square(average: Tensor, value: Tensor, keep: float) -> Tensor:
    """Move a running `average` towards the square of `value`, in place."""
    return average.mul_(keep).addcmul_(value, value, value=1 - keep)


def track_moments(state: State, grad: Tensor, beta1: float, beta2: float) -> tuple[Tensor, Tensor]:
    """Update and return Adam's running means of the gradient and of its square."""
    return state["exp_avg"].lerp_(grad, 1 - beta1), track_square(state["exp_avg_sq"], grad, beta2)
