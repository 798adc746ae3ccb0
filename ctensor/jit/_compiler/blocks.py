"""A fused group as one launch of the CPU's kernel in _backends/cpu/kernels/fused.cpp."""

from __future__ import annotations

import math

from ctensor._backends.kernel import Kernel
from ctensor.dtypes import float32
from ctensor.jit._compiler._memory import kernel_address
from ctensor.jit._compiler.broadcasting import merged
from ctensor.jit._compiler.tape import Buffer, Group, Launch, Local, Operand, Region
from ctensor.layouts import contiguous_format, strides_in_format

BLOCK_ELEMENTS = 2048
FEWEST_ELEMENTS = 4 * BLOCK_ELEMENTS

_FUSED = Kernel("fused")


def launch_in_blocks(group: Group) -> Launch:
    rooms = _rooms_of_locals(group)
    places: dict[Operand, int] = {}
    program = [BLOCK_ELEMENTS, len(group.launches)]
    for launch in group.launches:
        program += [kernel_address(launch.kernel, launch.backend, launch.dtype)]
        program += [len(launch.operands)]
        for operand in launch.operands:
            named = rooms.get(operand.buffer, operand) if isinstance(operand, Region) else operand
            program.append(places.setdefault(named, len(places)))

    output = group.launches[0].regions[0]
    arrays = [each for each in places if isinstance(each, Region) and math.prod(each.sizes) > 1]
    sizes, strides = merged(output[3:], [each[3:] for each in (output, *arrays)])
    strides_of = dict(zip(arrays, strides[1:], strict=True))
    row_major = strides_in_format(sizes, contiguous_format)
    operands: list[Operand] = []
    for operand in places:
        if isinstance(operand, Local):
            operand = operand._replace(sizes=sizes, strides=row_major)
        elif isinstance(operand, Region) and operand in strides_of:
            operand = operand._replace(sizes=sizes, strides=strides_of[operand])
        elif isinstance(operand, Region):
            operand = operand._replace(sizes=(), strides=())
        operands.append(operand)
    return Launch(_FUSED, group.launches[0].backend, float32, operands, program, 0)


def _rooms_of_locals(group: Group) -> dict[Buffer, Local]:
    """A local takes the room of one that is no longer needed, to keep the block in the cache."""
    last_use = {region.buffer: launch for launch in group.launches for region in launch.regions}
    rooms: dict[Buffer, Local] = {}
    vacant: list[Local] = []
    for launch in group.launches:
        output = launch.regions[0]
        inputs = dict.fromkeys(region.buffer for region in launch.regions)
        vacant += [rooms[each] for each in inputs if each in rooms and last_use[each] is launch]
        if output.buffer in group.locals and output.buffer not in rooms:
            fitting = [room for room in vacant if room.dtype is output.dtype]
            rooms[output.buffer] = fitting[-1] if fitting else Local(len(rooms), output.dtype)
            vacant = [room for room in vacant if room != rooms[output.buffer]]
    return rooms
