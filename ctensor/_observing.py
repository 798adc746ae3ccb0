"""What the lower layers tell `explain.record` and the profiler, while the OBSERVE bit is on."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from ctensor._mode import Mode, is_on, switch
from ctensor._source_lines import users_line

Result = TypeVar("Result")

_MUTED = Mode.OBSERVE << Mode.MUTE_SHIFT


class Observer:
    """Watches one thread. Tensors and nodes are above this layer, and so are `Any` here."""

    def run_op(self, name: str, args: Sequence[Any], run: Callable[[], Result]) -> Result:
        """`run()` calls an op or a custom Function, and records it."""
        return run()

    def run_node(self, node: Any, run: Callable[[], None]) -> None:
        """`run()` is the node's whole turn: its hooks, its rules, and adding up what they give."""
        run()

    def annotate(self, metadata: dict[str, Any]) -> None:
        """`metadata` belongs to a node that is being made."""

    def bypassed(self, how: str, source: Any, result: Any) -> None:
        """`result` has the values of `source`, and no op carried them there."""


class _ThisThread(threading.local):
    observers: tuple[Observer, ...] = ()


this_thread = _ThisThread()


def start(observer: Observer) -> None:
    this_thread.observers += (observer,)
    switch(Mode.OBSERVE, True)


def stop(observer: Observer) -> None:
    this_thread.observers = tuple(other for other in this_thread.observers if other is not observer)
    switch(Mode.OBSERVE, bool(this_thread.observers))


def run_op(name: str, args: Sequence[Any], run: Callable[[], Result]) -> Result:
    for observer in this_thread.observers:
        run = partial(observer.run_op, name, args, run)
    return run()


def run_node(node: Any, run: Callable[[], None]) -> None:
    for observer in this_thread.observers:
        run = partial(observer.run_node, node, run)
    run()


def intercept(op: Any, args: tuple[Any, ...], in_place: bool) -> Any:
    return run_op(op.in_place_name if in_place else op.name, args, partial(op.call, args, in_place))


def new_metadata() -> dict[str, Any]:
    """For a node that is made in anomaly mode or under observation."""
    metadata = {"line": users_line()} if is_on(Mode.ANOMALY) else {}
    for observer in this_thread.observers:
        observer.annotate(metadata)
    return metadata


def bypassed(how: str, source: Any, result: Any) -> None:
    """What an op does inside itself is its own affair."""
    for observer in () if is_on(_MUTED) else this_thread.observers:
        observer.bypassed(how, source, result)
