"""Adam: gradient descent with a step size of its own for every element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ctensor._core import Tensor
from ctensor.ops import adam_step, zeros_like
from ctensor.optim._rule import scalar, sparse_refusal
from ctensor.optim.optimizer import Group, Optimizer, ParamsT, check_common_options, evaluate

__all__ = ["Adam"]


class Adam(Optimizer):
    """Divides a running mean of the gradient by the root of a running mean of its square:

        mean = beta1 * mean + (1 - beta1) * grad
        square = beta2 * square + (1 - beta2) * grad**2
        param -= lr * mean / (1 - beta1**step) / (sqrt(square / (1 - beta2**step)) + eps)

    `weight_decay * param` is first added to the gradient, unless the decay is decoupled as in
    `AdamW`. `amsgrad` divides by the largest `square` so far, and `maximize` climbs instead.
    `foreach`, `fused` and `capturable` change nothing: an update is always one op.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "differentiable": differentiable,
            "fused": fused,
            "decoupled_weight_decay": decoupled_weight_decay,
        }
        super().__init__(params, defaults)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else evaluate(closure)
        self._refuse_sparse_gradients()
        for group in self.param_groups:
            lr, (beta1, beta2), eps = group["lr"], group["betas"], group["eps"]
            decay, decoupled = group["weight_decay"], group["decoupled_weight_decay"]
            amsgrad, maximize = group["amsgrad"], group["maximize"]
            for param in group["params"]:
                grad = param.grad
                if grad is None:
                    continue
                state = self.state[param]
                if not state:
                    # In one go, so that running out of memory leaves no half of a state.
                    state.update(
                        step=scalar(0), exp_avg=zeros_like(param), exp_avg_sq=zeros_like(param)
                    )
                if amsgrad and "max_exp_avg_sq" not in state:
                    state["max_exp_avg_sq"] = zeros_like(param)
                adam_step(
                    param,
                    grad,
                    state["exp_avg"],
                    state["exp_avg_sq"],
                    state["max_exp_avg_sq"] if amsgrad else None,
                    state["step"],
                    lr,
                    beta1,
                    beta2,
                    eps,
                    decay,
                    decoupled,
                    maximize,
                )
        return loss

    def _refuse_sparse_gradients(self) -> None:
        """Checked first, so that a refused step moves no parameter."""
        for group in self.param_groups:
            for param in group["params"]:
                if (grad := param.grad) is not None and grad.is_sparse:
                    raise sparse_refusal(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # A checkpoint may hold the count as a Python number, or as a float64.
        for param, saved in self.state.items():
            if isinstance(param, Tensor) and "step" in saved:
                saved["step"] = scalar(saved["step"])

    def _check_options(self, group: Group) -> None:
        check_common_options(group, "lr", "eps", "weight_decay")
