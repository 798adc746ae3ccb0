"""Which line of the user's program is running, for tools and messages that point at it."""

from __future__ import annotations

import contextlib
import linecache
import os
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

_PACKAGE = os.path.dirname(__file__) + os.sep


class Line(NamedTuple):
    """A place in the user's program. It prints with the text of that line."""

    file: str
    number: int

    def __str__(self) -> str:
        place, source = f"{self.file}:{self.number}", linecache.getline(*self).strip()
        return f"{place} (`{source}`)" if source else place


class _BackwardOf(Line):
    def __str__(self) -> str:
        return f"the backward of {super().__str__()}"


class _Differentiating(threading.local):
    line: Line | None = None


_differentiating = _Differentiating()


@contextlib.contextmanager
def differentiating(line: Line | None) -> Iterator[None]:
    """While a node runs, the line of its forward op says more than the line that called `backward`."""
    outer, _differentiating.line = _differentiating.line, line
    try:
        yield
    finally:
        _differentiating.line = outer


def users_line() -> Line:
    """The innermost line outside this package and the standard library."""
    if _differentiating.line is not None:
        return _BackwardOf(*_differentiating.line)
    frame = sys._getframe()
    while frame.f_back and _is_library(frame):
        frame = frame.f_back
    return Line(frame.f_code.co_filename, frame.f_lineno)


def _is_library(frame: FrameType) -> bool:
    if frame.f_code.co_filename.startswith(_PACKAGE):
        return True
    return frame.f_globals.get("__name__") in sys.stdlib_module_names
