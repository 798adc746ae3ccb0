"""Give every temporary a place in one arena, and reuse the place once it is no longer needed."""

from __future__ import annotations

import bisect
import collections
import dataclasses

from ctensor._storage import Backend
from ctensor.jit._compiler.lowering import as_launched
from ctensor.jit._compiler.tape import Buffer, Launch, Role, Step, Tape

ALIGNMENT = 64


class _Arena:
    def __init__(self) -> None:
        self.size = 0
        self.gaps: list[tuple[int, int]] = []  # each one's start and end, in order

    def take(self, nbytes: int) -> int:
        """The first gap that is large enough, or else the end of the arena."""
        for index, (start, end) in enumerate(self.gaps):
            if end - start >= nbytes or end == self.size:
                self.gaps[index : index + 1] = [(start + nbytes, end)] * (start + nbytes < end)
                break
        else:
            start = self.size
        self.size = max(self.size, start + nbytes)
        return start

    def give_back(self, start: int, nbytes: int) -> None:
        end = start + nbytes
        first = last = bisect.bisect(self.gaps, (start, end))
        if last < len(self.gaps) and self.gaps[last][0] == end:
            end, last = self.gaps[last][1], last + 1
        if first and self.gaps[first - 1][1] == start:
            start, first = self.gaps[first - 1][0], first - 1
        self.gaps[first:last] = [(start, end)]


def plan_buffers(tape: Tape) -> Tape:
    steps = as_launched(tape)
    last_use = {region.buffer: step for step in steps for region in step.regions}
    arenas: dict[Backend, _Arena] = collections.defaultdict(_Arena)
    places: dict[Buffer, int] = {}
    for step in steps:
        used = dict.fromkeys([region.buffer for region in step.regions])
        temporaries = [b for b in used if b.role is Role.TEMPORARY and b not in tape.constants]
        dying = [buffer for buffer in temporaries if last_use[buffer] is step]
        for buffer in temporaries:
            if buffer in places:
                continue
            if donor := _overwritable(step, buffer, [each for each in dying if each in places]):
                places[buffer] = places[donor]
                dying.remove(donor)
            else:
                places[buffer] = arenas[buffer.backend].take(_room_for(buffer))
        for buffer in dying:
            arenas[buffer.backend].give_back(places[buffer], _room_for(buffer))
    sizes = {backend: arena.size for backend, arena in arenas.items()}
    return dataclasses.replace(tape, places=places, arena_sizes=sizes)


def _room_for(buffer: Buffer) -> int:
    return max(-(-buffer.nbytes // ALIGNMENT), 1) * ALIGNMENT


def _overwritable(step: Step, new: Buffer, dying: list[Buffer]) -> Buffer | None:
    """An input that an elementwise kernel can write its result over, while it is in the cache."""
    if not isinstance(step, Launch) or not step.kernel.is_elementwise:
        return None
    output = step.regions[0]
    for buffer in dying if output.buffer is new else ():
        layouts = {region[1:] for region in step.regions if region.buffer is buffer}
        if layouts == {output[1:]} and (buffer.backend, buffer.nbytes) == (new.backend, new.nbytes):
            return buffer
    return None
