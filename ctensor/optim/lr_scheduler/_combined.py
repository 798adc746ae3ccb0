"""Schedulers that are made of others."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

from ctensor.optim.lr_scheduler._base import LRScheduler
from ctensor.optim.lr_scheduler._plateau import ReduceLROnPlateau
from ctensor.optim.optimizer import Optimizer, StateDict


class _Combined(LRScheduler):
    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        name = type(self).__name__
        if not schedulers:
            raise ValueError(f"{name} needs at least one scheduler")
        self._schedulers = list(schedulers)
        self.optimizer = schedulers[0].optimizer if optimizer is None else optimizer
        for number, scheduler in enumerate(schedulers):
            if isinstance(scheduler, ReduceLROnPlateau):
                raise ValueError(
                    f"{name} cannot hold a ReduceLROnPlateau, whose step needs a metric"
                )
            if scheduler.optimizer is not self.optimizer:
                raise ValueError(f"scheduler {number} of {name} belongs to another optimizer")
        self._last_lr = self._of_groups("lr")

    def state_dict(self) -> StateDict:
        parts = [scheduler.state_dict() for scheduler in self._schedulers]
        return super().state_dict() | {"_schedulers": parts}

    def load_state_dict(self, state_dict: StateDict) -> None:
        parts = state_dict["_schedulers"]
        if len(parts) != len(self._schedulers):
            raise ValueError(
                f"the state holds {len(parts)} schedulers, not {len(self._schedulers)}"
            )
        for scheduler, part in zip(self._schedulers, parts, strict=True):
            scheduler.load_state_dict(part)
        super().load_state_dict({**state_dict, "_schedulers": self._schedulers})


class ChainedScheduler(_Combined):
    """Steps all of `schedulers`, one after the other, at each epoch."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(schedulers, optimizer)

    def step(self) -> None:  # type: ignore[override]
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._of_groups("lr")

    def _update_lr(self, epoch: int | None = None) -> None:
        """Start the chain afresh, as a stage of a `SequentialLR`."""
        self._set_rates(self._of_groups("initial_lr"))
        for scheduler in self._schedulers:
            scheduler._initial_step()
        self._last_lr = self._of_groups("lr")


class SequentialLR(_Combined):
    """Hands over to the next of `schedulers` at each epoch in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(schedulers, optimizer)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                f"{len(schedulers)} schedulers need {len(schedulers) - 1} milestones, "
                f"but got {len(milestones)}"
            )
        self._milestones, self.last_epoch = list(milestones), last_epoch + 1
        # Each scheduler took a first step when it was made. Only the first one's should count.
        self._set_rates(self._of_groups("initial_lr"))
        _take_back_first_step(self)
        first = self._scheduler_at(0)
        first._initial_step()
        self._last_lr = first.get_last_lr()

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        scheduler = self._scheduler_at(self.last_epoch)
        if self.last_epoch in self._milestones:
            scheduler._update_lr(0)
        else:
            scheduler.step()
        self._last_lr = scheduler.get_last_lr()

    def _update_lr(self, epoch: int | None = None) -> None:
        """Start the sequence afresh, as a stage of another."""
        first = self._scheduler_at(0)
        first._update_lr(0)
        self._last_lr = first.get_last_lr()

    def _scheduler_at(self, epoch: int) -> LRScheduler:
        """A stage that lasts no epochs, such as a warm-up that is switched off, is passed over."""
        return self._schedulers[bisect_right(self._milestones, epoch)]


def _take_back_first_step(scheduler: LRScheduler) -> None:
    if isinstance(scheduler, _Combined):
        for part in scheduler._schedulers:
            _take_back_first_step(part)
    elif scheduler.last_epoch >= 0:
        scheduler.last_epoch -= 1
