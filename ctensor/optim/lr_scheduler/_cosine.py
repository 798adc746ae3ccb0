"""Schedules that fall along half a cosine."""

from __future__ import annotations

import math
from typing import Any

from ctensor.optim.lr_scheduler._base import LRScheduler, check_positive
from ctensor.optim.optimizer import Optimizer


def falling_cosine(progress: float) -> float:
    """1 at the start, 0 when `progress` is 1, and 1 again when it is 2."""
    return (1 + math.cos(math.pi * progress)) / 2


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to `eta_min` over `T_max` epochs. After that it rises again."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        rates, epoch, floor = self._of_groups("lr"), self.last_epoch, self.eta_min
        if self._is_initial:
            return rates
        height = falling_cosine(epoch / self.T_max)
        before = falling_cosine((epoch - 1) / self.T_max)
        if before == 0:
            # No ratio leads up from the floor.
            pairs = zip(rates, self.base_lrs, strict=False)
            return [rate + (base - floor) * height for rate, base in pairs]
        return [floor + (rate - floor) * (height / before) for rate in rates]

    def _get_closed_form_lr(self) -> list[Any]:
        height = falling_cosine(self.last_epoch / self.T_max)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the rate to `eta_min` over `T_0` epochs, then restarts, `T_mult` times slower."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        check_positive("T_0", T_0)
        if T_mult < 1:
            raise ValueError(f"T_mult must be at least 1, got {T_mult}")
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        height = falling_cosine(self.T_cur / self.T_i)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Go on to the next epoch, or to `epoch`, which may be fractional."""
        if epoch is None:
            epoch = self.last_epoch + 1
            self.T_cur = self.T_cur + 1 if epoch else 0
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        elif epoch < 0:
            raise ValueError(f"Expected non-negative epoch, but got {epoch}")
        else:
            self.T_i = self.T_0
            self.T_cur = epoch % self.T_0 if self.T_mult == 1 else epoch
            while self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self._update_lr(math.floor(epoch))
