"""Which value of the graph each tensor, and each other argument, is."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy

from ctensor import dtypes
from ctensor._construct import from_data, serial_of
from ctensor._core import Tensor
from ctensor._generator import Generator
from ctensor._interop import is_borrowed
from ctensor._size import Size
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.jit._tracing.builder import Builder, type_of
from ctensor.jit._tracing.mode import refuse, untraced
from ctensor.jit._tracing.numbers import TracedNumber, plain
from ctensor.jit.ir import Value
from ctensor.layouts import Layout, MemoryFormat
from ctensor.ops.legacy import TypedTensor


class Values:
    def __init__(self, members: Mapping[str, Tensor]) -> None:
        self.builder = Builder()
        # What the graph takes after the function's own inputs: see `Trace`.
        self.held: list[str | Tensor] = []
        self._member_names = {serial_of(tensor): name for name, tensor in members.items()}
        self._first_serial = serial_of(Tensor())
        self._values: dict[int, Value] = {}  # by serial, so that no tensor is kept alive
        self._devices: dict[int, tuple[Device, Value]] = {}

    @untraced()
    def add_constant(self, tensor: Tensor) -> Value:
        """An input of the graph that the caller does not give."""
        name = self._member_names.get(serial_of(tensor))
        self.held.append(name or tensor)
        value = self.builder.graph.add_input(type_of(tensor), name or "constant")
        self._values[serial_of(tensor)] = value
        return value

    @untraced()
    def value_of(self, item: Any) -> Value:
        return self._value_of(item)

    def _value_of(self, item: Any) -> Value:
        builder = self.builder
        if type(item) is TracedNumber and item.tracer is self:
            return item.value
        match item := plain(item):
            case Tensor():
                return self._values.get(serial_of(item)) or self._meet(item)
            case numpy.generic():
                return self._value_of(item.item())
            case numpy.ndarray():
                return self.add_constant(from_data(item))
            case None | bool():
                return builder.constant(item)
            case int() | float() | str():
                # A subclass, such as an enum, counts as the plain value.
                base: Any = next(x for x in (int, float, str) if isinstance(item, x))
                return builder.constant(base.__getnewargs__(item)[0])
            case Size():
                sizes = self._value_of(tuple(item))
                return builder.pure("trace::shape", [sizes], sizes.type)
            case tuple() | list() | range():
                items = [self._value_of(part) for part in item]
                return builder.sequence(items, not isinstance(item, tuple))
            case Device():
                known = self._devices.get(id(item))
                return builder.constant(str(item)) if known is None else known[1]
            case DType() | Layout() | MemoryFormat():
                return builder.pure("trace::setting", [builder.constant(item.name)], type_of(item))
            case TypedTensor():
                return builder.constant(item.type_name)
            case type() if item in (bool, int, float):
                return self._value_of(dtypes.checked(item))
            case slice():
                bounds = [self._value_of(x) for x in (item.start, item.stop, item.step)]
                return builder.pure("trace::slice", bounds, type_of(item))
            case Generator():
                refuse("draws from a Generator of its own: leave out generator=")
        if item is Ellipsis:
            return builder.pure("trace::ellipsis", [], type_of(item))
        refuse(f"passes on or returns a {type(item).__name__}, which a graph cannot hold")

    def _meet(self, tensor: Tensor) -> Value:
        """A tensor that no node has made."""
        require_strided(tensor)
        if serial_of(tensor) < self._first_serial:
            return self.add_constant(tensor)
        if not is_borrowed(tensor):
            refuse("uses a tensor that it made without ops, as in another thread or from a file")
        # It comes from an array. Each call starts from a copy, which it is free to change.
        inputs = [self.add_constant(tensor.detach().clone())]
        node = self.builder.graph.append("aten::clone", inputs, [type_of(tensor)])
        self._values[serial_of(tensor)] = node.outputs[0]
        return node.outputs[0]


def require_strided(item: object) -> None:
    if isinstance(item, Tensor) and item.is_sparse:
        refuse("uses a sparse tensor")
