"""A tape as a Graph, for people to read. It prints and parses, but only a replay can run it."""

from __future__ import annotations

from typing import Any

from ctensor.jit._compiler._memory import memory_of
from ctensor.jit._compiler.assumptions import Assumptions
from ctensor.jit._compiler.passes import run_passes
from ctensor.jit._compiler.plan import Replay
from ctensor.jit._compiler.tape import Buffer, Group, HostCall, Launch, Number, Region, Role, Tape
from ctensor.jit.ir import Block, Graph, Value
from ctensor.jit.types import BOOL, NONE, SCALAR, TensorType
from ctensor.ops import frombuffer


class _Listing:
    """A write gives its buffer a new value, so that the graph is in single assignment form."""

    def __init__(self, tape: Tape) -> None:
        self.tape, self.graph = tape, Graph()
        # For each buffer, the value that its last write gave, and the region that this shows.
        self.latest: dict[Buffer, tuple[Value, Region | None]] = {}

    def add_inputs(self, replay: Replay, assumed: Assumptions) -> None:
        first_slot = len(assumed.arguments) + len(assumed.tensors) + len(assumed.fixed)
        types: dict[int, Any] = {place: each.type for place, each in enumerate(assumed.arguments)}
        for place, (_, _, expected) in enumerate(assumed.slots, first_slot):
            types[place] = getattr(expected, "type", None)
        guarded: list[tuple[Buffer, Any, str]] = [
            (buffer, types[place], "input") for buffer, place in replay.inputs.items()
        ]
        used = (region.buffer for step in self.tape.steps for region in step.regions)
        held = {buffer.storage: buffer for buffer in used if buffer.role is Role.HELD}
        for reference, expectation in assumed.tensors:
            if (tensor := reference()) is None or tensor.storage_offset():
                continue
            if buffer := held.pop(memory_of(tensor)[0], None):
                guarded.append((buffer, expectation.type, "state"))
        if not guarded:
            return
        inputs = [self.graph.add_input(TensorType(), name) for _, _, name in guarded]
        check = self.graph.append("prim::TypeCheck", inputs, [*(each[1] for each in guarded), BOOL])
        for (buffer, kind, _), value in zip(guarded, check.outputs, strict=False):
            offset = buffer.origin // kind.dtype.itemsize
            self.latest[buffer] = (
                value,
                Region(buffer, offset, kind.dtype, kind.sizes, kind.strides),
            )

    def value_of(self, block: Block, operand: Any) -> Value:
        if not isinstance(operand, Region):
            return _literal(block, operand)
        buffer = operand.buffer
        if buffer not in self.latest:
            is_known = buffer in self.tape.constants or buffer.role is Role.CONSTANT
            kind = "jit::constant" if is_known else "jit::memory"
            self.latest[buffer] = block.append(kind, [], [_type_of(operand)]).outputs[0], operand
        value, shown = self.latest[buffer]
        if shown == operand:
            return value
        offset = operand.offset - buffer.origin // operand.dtype.itemsize
        view = block.append("jit::view", [value], [_type_of(operand)], {"offset": offset})
        return view.outputs[0]

    def add_step(self, block: Block, step: Launch | HostCall) -> None:
        written = step.written
        is_new = [region for region in written if self._is_unwritten(region.buffer)]
        given = [each for each in step.operands if not any(each is new for new in is_new)]
        attributes: dict[str, Any] = {}
        if isinstance(step, Launch):
            kind = f"kernel::{step.kernel.name}{'_' * (len(is_new) < len(written))}"
            params = step.params() if callable(step.params) else step.params
            if params:
                attributes["live" if callable(step.params) else "params"] = list(map(float, params))
        else:
            kind = f"python::{step.function.__name__.strip('_')}"
            given = [each for each in given if isinstance(each, Region)]
        if places := [self.tape.places[r.buffer] for r in is_new if r.buffer in self.tape.places]:
            attributes["at"] = places
        inputs = [self.value_of(block, each) for each in given]
        node = block.append(kind, inputs, [_type_of(region) for region in written], attributes)
        for region, value in zip(written, node.outputs, strict=True):
            self.latest[region.buffer] = value, region

    def add_group(self, group: Group) -> None:
        for region in group.regions:
            if not self._is_unwritten(region.buffer) and region.buffer not in self.latest:
                self.value_of(self.graph, region)
        node = self.graph.append("jit::fused", [], [])
        block = node.add_block()
        for launch in group.launches:
            self.add_step(block, launch)
        for region in dict.fromkeys(group.written):
            block.outputs.append(self.latest[region.buffer][0])
            self.latest[region.buffer] = node.add_output(_type_of(region)), region

    def _is_unwritten(self, buffer: Buffer) -> bool:
        is_made = buffer.role in (Role.TEMPORARY, Role.RESULT) and buffer not in self.tape.constants
        return is_made and buffer not in self.latest


def graph_of(replay: Replay, assumed: Assumptions, after: str) -> Graph:
    listing = _Listing(run_passes(replay.tape, after))
    listing.add_inputs(replay, assumed)
    for step in listing.tape.steps:
        if isinstance(step, Group):
            listing.add_group(step)
        else:
            listing.add_step(listing.graph, step)
    listing.graph.outputs = [listing.value_of(listing.graph, region) for region in replay.made]
    return listing.graph


def _type_of(region: Region) -> TensorType:
    return TensorType(region.dtype, region.sizes, region.strides)


def _literal(block: Block, number: Number | None) -> Value:
    if number is None:
        return block.append("prim::Constant", [], [NONE]).outputs[0]
    element = frombuffer(bytearray(number.element), dtype=number.dtype).item()
    return block.append("prim::Constant", [], [SCALAR], {"value": element}).outputs[0]
