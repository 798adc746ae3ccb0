"""Run a kernel once where the step ran it several times on the same values."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Mapping

from ctensor.jit._compiler.tape import Buffer, Group, HostCall, Launch, Region, Role, Step, Tape


def share_subexpressions(tape: Tape) -> Tape:
    total_writes = tape.count_writes()
    writes_so_far: dict[Buffer, int] = {}
    computed: dict[Hashable, Buffer] = {}
    twins: dict[Buffer, Buffer] = {}
    kept: list[Step] = []
    for step in tape.steps:
        assert not isinstance(step, Group)
        step = _renamed(step, twins)
        written = step.written
        if isinstance(step, HostCall):
            if step.barrier:
                computed.clear()
        elif len(written) == 1 and is_only_writer(written[0].buffer, total_writes):
            result = written[0].buffer
            earlier = computed.setdefault(_value_of(step, writes_so_far), result)
            if earlier is not result:
                twins[result] = earlier
                continue
        for region in written:
            writes_so_far[region.buffer] = writes_so_far.get(region.buffer, 0) + 1
        kept.append(step)
    return dataclasses.replace(tape, steps=kept)


def is_only_writer(buffer: Buffer, total_writes: Mapping[Buffer, int]) -> bool:
    """Whether the launch that writes `buffer` gives it the one value that it ever has."""
    return buffer.role is Role.TEMPORARY and total_writes[buffer] == 1


def _value_of(launch: Launch, writes_so_far: Mapping[Buffer, int]) -> Hashable:
    """Equal for launches that give equal results."""
    result, *inputs = launch.operands
    assert isinstance(result, Region)
    versions = [writes_so_far.get(region.buffer) for region in launch.regions]
    # As text, since 0.0 == -0.0.
    params = repr(launch.params) if launch.params else None
    layout = result.buffer.backend, result.buffer.nbytes, result[1:]
    return launch.kernel, launch.dtype, params, layout, *inputs, *versions


def _renamed(step: Launch | HostCall, twins: Mapping[Buffer, Buffer]) -> Launch | HostCall:
    if twins.keys().isdisjoint([region.buffer for region in step.regions]):
        return step
    return step.on([
        each._replace(buffer=twins.get(each.buffer, each.buffer)) if type(each) is Region else each
        for each in step.operands
    ])  # fmt: skip
