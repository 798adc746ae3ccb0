"""A graph in static single assignment form: blocks of nodes, which use and define values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ctensor.jit.types import Type

__all__ = ["Block", "Graph", "IRError", "Node", "Opaque", "Value"]

Position = tuple[int, int]

# A cause may quote names and types, which can be as long as the text.
_LONGEST_CAUSE = 600


class IRError(RuntimeError):
    """A mistake in a graph. `line` and `column` count from 1, and are None without a text."""

    def __init__(
        self, cause: str, line: int | None = None, column: int | None = None, excerpt: str = ""
    ) -> None:
        if len(cause) > _LONGEST_CAUSE:
            cause = f"{cause[: _LONGEST_CAUSE // 3]} ... {cause[-_LONGEST_CAUSE // 3 :]}"
        super().__init__(cause, line, column, excerpt)
        self.cause, self.line, self.column, self.excerpt = cause, line, column, excerpt

    def __str__(self) -> str:
        place = "" if self.line is None else f"line {self.line}, column {self.column}: "
        return f"{place}{self.cause}\n{self.excerpt}".rstrip()


@dataclass(frozen=True, slots=True)
class Opaque:
    """An attribute that the text names but does not contain, such as PyTorch's `<Tensor>`."""

    name: str

    def __str__(self) -> str:
        return f"<{self.name}>"


class Value:
    """An output of `node`, or an input of a block if that is None. Its name lacks the `%`."""

    __slots__ = ("name", "node", "type")

    def __init__(self, name: str, type: Type, node: Node | None = None) -> None:
        self.name, self.type, self.node = name, type, node

    def __repr__(self) -> str:
        return f"%{self.name} : {self.type}"


class _Names:
    """Hands out the names of one graph's values, each once."""

    def __init__(self) -> None:
        self.taken: set[str] = set()
        self.next_suffix: dict[str, int] = {}

    def claim(self, wanted: str | None) -> str:
        name = wanted
        stem = f"{wanted}." if wanted else ""
        while not name or name in self.taken:
            suffix = self.next_suffix.get(stem, 1)
            self.next_suffix[stem] = suffix + 1
            name = f"{stem}{suffix}"
        self.taken.add(name)
        return name


class Node:
    """One operation, such as `aten::add`. `Block.append` makes it."""

    __slots__ = ("_names", "attributes", "blocks", "inputs", "kind", "outputs", "position")

    def __init__(
        self, kind: str, inputs: list[Value], attributes: dict[str, Any], names: _Names
    ) -> None:
        self.kind, self.inputs, self.attributes, self._names = kind, inputs, attributes, names
        self.outputs: list[Value] = []
        self.blocks: list[Block] = []
        self.position: Position | None = None

    def add_output(self, type: Type, name: str | None = None) -> Value:
        self.outputs.append(Value(self._names.claim(name), type, self))
        return self.outputs[-1]

    def add_block(self) -> Block:
        self.blocks.append(Block(self._names))
        return self.blocks[-1]

    def error(self, cause: str) -> IRError:
        """The error to raise for a mistake in this node."""
        if self.position is None:
            return IRError(cause, excerpt=f"    in {self!r}")
        return IRError(cause, *self.position)

    def __repr__(self) -> str:
        outputs, inputs = (
            ", ".join(f"%{value.name}" for value in values)
            for values in (self.outputs, self.inputs)
        )
        return f"{outputs} = {self.kind}({inputs})".lstrip()


class Block:
    """Nodes that run in order. They may use values that enclosing blocks have defined so far."""

    def __init__(self, names: _Names) -> None:
        self._names = names
        self.inputs: list[Value] = []
        self.nodes: list[Node] = []
        self.outputs: list[Value] = []
        self.outputs_position: Position | None = None

    def error(self, cause: str) -> IRError:
        """The error to raise for a mistake in this block's own inputs or outputs."""
        return IRError(cause, *self.outputs_position or (None, None))

    def add_input(self, type: Type, name: str | None = None) -> Value:
        self.inputs.append(Value(self._names.claim(name), type))
        return self.inputs[-1]

    def append(
        self,
        kind: str,
        inputs: Iterable[Value],
        output_types: Sequence[Type],
        attributes: Mapping[str, Any] | None = None,
        names: Sequence[str | None] | None = None,
    ) -> Node:
        """Add a node at the end. An output's name gains a suffix if the graph already has it."""
        if names is None:
            names = [None] * len(output_types)
        elif len(names) != len(output_types):
            raise ValueError(f"{kind} has {len(output_types)} outputs but {len(names)} names")
        node = Node(kind, list(inputs), dict(attributes or ()), self._names)
        for type, name in zip(output_types, names, strict=True):
            node.add_output(type, name)
        self.nodes.append(node)
        return node

    def walk(self) -> Iterator[Node]:
        """Every node in the order of the text, those of inner blocks included."""
        for node in self.nodes:
            yield node
            for block in node.blocks:
                yield from block.walk()


class Graph(Block):
    """The outermost block: a function from its inputs to its outputs."""

    def __init__(self) -> None:
        super().__init__(_Names())

    @property
    def value_map(self) -> dict[str, Value]:
        """The values that the graph has now, by name. Each use walks the graph."""
        values = list(self.inputs)
        for node in self.walk():
            values += node.outputs
            for block in node.blocks:
                values += block.inputs
        return {value.name: value for value in values}

    def check(self) -> None:
        """Raise `IRError` unless the graph is well formed."""
        from ctensor.jit._checker import check_graph

        check_graph(self)

    def __str__(self) -> str:
        from ctensor.jit._text.printer import graph_text

        return graph_text(self)
