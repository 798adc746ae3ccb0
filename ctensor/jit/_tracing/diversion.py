"""Putting stand-ins in the place of functions and attributes, and taking them away again."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

Function = Callable[..., Any]

_ABSENT: Any = object()


def _trampoline(*args: Any, _stand_in: Function, **kwargs: Any) -> Any:
    return _stand_in(*args, **kwargs)


def _trampoline_for_closures(cell: None = None) -> CodeType:
    """A function's new code must have as many free variables as its old code: here, one."""

    def trampoline(*args: Any, _stand_in: Function, **kwargs: Any) -> Any:
        nonlocal cell
        return _stand_in(*args, **kwargs)

    return trampoline.__code__


def copy_of(function: Any) -> Function:
    """A function that goes on doing what `function` does now, even while that is diverted."""
    duplicate = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    duplicate.__kwdefaults__ = function.__kwdefaults__
    return duplicate


class Diversions:
    """Changes that hold while any thread is inside `in_force`. All threads see them."""

    def __init__(self) -> None:
        self._changes: list[tuple[Any, str, Any]] = []
        self._undo: list[tuple[Any, str, Any]] = []
        self._users = 0
        self._lock = threading.Lock()

    def replace(self, owner: Any, name: str, stand_in: Any) -> None:
        """For an attribute of a class, or a global of a module."""
        self._changes.append((owner, name, stand_in))

    def divert(self, function: Any, stand_in: Function) -> None:
        """Swaps the function's code, and so reaches callers who imported it by name."""
        code = _trampoline_for_closures() if function.__closure__ else _trampoline.__code__
        # In this order, so that another thread can call the function between the two changes.
        defaults = {**(function.__kwdefaults__ or {}), "_stand_in": stand_in}
        self._changes += [(function, "__kwdefaults__", defaults), (function, "__code__", code)]

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        try:
            with self._lock:
                self._users += 1
                if self._users == 1:
                    self._apply()
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._take_back()

    def _apply(self) -> None:
        for owner, name, stand_in in self._changes:
            is_class = isinstance(owner, type)
            old = vars(owner).get(name, _ABSENT) if is_class else getattr(owner, name)
            setattr(owner, name, stand_in)
            self._undo.append((owner, name, old))

    def _take_back(self) -> None:
        while self._undo:
            owner, name, old = self._undo.pop()
            if old is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, old)
