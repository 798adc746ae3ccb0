"""The classes and functions of the user's that `load` may call even with `weights_only=True`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ctensor.serialization._names import pytorch_name

_added: list[Any] = []


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load` use these classes and functions. A file can call them with any arguments.

    An entry may also be a pair of one and the dotted name by which files know it.
    """
    _added.extend(_checked(safe_globals))


def get_safe_globals() -> list[Any]:
    """What has been added."""
    return list(dict.fromkeys(_added))


def clear_safe_globals() -> None:
    """Forget what has been added."""
    _added.clear()


@contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """`add_safe_globals`, until the end of a `with` block."""
    entries = _checked(safe_globals)
    _added.extend(entries)
    try:
        yield
    finally:
        for entry in entries:
            if entry in _added:
                _added.remove(entry)


def by_name() -> dict[str, Any]:
    return dict(map(_named, _added))


def _checked(entries: Iterable[Any]) -> list[Any]:
    listed = list(entries)
    for entry in listed:
        _named(entry)
    return listed


def _named(entry: Any) -> tuple[str, Any]:
    match entry:
        case (value, str(name)):
            return name, value
        case object(__module__=module, __qualname__=name):
            return ".".join(pytorch_name(entry) or (module, name)), entry
    raise TypeError(
        f"a safe global is a class, a function or a pair of one and its name: {entry!r}"
    )
