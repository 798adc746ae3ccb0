"""A fused group as one launch of the GPU's kernel in cuda/fused.cu, with its locals in registers."""

from __future__ import annotations

from ctensor._backends.cuda.recipes import Member, Recipe, number_of
from ctensor._backends.kernel import Kernel
from ctensor.dtypes import float32
from ctensor.jit._compiler.tape import Group, Launch, Local, Operand, Region

_FUSED = Kernel("fused")


def launch_in_registers(group: Group) -> Launch:
    # The planner takes the shape, and the order of its dims, from the first operand.
    operands: list[Operand] = [group.written[0]]

    def place_of(operand: Operand) -> int:
        # Equal numbers are kept apart, or the kernel would depend on their values.
        if isinstance(operand, Region) and operand in operands:
            return operands.index(operand)
        operands.append(operand)
        return len(operands) - 1

    members = tuple(
        Member(launch.kernel.name, launch.dtype, tuple(map(place_of, launch.operands)))
        for launch in group.launches
    )
    local_places = []
    for place, operand in enumerate(operands):
        if isinstance(operand, Region) and operand.buffer in group.locals:
            operands[place] = Local(place, operand.dtype, operand.sizes, (0,) * len(operand.sizes))
            local_places.append(place)
    number = number_of(Recipe(members, frozenset(local_places)))
    return Launch(_FUSED, group.launches[0].backend, float32, operands, [number], 0)
