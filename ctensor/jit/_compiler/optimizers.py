"""Optimizers and schedulers under capture. Their options change between calls, and are never frozen.

SGD and Adam are one kernel for each parameter, whose numbers a replay reads afresh from the group.
The others work their numbers out in Python, so a replay calls their `step`, as it does a scheduler's.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ctensor._core import Tensor
from ctensor.jit._compiler._guards import MISSING, contents_of, still_has
from ctensor.jit._compiler.tape import Launch
from ctensor.optim.adam import Adam
from ctensor.optim.lr_scheduler import LRScheduler
from ctensor.optim.optimizer import Group, Optimizer, evaluate
from ctensor.optim.sgd import SGD

if TYPE_CHECKING:
    from ctensor.jit._compiler.capture import Capture


# In the order in which ops/optimizers.py gives them to the kernels. A replay is never a first step.
def _sgd_params(group: Group) -> tuple[float, ...]:
    return (
        group["lr"], group["momentum"], group["dampening"], group["weight_decay"],
        bool(group["nesterov"]), bool(group["maximize"]), False,
    )  # fmt: skip


def _adam_params(group: Group) -> tuple[float, ...]:
    beta1, beta2 = group["betas"]
    return (
        group["lr"], beta1, beta2, group["eps"], group["weight_decay"],
        bool(group["decoupled_weight_decay"]), bool(group["maximize"]),
    )  # fmt: skip


_KERNEL_PARAMS = {inspect.unwrap(SGD.step): _sgd_params, inspect.unwrap(Adam.step): _adam_params}
_HOOK_MOMENTS = ("before step", "after step")


class OptimizerWatch:
    def __init__(self, capture: Capture) -> None:
        self.capture, self.assumed = capture, capture.assumed
        self.is_inside = False  # one of the methods that are dealt with here
        self.has_scheduled = False

    def look_up(self, optimizer: Optimizer, name: str) -> Callable[..., Any] | None:
        if self.is_inside:
            return None
        if name in ("step", "zero_grad"):
            method = object.__getattribute__(optimizer, name)
            self._assume_entry(optimizer, name)
            watched = self._step if name == "step" else self._zero_grad
            return functools.partial(watched, optimizer, method)
        if name in ("param_groups", "state"):
            self.capture.refuse(f"uses an optimizer's {name} by itself")
        return None

    def look_up_in_scheduler(self, scheduler: LRScheduler, name: str) -> Callable[..., Any] | None:
        if name == "step":
            return functools.partial(self._step_scheduler, scheduler)
        if name != "__class__":
            self.capture.refuse(f"uses a scheduler's {name}")
        return None

    def _step_scheduler(self, scheduler: LRScheduler, *args: Any, **kwargs: Any) -> None:
        self.has_scheduled = True
        arguments = (scheduler, tuple(kwargs), *args, *kwargs.values())
        self.capture.opaque(_call_scheduler, arguments, barrier=True)

    def _zero_grad(self, optimizer: Optimizer, method: Any, *args: Any, **kwargs: Any) -> Any:
        if not _is_ours(method):
            self.capture.refuse(f"calls {type(optimizer).__name__}, which is not ctensor's own")
        self._assume_groups(optimizer)
        return self._inside(method, *args, **kwargs)

    def _step(self, optimizer: Optimizer, method: Any, *args: Any, **kwargs: Any) -> Any:
        if not _is_ours(method):
            self.capture.refuse(f"calls {type(optimizer).__name__}, which is not ctensor's own")
        elif self._has_hooks(optimizer):
            self.capture.refuse("calls an optimizer that has hooks")
        elif inspect.unwrap(method).__module__.endswith("lbfgs"):
            self.capture.refuse("calls LBFGS, whose line search reads the loss")
        if self.capture.refusal:
            return method(*args, **kwargs)
        return self._step_ours(optimizer, method, *args, **kwargs)

    def _step_ours(self, optimizer: Optimizer, method: Any, closure: Any = None) -> Any:
        loss = None if closure is None else evaluate(closure)
        groups = self._assume_groups(optimizer)
        params = [param for group in groups for param in group["params"]]
        read = _KERNEL_PARAMS.get(inspect.unwrap(method.__func__))
        # On a GPU, Adam's bias corrections are worked out in Python.
        is_kernel = read is _sgd_params or (read and all(param.is_cpu for param in params))
        if read and is_kernel and not self.has_scheduled and _are_numbers(map(read, groups)):
            self._record_kernels(optimizer, method, groups, read)
            return loss
        grads = [param.grad for param in params]
        self.capture.opaque(_call_optimizer, (optimizer, params, *grads), barrier=True)
        return loss

    def _record_kernels(
        self, optimizer: Optimizer, method: Any, groups: list[Group], read: Callable[[Group], Any]
    ) -> None:
        state = self._assume_entry(optimizer, "state")
        tables = [(table, contents_of(table)) for table in (state, *state.values())]
        self.assumed.contents += tables
        steps = self.capture.recorder.steps
        first = len(steps)
        self._inside(method)
        if not all(still_has(*table) for table in tables):
            self.capture.refuse("creates an optimizer's state")
        if self.capture.refusal:
            return
        launches = (step for step in steps[first:] if _is_update(step))
        for group in groups:
            reader = functools.partial(read, group)
            for param in group["params"]:
                if param.grad is not None and param.numel():
                    next(launches).params = reader  # type: ignore[union-attr]
            # These decide which state the kernel is given.
            self.assumed.entries.append((group, "amsgrad", group.get("amsgrad", MISSING)))
            if "momentum" in group:
                self.assumed.conditions.append(_keeps_truth(group, "momentum"))

    def _assume_groups(self, optimizer: Optimizer) -> list[Group]:
        groups: list[Group] = self._assume_entry(optimizer, "param_groups")
        if not any(container is groups for container, _ in self.assumed.contents):
            self.assumed.contents.append((groups, contents_of(groups)))
            for group in groups:
                self.assumed.entries.append((group, "params", group["params"]))
                self.assumed.contents.append((group["params"], contents_of(group["params"])))
        return groups

    def _assume_entry(self, optimizer: Optimizer, name: str) -> Any:
        attributes = object.__getattribute__(optimizer, "__dict__")
        self.assumed.entries.append((attributes, name, attributes.get(name, MISSING)))
        return attributes.get(name)

    def _has_hooks(self, optimizer: Optimizer) -> bool:
        tables = self._assume_entry(optimizer, "_hook_tables") or {}
        of_step = [tables[moment] for moment in _HOOK_MOMENTS if moment in tables]
        self.assumed.contents += [(table, contents_of(table)) for table in (tables, *of_step)]
        return any(of_step)

    def _inside(self, method: Any, *args: Any, **kwargs: Any) -> Any:
        outside, self.is_inside = self.is_inside, True
        try:
            return method(*args, **kwargs)
        finally:
            self.is_inside = outside


def _is_ours(method: Any) -> bool:
    return inspect.ismethod(method) and method.__module__.startswith("ctensor.optim.")


def _is_update(step: object) -> bool:
    return isinstance(step, Launch) and step.kernel.name in ("sgd_step", "adam_step")


def _are_numbers(options: Any) -> bool:
    return not any(isinstance(value, Tensor) for values in options for value in values)


def _keeps_truth(group: Group, name: str) -> Callable[[], bool]:
    was = bool(group[name])
    return lambda: bool(group[name]) is was


def _call_optimizer(optimizer: Optimizer, params: Sequence[Tensor], *grads: Tensor | None) -> None:
    """In a replay `grads` may lie in the arena, so they are only lent, also if the step fails."""
    earlier = [param.grad for param in params]
    try:
        _assign_gradients(params, grads)
        optimizer.step()
    finally:
        _assign_gradients(params, earlier)


def _assign_gradients(params: Sequence[Tensor], grads: Sequence[Tensor | None]) -> None:
    for param, grad in zip(params, grads, strict=True):
        param.grad = grad


def _call_scheduler(scheduler: LRScheduler, keywords: tuple[str, ...], *values: Any) -> None:
    positional = len(values) - len(keywords)
    scheduler.step(*values[:positional], **dict(zip(keywords, values[positional:], strict=True)))
