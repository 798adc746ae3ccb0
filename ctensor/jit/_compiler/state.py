"""The tensors that were there before a step, and the attributes through which it reached them."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any, NamedTuple

from ctensor._construct import serial_of
from ctensor._core import Tensor
from ctensor.jit._compiler._guards import Expectation
from ctensor.jit._compiler._memory import locate, stored_gradient, version_of


class Met(NamedTuple):
    """A tensor as it was when the step first used it."""

    reference: weakref.ref[Tensor]
    expectation: Expectation
    memory: int
    version: int

    @classmethod
    def now(cls, tensor: Tensor) -> Met:
        return cls(weakref.ref(tensor), Expectation(tensor), locate(tensor)[0], version_of(tensor))


@dataclass
class Slot:
    """An attribute that the step may find changed, or leave changed: `.grad`, or one of a module."""

    holder: Any
    name: str
    before: Any
    is_read: bool
    is_assigned: bool


class State:
    """Tensors with a serial number up to `latest_tensor` were there before the step."""

    def __init__(self, latest_tensor: int) -> None:
        self.latest_tensor = latest_tensor
        self.met: dict[int, Met] = {}
        self.slots: dict[tuple[int, str], Slot] = {}

    def is_old(self, tensor: Tensor) -> bool:
        return serial_of(tensor) <= self.latest_tensor

    def meet(self, tensor: Tensor) -> None:
        serial = serial_of(tensor)
        if serial <= self.latest_tensor and serial not in self.met:
            self.met[serial] = Met.now(tensor)

    def use_gradient(self, tensor: Tensor, is_assigned: bool) -> Tensor | None:
        """Returns the gradient, if this is the first use of it and a read."""
        slot = self.slots.get((id(tensor), "grad"))
        if slot is not None:
            slot.is_assigned |= is_assigned
            return None
        before = None if is_assigned else stored_gradient(tensor)
        self.add_slot(Slot(tensor, "grad", before, not is_assigned, is_assigned))
        return before

    def add_slot(self, slot: Slot) -> None:
        self.slots[id(slot.holder), slot.name] = slot
