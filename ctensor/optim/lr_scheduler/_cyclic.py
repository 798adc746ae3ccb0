"""Schedules in which the rate rises and falls, and the momentum does the opposite."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ctensor.optim.lr_scheduler._base import (
    LRScheduler,
    check_choice,
    check_positive,
    for_each_group,
    state_of,
)
from ctensor.optim.lr_scheduler._cosine import falling_cosine
from ctensor.optim.optimizer import Group, Optimizer, StateDict

Rates = float | Sequence[float]


class _Cycling(LRScheduler):
    def _prepare_momentum(
        self, optimizer: Optimizer, base_momentum: Rates, max_momentum: Rates
    ) -> tuple[list[float], list[float]]:
        if not {"momentum", "betas"} & optimizer.defaults.keys():
            raise ValueError(
                f"{type(optimizer).__name__} has no momentum or betas: pass cycle_momentum=False"
            )
        self.use_beta1 = "betas" in optimizer.defaults
        return (
            _store(optimizer, "base_momentum", base_momentum),
            _store(optimizer, "max_momentum", max_momentum),
        )

    def _set_momentum(self, group: Group, momentum: float) -> None:
        if self.use_beta1:
            group["betas"] = (momentum, *group["betas"][1:])
        else:
            group["momentum"] = momentum


def _store(optimizer: Optimizer, option: str, value: Rates) -> list[float]:
    values = for_each_group(option, value, optimizer)
    for group, each in zip(optimizer.param_groups, values, strict=True):
        group[option] = each
    return values


class CyclicLR(_Cycling):
    """Moves the rate in straight lines between `base_lr` and `max_lr`. Step it after each batch.

    The peaks stay level ("triangular"), halve each cycle ("triangular2") or shrink by `gamma` each
    step ("exp_range"). Or `scale_fn` gives their height, from the count that `scale_mode` names.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: Rates,
        max_lr: Rates,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: Rates = 0.8,
        max_momentum: Rates = 0.9,
        last_epoch: int = -1,
    ) -> None:
        if scale_fn is None:
            check_choice("mode", mode, "triangular", "triangular2", "exp_range")
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        check_choice("scale_mode", scale_mode, "cycle", "iterations")
        check_positive("step_size_up", step_size_up)
        base_lrs = for_each_group("base_lr", base_lr, optimizer)
        self.max_lrs = for_each_group("max_lr", max_lr, optimizer)
        down = step_size_up if step_size_down is None else step_size_down
        self.total_size = float(step_size_up + down)
        self.step_ratio = step_size_up / self.total_size
        self.mode, self.gamma, self.scale_mode = mode, gamma, scale_mode
        self._scale_fn_custom, self.cycle_momentum = scale_fn, cycle_momentum
        if cycle_momentum:
            momentums = self._prepare_momentum(optimizer, base_momentum, max_momentum)
            self.base_momentums, self.max_momentums = momentums
        if last_epoch == -1:
            self.optimizer = optimizer
            self._set_rates(base_lrs)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = base_lrs

    def scale_fn(self, x: float) -> float:
        """The share of the full height that the peaks have at cycle or step `x`."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return math.pow(self.gamma, x)
        return math.pow(0.5, x - 1) if self.mode == "triangular2" else 1.0

    def get_lr(self) -> list[Any]:
        finished, steps = divmod(self.last_epoch, self.total_size)
        progress, peak = steps / self.total_size, self.step_ratio
        height = progress / peak if progress <= peak else (1 - progress) / (1 - peak)
        count = int(finished) + 1 if self.scale_mode == "cycle" else self.last_epoch
        height *= self.scale_fn(count)
        if self.cycle_momentum:
            momentums = zip(self.base_momentums, self.max_momentums, strict=True)
            for group, (low, high) in zip(self.optimizer.param_groups, momentums, strict=False):
                self._set_momentum(group, high - (high - low) * height)
        bounds = zip(self.base_lrs, self.max_lrs, strict=True)
        return [low + (high - low) * height for low, high in bounds]

    def state_dict(self) -> StateDict:
        return super().state_dict() | {"_scale_fn_custom": state_of(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: StateDict) -> None:
        if saved := state_dict["_scale_fn_custom"]:
            vars(self._scale_fn_custom).update(saved)
        super().load_state_dict({**state_dict, "_scale_fn_custom": self._scale_fn_custom})


class OneCycleLR(_Cycling):
    """Raises the rate from `max_lr / div_factor` to `max_lr`, then lowers it. Step it each batch.

    The rise takes `pct_start` of the steps, and the end is `final_div_factor` times below the start.
    With `three_phase` the rate first returns to its start as quickly as it rose.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: Rates,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: Rates = 0.85,
        max_momentum: Rates = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("OneCycleLR needs total_steps, or epochs and steps_per_epoch")
            check_positive("epochs", epochs)
            check_positive("steps_per_epoch", steps_per_epoch)
            total_steps = epochs * steps_per_epoch
        check_positive("total_steps", total_steps)
        check_choice("anneal_strategy", anneal_strategy, "cos", "linear")
        if not 0 <= pct_start <= 1:
            raise ValueError(f"pct_start must be between 0 and 1, got {pct_start}")
        peaks = for_each_group("max_lr", max_lr, optimizer)
        self.total_steps, self._anneal_func_type = total_steps, anneal_strategy
        self._schedule_phases = _phases(total_steps, pct_start * total_steps, three_phase)
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self._prepare_momentum(optimizer, base_momentum, max_momentum)
        if last_epoch == -1:
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                start = peak / div_factor
                group.update(initial_lr=start, max_lr=peak, min_lr=start / final_div_factor)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        step, began = self.last_epoch, 0.0
        if step > self.total_steps:
            raise ValueError(f"Tried to step {step} times, but total_steps is {self.total_steps}")
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            began = phase["end_step"]
        duration = phase["end_step"] - began
        progress = (step - began) / duration if duration else 1
        left = falling_cosine(progress) if self._anneal_func_type == "cos" else 1 - progress

        def now(group: Group, option: str) -> Any:
            start, end = group[phase[f"start_{option}"]], group[phase[f"end_{option}"]]
            return end + (start - end) * left

        if self.cycle_momentum:
            for group in self.optimizer.param_groups:
                self._set_momentum(group, now(group, "momentum"))
        return [now(group, "lr") for group in self.optimizer.param_groups]


def _phases(total_steps: int, rise: float, three_phase: bool) -> list[dict[str, Any]]:
    """Each phase's last step, and the names of the group's options between which it moves."""

    def phase(steps: float, start: str, end: str) -> dict[str, Any]:
        return {
            "end_step": steps - 1,
            "start_lr": start,
            "end_lr": end,
            "start_momentum": "base_momentum" if start == "max_lr" else "max_momentum",
            "end_momentum": "base_momentum" if end == "max_lr" else "max_momentum",
        }

    up = phase(rise, "initial_lr", "max_lr")
    if not three_phase:
        return [up, phase(total_steps, "max_lr", "min_lr")]
    back = phase(2 * rise - 1, "max_lr", "initial_lr")
    return [up, back, phase(total_steps, "initial_lr", "min_lr")]
