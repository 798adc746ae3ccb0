"""A version string that compares by its numbers, so that "2.13" comes after "2.8"."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any

_VERSION = re.compile(r"v?(\d+(?:\.\d+)*)(?:[-_.]?(a|b|c|rc|dev|post)[\w.]*)?(?:\+[\w.]+)?")


def _rank(version: object) -> tuple[list[int], int] | None:
    """The release numbers, then -1, 0 or 1 for before, at or after that release."""
    text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
    match = _VERSION.fullmatch(text)
    if match is None:
        return None
    numbers = [int(number) for number in match[1].split(".")]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    return numbers, {None: 0, "post": 1}.get(match[2], -1)


def _comparison(holds: Callable[[Any, Any], bool]) -> Callable[[Any, object], Any]:
    def compare(self: str, other: object) -> Any:
        theirs = _rank(other)
        if theirs is not None:
            return holds(_rank(self), theirs)
        return holds(str(self), other) if isinstance(other, str) else NotImplemented

    return compare


class Version(str):
    """Compares with strings such as "2.8" and with tuples such as `(2, 8)`."""

    __slots__ = ()
    __hash__ = str.__hash__
    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        # Programs put the version into their checkpoints, which must still load as plain data.
        return str, (str(self),)


PYTORCH_VERSION = Version("2.13.0")
