"""Whether this thread is making a trace, and what it says about code that cannot be traced."""

from __future__ import annotations

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from ctensor._guard import BitGuard
from ctensor._mode import Mode, current_mode, switch
from ctensor._source_lines import users_line

if TYPE_CHECKING:
    from ctensor.jit._tracing.tracer import Tracer

_TRACE = int(Mode.TRACE)
_TRACE_AND_ITS_MUTE = _TRACE | _TRACE << Mode.MUTE_SHIFT


class TracerWarning(Warning):
    """A trace may not do, on other inputs, what its function would."""


class _State(threading.local):
    tracer: Tracer | None = None


state = _State()
_shown_by_file: dict[str, dict[Any, Any]] = {}


def is_tracing() -> bool:
    """Whether this thread is running a function for `trace`."""
    return state.tracer is not None


def active_tracer() -> Tracer | None:
    """None also inside a call that is being recorded whole."""
    return state.tracer if current_mode() & _TRACE_AND_ITS_MUTE == _TRACE else None


@contextlib.contextmanager
def tracing_with(tracer: Tracer) -> Iterator[None]:
    outer, state.tracer = state.tracer, tracer
    was_on = switch(_TRACE, True)
    try:
        yield
    finally:
        state.tracer = outer
        switch(_TRACE, was_on)


def untraced() -> BitGuard:
    """What runs inside is not recorded."""
    return BitGuard(_TRACE, False)


def refuse(what_it_does: str) -> NoReturn:
    raise RuntimeError(f"jit.trace cannot record a function that {what_it_does}")


def warn(message: str) -> None:
    """As from the user's line that is running."""
    file, number = users_line()
    shown = _shown_by_file.setdefault(file, {})
    warnings.warn_explicit(message, TracerWarning, file, number, registry=shown)
