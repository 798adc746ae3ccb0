"""The profiler's measurements: a tree of events, each with its time and its memory."""

from __future__ import annotations

import dataclasses
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, Self

from ctensor import _observing
from ctensor._backends import cuda
from ctensor._core import Tensor
from ctensor._node import InputMetadata, Node
from ctensor._observing import Observer, Result
from ctensor._storage import read_meter, switch_meter
from ctensor.autograd._engine import GraphRoot
from ctensor.autograd._sequences import flattened

Kind = Literal["op", "backward", "range"]
Shapes = tuple[tuple[int, ...], ...]


@dataclasses.dataclass(eq=False)
class Event:
    """One call of an op, one turn of a backward node, or one `record_function` range."""

    name: str
    kind: Kind
    shapes: Shapes
    """Those of an op's tensor arguments, or of the gradients that a node takes."""
    start: float
    seconds: float = 0
    allocated: int = 0
    """The bytes of all the tensors made during it, even those that were freed again."""
    peak: int = 0
    """The most bytes that tensors held during it, beyond what they held when it began."""
    children: list[Event] = dataclasses.field(default_factory=list, repr=False)

    def descendants(self) -> Iterator[Event]:
        """All the events inside it, in the order in which they began."""
        for child in self.children:
            yield child
            yield from child.descendants()


@dataclasses.dataclass
class _Open:
    event: Event
    allocated_before: int
    held_before: int


class Timeline(Observer):
    """Measures this thread from when it is made until `stop`. All events lie inside `whole`."""

    def __init__(self) -> None:
        self.overhead = 0.0
        start = _settled_clock()
        if switch_meter(True):
            raise RuntimeError("a profiler is already running, and only one can count memory")
        allocated, held, _ = read_meter()
        self.whole = Event("profile", "range", (), start)
        self.stack = [_Open(self.whole, allocated, held)]
        _observing.start(self)

    def stop(self) -> None:
        try:
            self.close(self.whole)
        finally:
            _observing.stop(self)
            switch_meter(False)

    def open(self, name: str, kind: Kind, values: Iterable[Any] = ()) -> Event:
        """The event's shapes are those of the `values` that have one."""
        now = _settled_clock() - self.overhead
        shaped = [it for it in values if isinstance(it, Tensor | InputMetadata)]
        event = Event(name, kind, tuple(tuple(it.shape) for it in shaped), now)
        self.stack[-1].event.children.append(event)
        self.stack.append(_Open(event, *self.read_memory()))
        self.resume_at(now)
        return event

    def close(self, event: Event) -> None:
        """A range that was left open inside it, as a paused generator's is, ends with it."""
        now = _settled_clock() - self.overhead
        allocated, _ = self.read_memory()
        while any(entry.event is event for entry in self.stack):
            last = self.stack.pop()
            last.event.seconds = now - last.event.start
            last.event.allocated = allocated - last.allocated_before
        self.resume_at(now)

    def resume_at(self, now: float) -> None:
        """Take the bookkeeping off the clock, or a node would be charged for that of its ops."""
        self.overhead = time.perf_counter() - now

    def read_memory(self) -> tuple[int, int]:
        allocated, held, peak = read_meter()
        for entry in self.stack:
            entry.event.peak = max(entry.event.peak, peak - entry.held_before)
        return allocated, held

    def measure(self, event: Event, run: Callable[[], Result]) -> Result:
        try:
            return run()
        finally:
            self.close(event)

    def run_op(self, name: str, args: Sequence[Any], run: Callable[[], Result]) -> Result:
        return self.measure(self.open(name, "op", flattened(args)), run)

    def run_node(self, node: Node, run: Callable[[], None]) -> None:
        if isinstance(node, GraphRoot):
            return run()
        name = node._name.removeprefix("torch::autograd::")
        return self.measure(self.open(name, "backward", node.input_metadata), run)


def _settled_clock() -> float:
    """A GPU's kernels are only queued by their ops, so wait for them."""
    for backend in list(cuda.backends.values()):
        backend.synchronize()
    return time.perf_counter()


class Profiler:
    """What `explain.profile` and PyTorch's spelling of it share. Each start begins afresh."""

    _timeline: Timeline | None = None
    _whole: Event | None = None

    def start(self) -> None:
        """Begin to measure this thread, as entering a `with` block does."""
        self._timeline, self._whole = Timeline(), None

    def stop(self) -> None:
        """End what `start` began."""
        if self._timeline is None or self._timeline not in _observing.this_thread.observers:
            raise RuntimeError("this profiler is not running in this thread")
        self._whole = self._timeline.whole
        self._timeline.stop()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def whole(self) -> Event:
        """The range from start to stop. Every other event is inside it."""
        if self._whole is None:
            raise RuntimeError("a profiler has results only after its `with` block has ended")
        return self._whole

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write every event to a JSON file that Perfetto and chrome://tracing can open."""
        events = [
            {
                "name": event.name,
                "cat": event.kind,
                "ph": "X",
                "pid": 0,
                "tid": 0,
                "ts": (event.start - self.whole.start) * 1e6,
                "dur": event.seconds * 1e6,
                "args": {"shapes": event.shapes, "allocated": event.allocated, "peak": event.peak},
            }
            for event in self.whole.descendants()
        ]
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": events}, file)
