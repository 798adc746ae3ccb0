"""The list of stand-ins. Each runs the original unless its thread is recording."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ctensor._core import Tensor
from ctensor.jit._tracing.diversion import Diversions, Function, copy_of
from ctensor.jit._tracing.mode import active_tracer

# `handler(tracer, original, *args, **kwargs)`
Handler = Callable[..., Any]

STAND_INS = Diversions()


def _standing_in(original: Function, handler: Handler) -> Function:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        tracer = active_tracer()
        if tracer is None:
            return original(*args, **kwargs)
        return handler(tracer, original, *args, **kwargs)

    return stand_in


def divert(function: Function, handler: Handler) -> None:
    STAND_INS.divert(function, _standing_in(copy_of(function), handler))


def replace(owner: Any, name: str, handler: Handler) -> None:
    STAND_INS.replace(owner, name, _standing_in(getattr(owner, name), handler))


def replace_attribute(name: str, getter: Handler, setter: Handler | None = None) -> None:
    original = getattr(Tensor, name)
    read = _standing_in(original.__get__, getter)
    write = original.__set__ if setter is None else _standing_in(original.__set__, setter)
    STAND_INS.replace(Tensor, name, property(read, write, original.__delete__))
