"""Compute now, and once, what depends on no input: masks, ranges, a gradient of ones."""

from __future__ import annotations

import dataclasses
from collections.abc import Container

from ctensor.jit._compiler._memory import allocate
from ctensor.jit._compiler._program import Program
from ctensor.jit._compiler.passes.subexpressions import is_only_writer
from ctensor.jit._compiler.tape import Buffer, Launch, Role, Step, Tape

# A constant keeps its memory for good, where a temporary would share it.
LARGEST_BYTES = 16 << 20


def fold_constants(tape: Tape) -> Tape:
    total_writes = tape.count_writes()
    known: set[Buffer] = set()
    folded: list[Step] = []
    kept: list[Step] = []
    for step in tape.steps:
        if isinstance(step, Launch) and step.writes == 1 and _has_known_inputs(step, known):
            result = step.regions[0].buffer
            if is_only_writer(result, total_writes) and result.nbytes <= LARGEST_BYTES:
                known.add(result)
                folded.append(step)
                continue
        kept.append(step)
    values = {buffer: allocate(buffer.backend, buffer.nbytes) for buffer in known}
    Program(Tape(folded, values)).run([], {})
    needed = {region.buffer for step in kept for region in step.regions} & known
    return dataclasses.replace(tape, steps=kept, constants={each: values[each] for each in needed})


def _has_known_inputs(launch: Launch, known: Container[Buffer]) -> bool:
    for region in launch.regions[1:]:
        if region.buffer not in known and region.buffer.role is not Role.CONSTANT:
            return False
    return True
