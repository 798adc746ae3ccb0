"""Averaging a model's weights over the course of training."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ctensor._capturing import opaque
from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import int64
from ctensor.grad_mode import no_grad
from ctensor.nn.modules.batchnorm import _BatchNorm
from ctensor.nn.modules.module import Module
from ctensor.ops import zeros
from ctensor.optim.lr_scheduler._base import LRScheduler, check_choice, for_each_group
from ctensor.optim.lr_scheduler._cosine import falling_cosine
from ctensor.optim.optimizer import Optimizer

__all__ = [
    "SWALR", "AveragedModel", "get_ema_avg_fn", "get_ema_multi_avg_fn", "get_swa_avg_fn",
    "get_swa_multi_avg_fn", "update_bn",
]  # fmt: skip

Average = Callable[[Tensor, Tensor, Any], Tensor]
MultiAverage = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


class _Blend:
    """Moves an average towards the newest value: an equal share, or `1 - decay` if there is one."""

    def __init__(self, decay: float | None = None) -> None:
        if decay is not None and not 0 <= decay <= 1:
            raise ValueError(f"Invalid decay value {decay}: it must be between 0 and 1")
        self.decay = decay

    def _share(self, count: Tensor | int) -> float:
        return 1 / (int(count) + 1) if self.decay is None else 1 - self.decay

    @no_grad()
    def one(self, average: Tensor, newest: Tensor, count: Tensor | int) -> Tensor:
        return average + (newest - average) * self._share(count)

    @no_grad()
    def in_place(
        self, averages: Sequence[Tensor], values: Sequence[Tensor], count: Tensor | int
    ) -> None:
        share = self._share(count)
        for average, newest in zip(averages, values, strict=True):
            if average.is_floating_point():
                average.lerp_(newest, share)
            else:
                average.copy_(self.one(average, newest, count))


def get_swa_avg_fn() -> Average:
    """An `avg_fn` that gives every model the same weight."""
    return _Blend().one


def get_swa_multi_avg_fn() -> MultiAverage:
    """A `multi_avg_fn` that gives every model the same weight."""
    return _Blend().in_place


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """An `avg_fn` for an exponential moving average."""
    return _Blend(decay).one


def get_ema_multi_avg_fn(decay: float = 0.999) -> MultiAverage:
    """A `multi_avg_fn` for an exponential moving average."""
    return _Blend(decay).in_place


class AveragedModel(Module):
    """A copy of `model` that holds the mean of the models given to `update_parameters`.

    For another kind of average, `avg_fn(average, newest, count)` returns one new tensor, or
    `multi_avg_fn(averages, newest, count)` updates a list in place. Buffers are copied from the
    latest model, or with `use_buffers` averaged too.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Device | str | None = None,
        avg_fn: Average | None = None,
        multi_avg_fn: MultiAverage | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise ValueError("only one of avg_fn and multi_avg_fn can be given")
        self.module = copy.deepcopy(model) if device is None else copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", zeros((), dtype=int64, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Take `model`, as it is now, into the average."""
        averaged = _paired(self.module.parameters(), model.parameters())
        copied = _paired(self.module.buffers(), model.buffers())
        if self.use_buffers:
            averaged, copied = averaged + copied, []
        averages, newest = [pair[0] for pair in averaged], [pair[1] for pair in averaged]
        tensors = self.n_averaged, *averages, *newest
        opaque(self._take_in, *tensors, writes=1 + len(averages), barrier=True)
        for ours, theirs in copied:
            ours.copy_(theirs)

    @no_grad()
    def _take_in(self, count: Tensor, *tensors: Tensor) -> None:
        averages, newest = list(tensors[: len(tensors) // 2]), list(tensors[len(tensors) // 2 :])
        if count == 0:
            for ours, theirs in zip(averages, newest, strict=True):
                ours.copy_(theirs)
        elif self.avg_fn is not None:
            for ours, theirs in zip(averages, newest, strict=True):
                ours.copy_(self.avg_fn(ours, theirs, count.to(ours.device)))
        else:
            (self.multi_avg_fn or get_swa_multi_avg_fn())(averages, newest, count)
        count.add_(1)


def _paired(ours: Iterable[Tensor], theirs: Iterable[Tensor]) -> list[tuple[Tensor, Tensor]]:
    return [(a.detach(), b.detach().to(a.device)) for a, b in zip(ours, theirs, strict=True)]


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: Device | str | None = None) -> None:
    """Measure the running statistics of `model`'s batch norms afresh, over all of `loader`.

    A batch is the model's input, or a list or tuple that starts with it.
    """
    momentums = {
        layer: layer.momentum for layer in model.modules() if isinstance(layer, _BatchNorm)
    }
    if not momentums:
        return
    was_training = model.training
    try:
        model.train()
        for layer in momentums:
            layer.reset_running_stats()
            layer.momentum = None
        for batch in loader:
            input = batch[0] if isinstance(batch, list | tuple) else batch
            model(input if device is None else input.to(device))
    finally:
        model.train(was_training)
        for layer, momentum in momentums.items():
            layer.momentum = momentum


class SWALR(LRScheduler):
    """Brings the rate to `swa_lr` over `anneal_epochs`, by "cos" or "linear", and holds it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        check_choice("anneal_strategy", anneal_strategy, "cos", "linear")
        if anneal_epochs < 0:
            raise ValueError(f"anneal_epochs must be at least 0, got {anneal_epochs}")
        targets = for_each_group("swa_lr", swa_lr, optimizer)
        for group, target in zip(optimizer.param_groups, targets, strict=True):
            group["swa_lr"] = target
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        steps = self._step_count - 1
        before = self._way_left(steps - 1)
        kept = self._way_left(steps) / before if before else 0
        pairs = zip(self._of_groups("lr"), self._of_groups("swa_lr"), strict=True)
        return [target + (rate - target) * kept for rate, target in pairs]

    def _way_left(self, steps: int) -> float:
        progress = min(max(steps / self.anneal_epochs, 0), 1) if self.anneal_epochs else 1
        return falling_cosine(progress) if self._anneal_strategy == "cos" else 1 - progress
