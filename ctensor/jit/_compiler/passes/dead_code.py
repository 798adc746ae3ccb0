"""Drop the kernels whose results nothing uses."""

from __future__ import annotations

import dataclasses

from ctensor.jit._compiler.tape import Buffer, HostCall, Role, Step, Tape


def remove_dead_code(tape: Tape) -> Tape:
    used_later: set[Buffer] = set()
    kept = []
    for step in reversed(tape.steps):
        if _matters(step, used_later):
            kept.append(step)
            used_later.update([region.buffer for region in step.regions])
    return dataclasses.replace(tape, steps=kept[::-1])


def _matters(step: Step, used_later: set[Buffer]) -> bool:
    written = step.written
    # A kernel that writes nothing is a check.
    if isinstance(step, HostCall) or not written:
        return True
    return any(r.buffer in used_later or r.buffer.role is not Role.TEMPORARY for r in written)
