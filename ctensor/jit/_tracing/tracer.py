"""Recording a call as a node, and what the graph must check for that node to be right."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ctensor import _trees
from ctensor._construct import serial_of
from ctensor._core import Tensor
from ctensor._dispatch import Op, interceptors
from ctensor._mode import Mode, is_on
from ctensor._size import Size
from ctensor._source_lines import Line, users_line
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.jit._operators import kind_of
from ctensor.jit._operators.enumerations import DTYPES, MEMORY_FORMATS
from ctensor.jit._tracing.builder import type_of
from ctensor.jit._tracing.mode import refuse, state, untraced, warn
from ctensor.jit._tracing.numbers import TracedNumber, plain, traced_shape
from ctensor.jit._tracing.values import Values, require_strided
from ctensor.jit.ir import Graph, Value
from ctensor.jit.types import INT
from ctensor.layouts import MemoryFormat

Function = Callable[..., Any]
Keywords = Mapping[str, Any]

_UNTRACEABLE_MODES = {
    Mode.AUTOCAST: "runs under autocast: trace it without, and call the trace under autocast",
    Mode.ANOMALY: "runs in anomaly mode: trace it without, and call the trace in that mode",
}
_ASSUMED_OF = {
    "aten::dim": "a number of dims",
    "aten::len": "a length",
    "aten::numel": "a number of elements",
    "aten::size": "a size",
    "method::dtype": "a dtype",
    "prim::requires_grad": "requires_grad",
}


class Tracer(Values):
    def __init__(self, members: Mapping[str, Tensor]) -> None:
        super().__init__(members)
        self.training: set[bool] = set()
        self.grad_modes: dict[object, list[Value]] = {}  # what each guard is to switch back to
        self._assumed: set[tuple[Value, ...]] = set()
        self._lines_warned_of: set[Line] = set()

    @property
    def is_open(self) -> bool:
        return state.tracer is self

    def add_input(self, name: str, example: Any) -> Any:
        """The function gets another object, in case it also reaches the example by another way."""
        if not isinstance(example, Tensor):
            return example
        require_strided(example)
        value = self.builder.graph.add_input(type_of(example), name)
        return self._result(_twin(example), value)

    @untraced()
    def run(self, function: Function, args: Sequence[Any], kwargs: Keywords) -> Any:
        """Call `function` on plain numbers, and record nothing."""
        for mode, what_it_does in _UNTRACEABLE_MODES.items():
            if is_on(mode):
                refuse(what_it_does)
        args, kwargs = _trees.map_leaves(_with_plain_numbers, (args, kwargs))
        return function(*args, **kwargs)

    def call(
        self,
        kind: str,
        function: Function,
        args: Sequence[Any],
        kwargs: Keywords,
        writes: bool = False,
    ) -> Any:
        """Run a function and record it as one node. If it `writes`, it returns what it wrote to."""
        inputs = self.inputs_for(args, kwargs)
        return self.record(kind, inputs, kwargs, self.run(function, args, kwargs), writes)

    def inputs_for(self, args: Sequence[Any], kwargs: Keywords) -> list[Value]:
        return [self.value_of(item) for item in (*args, *kwargs.values())]

    @untraced()
    def record(
        self, kind: str, inputs: list[Value], kwargs: Keywords, result: Any, writes: bool = False
    ) -> Any:
        """Add the node that gave `result`, and return what the function is to see of that."""
        for leaf in _trees.leaves(result):
            require_strided(leaf)
        types = [] if result is None else [type_of(result)]
        attributes = {"keywords": list(kwargs)} if kwargs else {}
        node = self.builder.graph.append(kind, inputs, types, attributes)
        return None if result is None else self._result(result, node.outputs[0], writes)

    @untraced()
    def compute(self, kind: str, args: Sequence[Any], result: Any) -> Any:
        """`record`, for a question about a tensor or for arithmetic, which may turn out unused."""
        value = self.builder.pure(kind, self.inputs_for(args, {}), type_of(result))
        return self._result(result, value)

    def record_op(self, op: Op, args: tuple[Any, ...], in_place: bool) -> Any:
        inputs = self.inputs_for([_as_nodes_take_it(arg) for arg in args], {})
        result = self.run(op.call, (args, in_place), {})
        kind = kind_of(op, in_place)
        if type(result) not in (tuple, list):
            return self.record(kind, inputs, {}, result, in_place)
        # Their number can depend on a size, as that of `unbind`'s results does.
        return type(result)(self.record(kind, inputs, {}, list(result)))

    @untraced()
    def inline(self, graph: Graph, args: list[Tensor], run: Function) -> list[Any]:
        """Record a call of another trace as its nodes."""
        inputs = self.inputs_for(args, {})
        results = self.run(run, [args], {})
        return list(map(self._result, results, self.builder.inline(graph, inputs)))

    def _result(self, result: Any, value: Value, writes: bool = False) -> Any:
        if isinstance(result, Tensor):
            # As with `contiguous`, it may be an argument this time and a new tensor the next.
            if serial_of(result) in self._values and not writes:
                result = _twin(result)
            self._values[serial_of(result)] = value
        elif type(result) in (int, float):
            return TracedNumber(self, value, result)
        elif isinstance(result, (tuple, list)):
            return self._unpacked(result, value, writes)
        elif isinstance(result, Device):
            # By this object, a later `device=x.device` is known to follow x.
            result = copy.copy(result)
            self._devices[id(result)] = result, value
        elif result is not None:
            self._assume(value, "==", self._value_of(result))
        return result

    def _unpacked(self, results: Any, value: Value, writes: bool) -> Any:
        is_list = isinstance(results, list)
        if is_list:
            count = self.builder.pure("aten::len", [value], INT)
            self._assume(count, "==", self.builder.constant(len(results)))
        kind = "prim::ListUnpack" if is_list else "prim::TupleUnpack"
        node = self.builder.graph.append(kind, [value], list(map(type_of, results)))
        parts = [self._result(*pair, writes) for pair in zip(results, node.outputs, strict=True)]
        if isinstance(results, Size):
            return traced_shape(parts)
        return getattr(results, "_make", type(results))(parts)

    def assume(self, a: Any, relation: str, b: Any) -> None:
        """Have the graph refuse a call in which this does not hold."""
        self._assume(self.value_of(a), relation, self.value_of(b))

    def _assume(self, a: Value, relation: str, b: Value) -> None:
        inputs = a, self.builder.constant(relation), b
        if inputs not in self._assumed:
            self._assumed.add(inputs)
            what = _ASSUMED_OF.get(a.node.kind if a.node else "", "a value")
            attributes = {"what": what, "line": str(users_line())}
            self.builder.graph.append("trace::assume", inputs, [], attributes)

    def warn_of_reading(self) -> None:
        if (line := users_line()) not in self._lines_warned_of:
            self._lines_warned_of.add(line)
            warn(
                "this reads a tensor's value into Python, so the trace will go on using the value "
                "that it has now, and any branch that it decides. Use ops, such as where()"
            )


def _twin(tensor: Tensor) -> Tensor:
    """Another object for the same elements and history."""
    return tensor._alias() if tensor.requires_grad else tensor.detach()


def _with_plain_numbers(leaf: Any) -> Any:
    if isinstance(leaf, Size):
        return Size(map(plain, leaf))
    if isinstance(leaf, slice):
        return slice(plain(leaf.start), plain(leaf.stop), plain(leaf.step))
    return plain(leaf)


def _as_nodes_take_it(argument: Any) -> Any:
    if isinstance(argument, (DType, MemoryFormat)):
        return (DTYPES if isinstance(argument, DType) else MEMORY_FORMATS).numbers[argument]
    return list(argument) if isinstance(argument, tuple) else argument


def _intercept(op: Op, args: tuple[Any, ...], in_place: bool) -> Any:
    assert state.tracer is not None
    return state.tracer.record_op(op, args, in_place)


interceptors[Mode.TRACE] = _intercept
