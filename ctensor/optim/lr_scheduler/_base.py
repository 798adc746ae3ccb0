"""The base class of every scheduler."""

from __future__ import annotations

import types
from collections.abc import Iterable
from typing import Any

from ctensor._core import Tensor
from ctensor.optim.optimizer import Optimizer, StateDict


class LRScheduler:
    """Sets each group's "lr" to what `get_lr`, which a subclass supplies, gives for `last_epoch`.

    Making one takes the step to epoch 0. To resume, load its state, or give the `last_epoch` that
    was finished along with an optimizer whose state has been loaded.
    """

    _is_initial = False
    _get_lr_called_within_step = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self.optimizer = checked_optimizer(optimizer)
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", _snapshot(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"param 'initial_lr' is not specified in param_groups[{number}]: "
                    "load the optimizer's state before resuming with last_epoch"
                )
        self.base_lrs = self._of_groups("initial_lr")
        self.last_epoch = last_epoch
        self._initial_step()

    def get_lr(self) -> list[Any]:
        """The rates for `last_epoch`, perhaps from the present ones. Only `step` should call it."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr()")

    def get_last_lr(self) -> list[Any]:
        """The rate of each group, as this scheduler last set it."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Go on to the next epoch, or jump to `epoch`. Call it after the optimizer's step."""
        self._step_count += 1
        self._update_lr(epoch)

    def state_dict(self) -> StateDict:
        """Every attribute but the optimizer, which holds the present rates and is saved apart."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Continue from what `state_dict` gave."""
        vars(self).update(state_dict)

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def _update_lr(self, epoch: int | None = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        # After a jump, the present rates say nothing about the next ones.
        rates = self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr)
        self._get_lr_called_within_step = True
        try:
            self._set_rates(rates())
        finally:
            self._get_lr_called_within_step = False

    def _set_rates(self, rates: Iterable[Any]) -> None:
        # A group that was added after the scheduler was made may have no schedule.
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(float(rate))
            else:
                group["lr"] = rate
        self._last_lr = self._of_groups("lr")

    def _of_groups(self, option: str) -> list[Any]:
        return [_snapshot(group[option]) for group in self.optimizer.param_groups]


def _snapshot(rate: Any) -> Any:
    return rate.clone() if isinstance(rate, Tensor) else rate


def checked_optimizer(optimizer: Optimizer) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")
    return optimizer


def for_each_group(name: str, value: Any, optimizer: Optimizer) -> list[Any]:
    """An argument that is one value for all parameter groups, or a list with one for each."""
    count = len(checked_optimizer(optimizer).param_groups)
    if not isinstance(value, list | tuple):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"expected {count} values for {name}, one a group, but got {len(value)}")
    return list(value)


def check_choice(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_positive(name: str, value: float) -> None:
    if not value > 0:
        raise ValueError(f"{name} must be positive, got {value}")


def state_of(function: object) -> StateDict | None:
    """The attributes of a callable object. A plain function has nothing to save."""
    if function is None or isinstance(function, types.FunctionType | types.MethodType):
        return None
    return dict(getattr(function, "__dict__", {}))
