"""Adding nodes to the graph of a trace, and the types of Python's values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ctensor._core import Tensor
from ctensor.jit.ir import Graph, Node, Value
from ctensor.jit.types import (
    INT,
    TENSOR,
    ListType,
    NamedType,
    OptionalType,
    TensorType,
    TupleType,
    Type,
)


def type_of(value: Any) -> Type:
    if isinstance(value, Tensor):
        return TensorType.of(value)
    if isinstance(value, (tuple, list)):
        items = list(map(type_of, value))
        return TupleType(tuple(items)) if isinstance(value, tuple) else list_of(items)
    return NamedType(type(value).__name__)


def list_of(items: Sequence[Type]) -> ListType:
    kinds = {TENSOR if isinstance(item, TensorType) else item for item in items} or {INT}
    if TENSOR in kinds and kinds <= {TENSOR, type_of(None)}:
        return ListType(TENSOR if len(kinds) == 1 else OptionalType(TENSOR))
    if kinds == {type_of(None)}:
        return ListType(OptionalType(TENSOR))
    if len(kinds) > 1:
        is_numbers = kinds <= set(map(type_of, (True, 1, 1.0)))
        return ListType(NamedType("Scalar" if is_numbers else "Any"))
    return ListType(kinds.pop())


class Builder:
    def __init__(self) -> None:
        self.graph = Graph()
        self._pure: dict[object, Node] = {}

    def pure(
        self, kind: str, inputs: Sequence[Value], type: Type, attributes: Mapping[str, Any] = {}
    ) -> Value:
        """A node that has no effect, and so is needed once at most."""
        # The text tells 1 from 1.0, and 0.0 from -0.0.
        key = kind, *inputs, type, repr(attributes)
        if key not in self._pure:
            self._pure[key] = self.graph.append(kind, inputs, [type], attributes)
        return self._pure[key].outputs[0]

    def constant(self, value: bool | float | str | None) -> Value:
        stated = int(value) if isinstance(value, bool) else value
        return self.pure(
            "prim::Constant", (), type_of(value), {} if value is None else {"value": stated}
        )

    def sequence(self, items: Sequence[Value], is_list: bool) -> Value:
        types = [item.type for item in items]
        if is_list:
            return self.pure("prim::ListConstruct", items, list_of(types))
        return self.pure("prim::TupleConstruct", items, TupleType(tuple(types)))

    def inline(self, other: Graph, inputs: Sequence[Value]) -> list[Value]:
        """Copy a graph that has no blocks, and return its outputs."""
        copies = dict(zip(other.inputs, inputs, strict=True))
        for node in other.nodes:
            types = [value.type for value in node.outputs]
            copy = self.graph.append(
                node.kind, map(copies.__getitem__, node.inputs), types, node.attributes
            )
            copies.update(zip(node.outputs, copy.outputs, strict=True))
        return [copies[value] for value in other.outputs]

    def finish(self, outputs: Sequence[Value]) -> None:
        """Drop the pure nodes that nothing uses, as most sizes of a shape are."""
        self.graph.outputs += outputs
        pure, used, kept = set(self._pure.values()), set(outputs), []
        for node in reversed(self.graph.nodes):
            if node not in pure or node.outputs[0] in used:
                used.update(node.inputs)
                kept.append(node)
        self.graph.nodes[:] = reversed(kept)
