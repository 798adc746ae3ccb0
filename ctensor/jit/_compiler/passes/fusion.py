"""Gather elementwise kernels over one shape into groups, which pass over memory only once."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Hashable
from typing import cast

from ctensor.jit._compiler.broadcasting import shared_order
from ctensor.jit._compiler.tape import Buffer, Group, HostCall, Launch, Region, Role, Step, Tape

# A GPU's kernel has room for only so many arguments.
MOST_LAUNCHES = 12
# An open group holds its launches back, and so keeps their inputs alive.
MOST_OPEN = 4


class _OpenGroup:
    def __init__(self, walk: Hashable) -> None:
        self.walk = walk
        self.launches: list[Launch] = []
        self.written: set[Buffer] = set()
        self.regions: dict[Buffer, set[Region]] = {}

    def add(self, launch: Launch) -> None:
        self.launches.append(launch)
        self.written.add(launch.regions[0].buffer)
        for region in launch.regions:
            self.regions.setdefault(region.buffer, set()).add(region)

    def joined_with(self, other: _OpenGroup) -> _OpenGroup:
        if not self.launches:
            return other
        for launch in other.launches:
            self.add(launch)
        return self

    def must_precede(self, used: list[Buffer], written: list[Buffer]) -> bool:
        return not (self.written.isdisjoint(used) and self.regions.keys().isdisjoint(written))

    def can_take(self, launch: Step) -> bool:
        """A value may pass between launches only from each position to that same position."""
        output = launch.regions[0].buffer
        for region in launch.regions:
            is_written = region.buffer is output or region.buffer in self.written
            if is_written and self.regions.get(region.buffer, {region}) != {region}:
                return False
        return True


def fuse_elementwise(tape: Tape) -> Tape:
    """Open groups do not depend on each other, nor on any step that has overtaken them."""
    uses = collections.Counter(region.buffer for step in tape.steps for region in step.regions)
    open_groups: list[_OpenGroup] = []
    steps: list[Step] = []
    for step in tape.steps:
        walk = _walk_of(step)
        used, written = [r.buffer for r in step.regions], [r.buffer for r in step.written]
        is_barrier = isinstance(step, HostCall) and step.barrier
        before = [each for each in open_groups if is_barrier or each.must_precede(used, written)]
        home = _OpenGroup(walk)
        for group in before:
            open_groups.remove(group)
            fits = len(home.launches) + len(group.launches) < MOST_LAUNCHES
            if fits and group.walk == walk and group.can_take(step):
                home = home.joined_with(group)
            else:
                steps.append(_closed(group, uses))
        if walk is None:
            steps.append(step)
            continue
        home.add(cast(Launch, step))
        open_groups.append(home)
        if len(open_groups) > MOST_OPEN:
            steps.append(_closed(open_groups.pop(0), uses))
    steps += [_closed(group, uses) for group in open_groups]
    return dataclasses.replace(tape, steps=steps)


def _walk_of(step: Step) -> Hashable | None:
    """Equal for launches that visit positions alike, and None for a step that cannot be fused."""
    if not isinstance(step, Launch) or not step.kernel.is_elementwise:
        return None
    output = step.regions[0]
    for region in step.regions:
        if region.buffer is output.buffer and region != output:
            return None
    order = shared_order(*[(region.sizes, region.strides) for region in step.regions])
    return None if order is None else (step.backend, output.sizes, order)


def _closed(group: _OpenGroup, uses: collections.Counter[Buffer]) -> Step:
    if len(group.launches) == 1:
        return group.launches[0]
    inside = [region.buffer for launch in group.launches for region in launch.regions]
    temporaries = [buffer for buffer in group.written if buffer.role is Role.TEMPORARY]
    only_here = [buffer for buffer in temporaries if inside.count(buffer) == uses[buffer]]
    return Group(group.launches, frozenset(only_here))
