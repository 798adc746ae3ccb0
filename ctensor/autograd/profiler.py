"""Labelling a stretch of a program, and PyTorch's spelling of `explain.profile`."""

from __future__ import annotations

import enum
import re
from collections.abc import Callable, Iterable
from contextlib import ContextDecorator
from typing import Any, Self

from ctensor import _observing
from ctensor.autograd._timeline import Event, Profiler, Timeline
from ctensor.autograd._totals import Total, aligned, duration, label, size, totals

__all__ = ["ProfilerActivity", "profile", "record_function"]


class record_function(ContextDecorator):
    """Names a `with` block or a function, which a running profiler then shows as a range."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name, self.args = name, args
        self._entered: list[list[tuple[Timeline, Event]]] = []

    def _recreate_cm(self) -> Self:
        """Several threads may be inside one decorated function."""
        return type(self)(self.name, self.args)

    def __enter__(self) -> Self:
        timelines = [it for it in _observing.this_thread.observers if isinstance(it, Timeline)]
        self._entered.append([(it, it.open(str(self.name), "range")) for it in timelines])
        return self

    def __exit__(self, *exception: object) -> None:
        for timeline, event in self._entered.pop():
            timeline.close(event)


class ProfilerActivity(enum.Enum):
    """Which of these are asked for makes no difference: an op's time includes its GPU's."""

    CPU = 0
    CUDA = 2


class Average:
    """The calls of one op, node or range. Times are in microseconds."""

    def __init__(self, total: Total) -> None:
        self.key, self.count, self.input_shapes = total.name, total.calls, total.shapes
        self.cpu_time_total = total.seconds * 1e6
        self.self_cpu_time_total = total.own_seconds * 1e6
        self.cpu_time = self.cpu_time_total / self.count
        self._total = total


_ORDERS: dict[str, Callable[[Total], float]] = {
    "count": lambda total: total.calls,
    "cpu_time": lambda total: total.seconds / total.calls,
    "cpu_time_total": lambda total: total.seconds,
    "self_cpu_time_total": lambda total: total.own_seconds,
    "cpu_memory_usage": lambda total: total.allocated,
    "self_cpu_memory_usage": lambda total: total.own_allocated,
}


class Averages(list[Average]):
    def table(self, sort_by: str | None = None, row_limit: int = 100) -> str:
        """The largest come first. "cuda" or "device" may stand for "cpu". A `row_limit` of -1 is none."""
        order = _ORDERS.get(re.sub("cuda|device", "cpu", sort_by or "cpu_time_total"))
        if order is None:
            raise ValueError(f"sort_by must be one of {', '.join(_ORDERS)}, not {sort_by!r}")
        rows = [["Name", "Calls", "Self time", "Total time", "Self allocated", "Allocated", "Peak"]]
        ordered = sorted((average._total for average in self), key=order, reverse=True)
        for total in ordered[: None if row_limit < 0 else row_limit]:
            times = map(duration, (total.own_seconds, total.seconds))
            sizes = map(size, (total.own_allocated, total.allocated, total.peak))
            rows.append([label(total), str(total.calls), *times, *sizes])
        return aligned(rows)

    def __str__(self) -> str:
        return self.table()


class profile(Profiler):
    """`explain.profile`, with PyTorch's arguments. Memory and every device are always measured.

    `on_trace_ready(profiler)` is called when it stops. Schedules, stacks and FLOPs are refused.
    """

    def __init__(
        self,
        enabled: bool = True,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        use_cuda: bool = False,
        use_device: str | None = None,
        on_trace_ready: Callable[[profile], object] | None = None,
        **others: Any,
    ) -> None:
        if refused := [name for name, value in others.items() if value]:
            raise NotImplementedError(f"ctensor's profiler does not support {refused[0]}=")
        self._enabled, self._records_shapes, self._on_stop = enabled, record_shapes, on_trace_ready

    def start(self) -> None:
        if self._enabled:
            super().start()

    def stop(self) -> None:
        if self._enabled:
            super().stop()
            if self._on_stop is not None:
                self._on_stop(self)

    def step(self) -> None:
        """Without a schedule, every step is measured."""

    def key_averages(self, group_by_input_shape: bool = False) -> Averages:
        """One entry for each name. The ops inside a node or a range have entries too."""
        by_shapes = group_by_input_shape and self._records_shapes
        return Averages(map(Average, totals(self.whole.descendants(), by_shapes)))
