"""Telling a rank that is slow from one that has left.

MPI lets a rank wait for ever for one that has reached its end. So each rank counts the operations
that it has finished on each channel, and sends the counts to the others as it leaves. An operation
is abandoned if its partner left after finishing no more on that channel than this rank has.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Hashable

from ctensor.distributed import _mpi

_SECONDS_BETWEEN_LOOKS = 0.005

finished: Counter[Hashable] = Counter()
_finished_by_departed: dict[int, Counter[Hashable]] = {}


def has_abandoned(rank: int, channel: Hashable) -> bool:
    theirs = _finished_by_departed.get(rank)
    return theirs is not None and theirs[channel] <= finished[channel]


def have_any_left() -> bool:
    """Take in the farewells that have arrived."""
    while message := _mpi.everyone().improbe():
        rank, counts = message.recv()
        _finished_by_departed[rank] = counts
    return bool(_finished_by_departed)


def leave() -> None:
    """Returns when every rank has left. MPI's own ending waits for that too, but spins."""
    everyone = _mpi.everyone()
    others = [rank for rank in range(everyone.size) if rank != everyone.rank]
    farewells = [everyone.isend((everyone.rank, finished), rank) for rank in others]
    while others and not (have_any_left() and len(_finished_by_departed) == len(others)):
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    _mpi.library().Request.Waitall(farewells)
    # An exit handler that runs later may still call a collective on every rank.
    _finished_by_departed.clear()
