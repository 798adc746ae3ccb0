"""What a finished capture amounts to: a plan to replay, or a reason why it cannot be replayed."""

from __future__ import annotations

import collections
import dataclasses
from typing import Any

from ctensor._construct import serial_of
from ctensor._core import Tensor
from ctensor.jit._compiler import _memory
from ctensor.jit._compiler._guards import MISSING, Guards, still_has, still_maps
from ctensor.jit._compiler.assumptions import Assumptions, Effects
from ctensor.jit._compiler.capture import Capture
from ctensor.jit._compiler.plan import Replay
from ctensor.jit._compiler.state import Met, Slot
from ctensor.jit._compiler.tape import Buffer, Region, Role, Tape
from ctensor.jit._compiler.trees import Identity, leaves_of, outline_of
from ctensor.jit.types import TensorType


class Unrepeatable(Exception):
    """Its text follows the words "the step"."""


class Conclusion:
    """Gives out the places of assumptions.py: in their order, from the arguments to the new tensors."""

    def __init__(self, capture: Capture, result: Any) -> None:
        self.capture, self.assumed, self.effects = capture, capture.assumed, Effects()
        self.recorder, self.state = capture.recorder, capture.state
        self.values: list[Any] = [each.original for each in capture.arguments.values()]
        self.places = {id(value): place for place, value in enumerate(self.values)}
        self.places |= {stand_in: place for place, stand_in in enumerate(capture.arguments)}
        self.inputs = {each.buffer: i for i, each in enumerate(capture.arguments.values())}
        self.made: list[Region] = []
        self.result = result

    def replay(self) -> Replay:
        slots = list(self.state.slots.values())
        afterwards = [_value_in(slot) for slot in slots]
        leaves: list[Tensor] = []
        outline_of([self.result, afterwards], leaves.append)
        for tensor in (*leaves, *(slot.before for slot in slots if slot.is_read)):
            if isinstance(tensor, Tensor):
                self._meet(tensor)
        found = self._tensors_found()
        varying = self._slots_that_may_vary(slots, found)
        for key, tensor in found.items():
            if id(tensor) not in varying:
                self._hold(tensor, self.state.met[key])
        others = [value for value in afterwards if not isinstance(value, Tensor)]
        self._fix([True, False, *(slot.holder for slot in slots), *others])
        for slot in slots:
            if slot.is_read:
                self._assume_slot(slot, id(slot.before) in varying)
        for place, argument in enumerate(self.capture.arguments.values()):
            self._note_changes(argument.stand_in, argument.met)
            if (id(argument.original), "grad") in self.state.slots:
                self.assumed.unshared.append(place)
        for key, tensor in found.items():
            self._note_changes(tensor, self.state.met[key])
        for slot, after in zip(slots, afterwards, strict=True):
            self._note_assignment(slot, after)
        outline = outline_of(self.result, self._place_of)
        for leaf in leaves_of(outline):
            if isinstance(leaf, Identity):
                raise Unrepeatable(
                    f"returns a {type(leaf.value).__name__}, which cannot be made again"
                )
        tape = Tape(self.recorder.steps)
        self._assume_memory(tape)
        if not Guards(self.assumed).is_memory_apart(self.values):
            raise Unrepeatable("writes to memory that it also reaches by way of another tensor")
        generators = list(self.recorder.generators.values())
        return Replay(tape, self.inputs, self.made, generators, self.effects, outline)

    def _meet(self, tensor: Tensor) -> None:
        if tensor.is_sparse:
            raise Unrepeatable("uses a sparse tensor")
        if id(tensor) not in self.places:
            self.state.meet(tensor)

    def _tensors_found(self) -> dict[int, Tensor]:
        found = {}
        for key, met in self.state.met.items():
            tensor = met.reference()
            if tensor is None:
                raise Unrepeatable(
                    "drops a tensor that it read, so the next call would read another: "
                    "pass it as an argument, or update it in place"
                )
            found[key] = tensor
        return found

    def _slots_that_may_vary(self, slots: list[Slot], found: dict[int, Tensor]) -> set[int]:
        """The ids of the tensors that were the step's only way to their memory, through one slot."""
        ways = collections.Counter(met.memory for met in self.state.met.values())
        read = collections.Counter(id(slot.before) for slot in slots if slot.is_read)
        holders = {id(slot.holder) for slot in slots}
        return {
            id(tensor)
            for key, tensor in found.items()
            if read[id(tensor)] == ways[self.state.met[key].memory] == 1
            and id(tensor) not in holders
        }

    def _hold(self, tensor: Tensor, met: Met) -> None:
        self.places[id(tensor)] = len(self.values)
        self.values.append(tensor)
        self.assumed.tensors.append((met.reference, met.expectation))

    def _fix(self, objects: list[Any]) -> None:
        for each in objects:
            if self.places.setdefault(id(each), len(self.values)) == len(self.values):
                self.values.append(each)
                self.assumed.fixed.append(each)

    def _assume_slot(self, slot: Slot, may_vary: bool) -> None:
        expected = slot.before
        if may_vary:
            expected = self.state.met[serial_of(slot.before)].expectation
            region = self.recorder.region_of(slot.before)
            buffer = region.buffer
            buffer.role, buffer.storage = Role.INPUT, None
            buffer.origin = region.offset * region.dtype.itemsize
            self.inputs[buffer] = self.places[id(slot.before)] = len(self.values)
        self.assumed.slots.append((self.places[id(slot.holder)], slot.name, expected))
        self.values.append(slot.before)

    def _note_changes(self, tensor: Tensor, met: Met) -> None:
        place, before = self.places[id(tensor)], met.expectation.type
        now = dataclasses.replace(TensorType.of(tensor), requires_grad=before.requires_grad)
        if now != before or not met.expectation.is_in_place(tensor):
            raise Unrepeatable("gives other memory or another shape to a tensor that outlasts it")
        if _memory.version_of(tensor) != met.version:
            self.effects.writes.append((place, "a compiled step"))
            # A write that was recorded gave a history to the tensor, or to the one that it views.
            if not (tensor if tensor._base is None else tensor._base).is_leaf:
                self._check_history(tensor)
        is_detached = tensor.is_leaf and not met.expectation.is_leaf
        if is_detached:
            self.effects.detached.append(place)
        if is_detached or (tensor.is_leaf and tensor.requires_grad != before.requires_grad):
            flag = self.places[id(tensor.requires_grad)]
            self.effects.assignments.append((place, "requires_grad", flag))

    def _note_assignment(self, slot: Slot, after: Any) -> None:
        if slot.is_assigned:
            holder = self.places[id(slot.holder)]
            self.effects.assignments.append((holder, slot.name, self._place_of(after)))
            if slot.name == "grad" and not slot.is_read:
                self.effects.cleared.append(holder)

    def _place_of(self, value: Any) -> int:
        if id(value) not in self.places:
            if type(value) is not Tensor:
                raise Unrepeatable(f"hands out a new {type(value).__name__}")
            self._check_history(value)
            region = self.recorder.region_of(value)
            if region.buffer in self.recorder.adopted:
                raise Unrepeatable("hands out memory that NumPy or another thread filled")
            if region.buffer.role is Role.TEMPORARY:
                region.buffer.role = Role.RESULT
            self.places[id(value)] = len(self.values) + len(self.made)
            self.made.append(region)
        return self.places[id(value)]

    def _check_history(self, tensor: Tensor) -> None:
        if _memory.has_live_history(tensor, self.capture.latest_node):
            raise Unrepeatable(
                "hands out a tensor whose backward pass is still to come: "
                "call backward() inside the step, detach() the tensor, or use no_grad()"
            )

    def _assume_memory(self, tape: Tape) -> None:
        written = tape.count_writes()
        if not self.recorder.adopted.isdisjoint(written):
            raise Unrepeatable("writes to memory that NumPy or another thread filled")
        regions = [*self.made, *(region for step in tape.steps for region in step.regions)]
        for region in {region for region in regions if region.buffer.role is Role.INPUT}:
            if not _lies_within(region, self.values[self.inputs[region.buffer]]):
                raise Unrepeatable("reaches beyond a tensor that it was given, into its storage")
        used = dict.fromkeys([region.buffer for region in regions])
        self.assumed.held = [
            (b.storage, b in written) for b in used if b.role is Role.HELD and b.storage
        ]
        self.assumed.inputs = [(i, b in written) for b, i in self.inputs.items() if b in used]


def _value_in(slot: Slot) -> Any:
    if slot.name == "grad":
        return _memory.stored_gradient(slot.holder)
    return getattr(slot.holder, slot.name, MISSING)


def _extent(sizes: tuple[int, ...], strides: tuple[int, ...]) -> int:
    reaches = ((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    return 0 if 0 in sizes else 1 + sum(reaches)


def _lies_within(region: Region, tensor: Tensor) -> bool:
    buffer: Buffer = region.buffer
    start = region.offset * region.dtype.itemsize - buffer.origin
    length = _extent(region.sizes, region.strides) * region.dtype.itemsize
    available = _extent(tensor.shape, tensor.stride()) * tensor.dtype.itemsize
    return length == 0 or (start >= 0 and start + length <= available)


def assumptions_of_refusal(capture: Capture) -> Assumptions:
    """When a call would be refused again: loosely, since running eagerly is never wrong."""
    tensors = [(met.reference, met.expectation) for met in capture.state.met.values()]
    return Assumptions(
        arguments=capture.assumed.arguments,
        tensors=[(reference, was) for reference, was in tensors if was.has_hooks],
        entries=[entry for entry in capture.assumed.entries if still_maps(*entry)],
        contents=[entry for entry in capture.assumed.contents if still_has(*entry)],
    )
