"""A backward graph as plain data. The text tree and every picture are made from this."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from ctensor._core import Tensor
from ctensor._history import AccumulateGrad, gradient_edge
from ctensor._node import Node
from ctensor._saved import FREED, Packed
from ctensor.autograd._engine import GraphRoot
from ctensor.dtypes import DType
from ctensor.explain._modules import assign_modules
from ctensor.explain._names import Namer, Names
from ctensor.explain._nodes import edge_names, name_of, overwritten_in, saved_by
from ctensor.explain._svg import printable

Roots: TypeAlias = Tensor | Iterable[Tensor] | GraphRoot


class Value(NamedTuple):
    """A tensor, without its elements. `name` is the user's name for it."""

    shape: tuple[int, ...]
    dtype: str
    name: str | None = None

    def __str__(self) -> str:
        return f"{self.name + ': ' if self.name else ''}{self.dtype}{list(self.shape)}"


class Saved(NamedTuple):
    """A tensor that a node keeps for its rules. It has a `value` only while it is "held"."""

    name: str
    state: Literal["held", "overwritten", "packed", "freed"]
    value: Value | None = None

    def __str__(self) -> str:
        if self.value is None:
            return f"saved {self.name} ({self.state})"
        return f"saved {self.name} = {self.value.name or self.value}"


class Edge(NamedTuple):
    """The gradient of `parameter` goes to output number `output` of the vertex numbered `target`."""

    parameter: str
    target: int
    output: int = 0
    place: int = 0  # in the node's `next_functions`, and so in a Step's `outgoing` and `rules`


@dataclasses.dataclass(frozen=True)
class Vertex:
    """One node or, in a folded graph, the nodes of a "module" or the "rest" that are left out."""

    number: int
    name: str
    kind: Literal["op", "leaf", "module", "rest"]
    edges: tuple[Edge, ...] = ()  # only those that lead somewhere
    outputs: tuple[Value | None, ...] = ()  # None for an output that is not a tensor
    saved: tuple[Saved, ...] = ()
    line: tuple[str, int] | None = None  # of the user's program, if it was recorded
    module: str = ""  # the dotted path of the module around it
    members: tuple[int, ...] = ()  # the numbers of the nodes that are folded into it

    def label(self) -> list[str]:
        """Its name, and then a line for each detail."""
        if self.members:
            return [self.name, f"{len(self.members)} nodes"]
        outputs = [str(output) for output in self.outputs if output is not None]
        if len(outputs) > 4:
            outputs[3:] = [f"and {len(outputs) - 3} more outputs"]
        place = [f"{os.path.basename(self.line[0])}:{self.line[1]}"] if self.line else []
        return [self.name, *outputs, *map(str, self.saved), *place]

    def numbered_label(self) -> list[str]:
        name, *details = map(printable, self.label())
        return [f"#{self.number} {name}", *details]


@dataclasses.dataclass(frozen=True)
class Description:
    """Numbers count nodes depth first from the roots, so a program always gives the same ones."""

    vertices: dict[int, Vertex]
    roots: tuple[int, ...]

    def edge_label(self, edge: Edge) -> str:
        has_several = len(self.vertices[edge.target].outputs) > 1
        return f"{edge.parameter} → {edge.output}".lstrip() if has_several else edge.parameter


def number_nodes(tensors: Roots) -> dict[Node, int]:
    """Every node behind `tensors`, with the number that `describe` gives it."""
    numbers: dict[Node, int] = {}
    pending = _root_nodes(tensors)[::-1]
    while pending:
        node = pending.pop()
        if node not in numbers:
            numbers[node] = len(numbers)
            pending += [target for target, _ in reversed(node.next_functions) if target is not None]
    return numbers


def describe(tensors: Roots, names: Names = None) -> Description:
    """It holds no tensor and no node, so it keeps nothing alive."""
    tensors = list(tensors) if isinstance(tensors, Iterator) else tensors
    numbers = number_nodes(tensors)
    namer = Namer(names, numbers)
    vertices = [_vertex(node, numbers, namer) for node in numbers]
    modules = assign_modules(
        [[edge.target for edge in vertex.edges] for vertex in vertices],
        [node.metadata.get("module") for node in numbers],
        {v.number: _leaf_name(v) for v in vertices if v.kind == "leaf"},
    )
    return Description(
        {v.number: dataclasses.replace(v, module=modules[v.number]) for v in vertices},
        tuple(dict.fromkeys(numbers[node] for node in _root_nodes(tensors))),
    )


def _root_nodes(tensors: Roots) -> list[Node]:
    if isinstance(tensors, GraphRoot):
        return [node for node, _ in tensors.next_functions if node is not None]
    is_several = isinstance(tensors, Iterable) and not isinstance(tensors, Tensor)
    nodes = []
    for tensor in tensors if is_several else [tensors]:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"a graph starts from tensors, not from a {type(tensor).__name__}")
        node, _ = gradient_edge(tensor)
        if node is None:
            raise RuntimeError(
                "this tensor has no backward graph, since nothing that it was made from required "
                "grad while grad mode was on. explain.why(tensor) says more."
            )
        nodes.append(node)
    if not nodes:
        raise ValueError("a graph needs at least one tensor to start from")
    return nodes


def _vertex(node: Node, numbers: dict[Node, int], namer: Namer) -> Vertex:
    links = enumerate(zip(edge_names(node), node.next_functions, strict=True))
    line = node.metadata.get("line")
    is_leaf = isinstance(node, AccumulateGrad)
    return Vertex(
        numbers[node],
        name_of(node),
        "leaf" if is_leaf else "op",
        edges=tuple(
            Edge(parameter, numbers[target], output, place)
            for place, (parameter, (target, output)) in links
            if target is not None
        ),
        outputs=tuple(
            like and value_of(like.shape, like.dtype, namer.of_output(node, output))
            for output, like in enumerate(node.input_metadata)
        ),
        saved=tuple(_saved_tensors(saved_by(node), overwritten_in(node), namer)),
        line=line if isinstance(line, tuple) and not is_leaf else None,
    )


def _leaf_name(leaf: Vertex) -> str:
    return next((output.name for output in leaf.outputs if output and output.name), "")


def value_of(shape: Sequence[int], dtype: DType, name: str | None = None) -> Value:
    return Value(tuple(shape), dtype.name, name)


def _saved_tensors(saved: dict[str, Any], written: list[Tensor], namer: Namer) -> Iterator[Saved]:
    for name, value in saved.items():
        if value is FREED or isinstance(value, Packed):
            yield Saved(name, "freed" if value is FREED else "packed")
        elif any(value is tensor for tensor in written):
            yield Saved(name, "overwritten")
        elif isinstance(value, Tensor):
            yield Saved(name, "held", value_of(value.shape, value.dtype, namer.of_tensor(value)))
        elif isinstance(value, tuple):
            items = {f"{name}[{i}]": x for i, x in enumerate(value) if isinstance(x, Tensor)}
            yield from _saved_tensors(items, written, namer)
