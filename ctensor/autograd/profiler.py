"""Labelling a stretch of a program for a profiler."""

from __future__ import annotations

from contextlib import ContextDecorator
from typing import Self

__all__ = ["record_function"]


class record_function(ContextDecorator):
    """Names a `with` block or a function. No profiler reads the name, so it changes nothing."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name, self.args = name, args

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass
