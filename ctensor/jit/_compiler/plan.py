"""A capture that is kept: when it holds, and what to do then."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ctensor._storage import Backend, Storage
from ctensor.jit._compiler._guards import MISSING, Guards, still_has, still_maps
from ctensor.jit._compiler._program import Program, note_writes
from ctensor.jit._compiler.assumptions import Assumptions, Effects
from ctensor.jit._compiler.passes import run_passes
from ctensor.jit._compiler.tape import Buffer, Region, Tape
from ctensor.jit._compiler.trees import Outline, filled, is_plain


@dataclass
class Replay:
    """`inputs` has the place of each input buffer's tensor, and `made` the tensors to hand out."""

    tape: Tape
    inputs: dict[Buffer, int]
    made: Sequence[Region]
    generators: Sequence[Any]
    effects: Effects
    result: Outline

    @functools.cached_property
    def program(self) -> Program:
        """Made at the first replay, since many captures never have one."""
        return Program(run_passes(self.tape), self.inputs, self.made, self.generators)

    def run(self, values: list[Any], arenas: dict[Backend, Storage]) -> Any:
        program, effects = self.program, self.effects
        for holder in effects.cleared:
            values[holder].grad = None
        note_writes(values, effects.writes)
        program.run(values, arenas)
        for place in effects.detached:
            values[place].detach_()
        for holder, name, value in effects.assignments:
            setattr(values[holder], name, values[value])
        return filled(self.result, values)


class Plan:
    """With no `replay`, the calls that it admits run eagerly."""

    def __init__(self, key: object, assumed: Assumptions, replay: Replay | None) -> None:
        self.key, self.assumed, self.replay = key, assumed, replay
        self.admit = Guards(assumed).admit

    def is_outdated(self) -> bool:
        """Whether it holds on to an object that has been replaced, and so is unlikely to come back."""
        assumed = self.assumed
        replaced = (was for table, key, was in assumed.entries if not still_maps(table, key, was))
        return (
            any(not is_plain(was) and was is not MISSING for was in replaced)
            or any(was and not still_has(container, was) for container, was in assumed.contents)
            or not all(was.is_in_place(reference()) for reference, was in assumed.tensors)
        )
