"""How each device runs a fused group."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ctensor._backends import cpu
from ctensor.jit._compiler.blocks import FEWEST_ELEMENTS, launch_in_blocks
from ctensor.jit._compiler.registers import launch_in_registers
from ctensor.jit._compiler.tape import Group, HostCall, Launch, Step, Tape


def _is_one_kernel(group: Group) -> bool:
    """A small group is in the CPU's cache as it is, so its kernels are just launched in turn."""
    first = group.launches[0]
    return first.backend is not cpu.backend or math.prod(first.regions[0].sizes) >= FEWEST_ELEMENTS


def _launch_of(group: Group) -> Launch:
    is_on_cpu = group.launches[0].backend is cpu.backend
    return launch_in_blocks(group) if is_on_cpu else launch_in_registers(group)


def as_launched(tape: Tape) -> Sequence[Step]:
    steps: list[Step] = []
    for step in tape.steps:
        steps += step.launches if isinstance(step, Group) and not _is_one_kernel(step) else [step]
    return steps


def lowered(tape: Tape) -> list[Launch | HostCall]:
    return [_launch_of(step) if isinstance(step, Group) else step for step in as_launched(tape)]
