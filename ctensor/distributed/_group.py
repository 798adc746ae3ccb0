"""Groups of ranks, and the check that they all ask for the same collective."""

from __future__ import annotations

import itertools
import operator
import warnings
import zlib
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, ClassVar, Final, Self, TypeAlias

from ctensor._core import Tensor
from ctensor.distributed import _departures, _mpi
from ctensor.distributed._work import Steps, Work

_DESCRIPTION_BYTES = 128


class ProcessGroup:
    """Ranks that take part in collectives together. `new_group` makes one."""

    def __init__(
        self, comm: Any, ranks: list[int], number: int, backend: str, timeout: timedelta
    ) -> None:
        """`number` tells it from the job's other groups, and is the same on every rank."""
        self._comm, self._ranks, self._number = comm, ranks, number
        self._rank, self._backend, self._timeout = int(comm.rank), backend, timeout
        self._messages_sent = itertools.count()
        self._is_destroyed = False

    def rank(self) -> int:
        """This process's place in the group."""
        return self._rank

    def size(self) -> int:
        """How many ranks it has."""
        return len(self._ranks)

    def __deepcopy__(self, memo: object) -> Self:
        return self


class GroupMember:
    """`WORLD` is the default group, and `NON_GROUP_MEMBER` stands for one that leaves this rank out."""

    WORLD: ClassVar[ProcessGroup | None] = None
    NON_GROUP_MEMBER: Final = -100


Group: TypeAlias = ProcessGroup | int | None


def find_group(group: Group) -> ProcessGroup | None:
    """The group that an argument stands for, or None if this rank is not in it."""
    if GroupMember.WORLD is None:
        raise ValueError(
            "Default process group has not been initialized: call init_process_group first"
        )
    if group is None:
        return GroupMember.WORLD
    if group == GroupMember.NON_GROUP_MEMBER:
        return None
    if not isinstance(group, ProcessGroup):
        raise TypeError(f"group must be a ProcessGroup, not {type(group).__name__}")
    if group._is_destroyed:
        raise ValueError("this process group has been destroyed")
    return group


def own_group(group: Group) -> ProcessGroup:
    found = find_group(group)
    if found is None:
        raise ValueError("this rank does not belong to the given group")
    return found


def group_to_join(group: Group, name: str) -> ProcessGroup | None:
    found = find_group(group)
    if found is None:
        warnings.warn(f"{name} does nothing on a rank outside the given group", stacklevel=3)
    return found


def place_in(group: ProcessGroup, role: str, rank: int | None, place: int | None) -> int:
    """Where in `group` a rank stands, given its number in the job or that place itself."""
    if rank is not None and place is None:
        if operator.index(rank) not in group._ranks:
            raise ValueError(f"{role} is rank {rank}, but the group has the ranks {group._ranks}")
        return group._ranks.index(rank)
    if place is not None and rank is None:
        if not 0 <= operator.index(place) < group.size():
            raise ValueError(f"group_{role} is {place}, but the group has {group.size()} ranks")
        return operator.index(place)
    raise ValueError(f"give exactly one of {role} and group_{role}")


def root_in(group: ProcessGroup, role: str, rank: int | None, place: int | None) -> int:
    """As `place_in`, but it is rank 0 if neither is given."""
    return place_in(group, role, 0 if rank is None and place is None else rank, place)


def start_collective(
    group: ProcessGroup,
    name: str,
    details: str,
    steps: Steps | None,
    results: Sequence[Tensor] = (),
) -> Work:
    """Run `steps` after the group's earlier collectives, if all ranks give that name and details."""

    def checked_steps() -> Steps:
        try:
            yield from _agree(group, f"{name}({details})")
            yield from steps or ()
        finally:
            _departures.finished[group._number] += 1

    def deserters() -> list[int]:
        return [rank for rank in group._ranks if _departures.has_abandoned(rank, group._number)]

    return Work(name, checked_steps(), results, group._timeout, deserters, lane=group)


def _agree(group: ProcessGroup, call: str) -> Steps:
    """MPI itself would hang, or give wrong numbers. Every rank raises, so the group stays usable."""
    text, width = call.encode(), _DESCRIPTION_BYTES
    if len(text) > width:
        ending = f"... with checksum {zlib.crc32(text):08x})".encode()
        text = text[: width - len(ending)] + ending
    mine, all_calls = text.ljust(width), bytearray(width * group.size())
    byte = _mpi.library().BYTE
    yield [group._comm.Iallgather([mine, byte], [all_calls, byte])]
    if all_calls != mine * group.size():
        calls = [
            all_calls[i : i + width].decode().rstrip() for i in range(0, len(all_calls), width)
        ]
        odd = next(place for place, call in enumerate(calls) if call != calls[0])
        raise RuntimeError(
            f"the ranks disagree: rank {group._ranks[0]} called {calls[0]}, "
            f"but rank {group._ranks[odd]} called {calls[odd]}"
        )
