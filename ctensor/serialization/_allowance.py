"""The work and the nesting that a pickle is allowed when it is not trusted."""

from __future__ import annotations

import gc
from collections.abc import Iterable
from typing import Any

from ctensor._core import Tensor
from ctensor.serialization._diagnosis import CheckpointError

_DEEPEST = 500
_CONTAINERS = (list, tuple, dict, set, frozenset, Tensor)
_WORK_PER_BYTE = 16
_FREE_WORK = 2**24


class Allowance:
    """A pickle's memo lets a few bytes use a large value again, so work is rationed by file size."""

    def __init__(self, file_bytes: int) -> None:
        self._left = _FREE_WORK + _WORK_PER_BYTE * file_bytes
        self._tuples: dict[int, tuple[tuple[Any, ...], int, int]] = {}

    def spend_on_copying(self, values: Iterable[object]) -> None:
        for value in values:
            if isinstance(value, (str, bytes)):
                self._spend(len(value))
            elif isinstance(value, (list, tuple, dict)):
                # An item costs all that it can have earned, since it takes far more than a byte.
                self._spend(_WORK_PER_BYTE * len(value))

    def spend_on_result(self, made: object) -> None:
        """A sparse tensor has its own copy of its indices."""
        if isinstance(made, Tensor) and made.is_sparse:
            self._spend(Tensor._indices(made).nbytes)

    def spend_on_hashing(self, keys: Iterable[object]) -> None:
        """Tuples and long ints do not remember their hashes."""
        self._spend(sum(map(self._size_of, keys)))

    def measure_tuple(self, made: tuple[Any, ...]) -> None:
        """Hashing a tuple visits all that is below it, by recursion that nothing limits."""
        below = [self._tuples[id(item)][1] for item in made if id(item) in self._tuples]
        depth, size = 1 + max(below, default=0), len(made) + sum(map(self._size_of, made))
        if depth > _DEEPEST:
            raise _too_deep()
        self._spend(size)
        self._tuples[id(made)] = made, depth, size

    def _size_of(self, value: object) -> int:
        if type(value) is int:
            return value.bit_length() // 64
        return self._tuples[id(value)][2] if id(value) in self._tuples else 0

    def _spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise CheckpointError("it would grow far beyond its own size, like a pickle bomb")


def check_depth(value: object) -> None:
    level, seen = [value], {id(value)}
    for _ in range(_DEEPEST):
        inside = {id(x): x for x in gc.get_referents(*level) if isinstance(x, _CONTAINERS)}
        level = [x for identity, x in inside.items() if identity not in seen]
        seen.update(inside)
        if not level:
            return
    raise _too_deep()


def _too_deep() -> CheckpointError:
    return CheckpointError(f"its values are nested more than {_DEEPEST} deep")
