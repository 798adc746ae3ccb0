"""Reading a graph. Brackets and keywords give the structure, so indentation carries no meaning."""

import re
from typing import NamedTuple

from ctensor.jit._limits import (
    BLOCKS_TOO_DEEP,
    MAX_BLOCK_DEPTH,
    MAX_CHARACTERS,
    MAX_NODES,
    TOO_MANY_NODES,
)
from ctensor.jit._text.attribute_reader import read_attribute
from ctensor.jit._text.scanner import Scanner
from ctensor.jit._text.spelling import KIND, VALUE_NAME, WORD
from ctensor.jit._text.type_reader import read_type
from ctensor.jit.ir import Block, Graph, IRError, Node, Value
from ctensor.jit.types import TENSOR, Type

# PyTorch puts a submodule's key into names as it is, with any spaces and brackets.
_PLAIN_VALUE = re.compile(
    r"%(NAME)((?: NAME|\(NAME\)(?:NAME)?){0,20})".replace("NAME", VALUE_NAME.pattern)
)
# A whole type with no other inside it, whose end is plain without reading it.
_FLAT_TYPE = re.compile(r'\w++(?:\([^()\n"#]*+\))?[\[\]?]*+(?= =|,|\))')
_BLOCK = re.compile(r"block[0-9]*+\s*+\(")
_SCOPE = re.compile(r",\s*+scope:.*")
# A traced autograd function: ^Name[attributes](Python arguments)(inputs)
_PYTHON_CALL = re.compile(r"\^([\w.<>]+)")
_PYTHON_ARGUMENTS = re.compile(r"\([^%]{0,10000}?\)(?=\([%)])")
_EXCERPT_WIDTH = 100


class _Definition(NamedTuple):
    name: str
    type: Type
    offset: int


def parse_ir(text: str) -> Graph:
    """The graph that `text` describes, checked. A mistake raises `IRError`."""
    if not isinstance(text, str):
        raise TypeError(f"parse_ir() takes the text of a graph, not {type(text).__name__}")
    if len(text) > MAX_CHARACTERS:
        raise IRError(f"the text is longer than the limit of {MAX_CHARACTERS:,} characters", 1, 1)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        graph = _Parser(text).read_graph()
        graph.check()
    except IRError as error:
        assert error.line and error.column
        excerpt = _excerpt(text.split("\n", error.line)[error.line - 1], error.column - 1)
        raise IRError(error.cause, error.line, error.column, excerpt) from None
    return graph


def _excerpt(line: str, index: int) -> str:
    """The part of a line around `index`, above a mark that points there."""
    start = max(0, index - _EXCERPT_WIDTH * 2 // 3)
    shown = "".join(c if c.isprintable() else " " for c in line[start : start + _EXCERPT_WIDTH])
    return f"  {shown.rstrip()}\n  {' ' * (index - start)}^"


class _Parser:
    def __init__(self, text: str) -> None:
        self.scanner = Scanner(text)
        self.values: dict[str, Value] = {}
        self.types_by_text: dict[str, Type] = {}
        self.node_count = 0

    def read_graph(self) -> Graph:
        scanner, graph = self.scanner, Graph()
        scanner.expect("graph")
        scanner.expect("(")
        self.read_block(graph, "return", depth=0)
        if scanner.sees("with "):
            raise scanner.error("subgraphs ('with ... = graph') are not supported")
        if scanner.offset < len(scanner.text):
            raise scanner.expected("nothing after the graph's return")
        return graph

    def read_block(self, block: Block, last_word: str, depth: int) -> None:
        scanner = self.scanner
        for definition in scanner.items(self.read_definition, ")"):
            self.define(definition, block.add_input(definition.type, definition.name))
        scanner.expect(":")
        while scanner.sees("%") or scanner.sees("="):
            node = self.read_node(block)
            while header := scanner.match(_BLOCK):
                if depth == MAX_BLOCK_DEPTH:
                    raise scanner.error(BLOCKS_TOO_DEEP, header.start())
                self.read_block(node.add_block(), "->", depth + 1)
        block.outputs_position = scanner.position(scanner.offset)
        if not scanner.accept(last_word):
            raise scanner.expected(f"a node or {last_word!r}")
        scanner.expect("(")
        block.outputs = scanner.items(self.read_use, ")")

    def read_node(self, block: Block) -> Node:
        scanner = self.scanner
        self.node_count += 1
        if self.node_count > MAX_NODES:
            raise scanner.error(TOO_MANY_NODES)
        outputs = scanner.items(self.read_definition, "=")
        position = scanner.position(scanner.offset)
        kind, attributes = self.read_operation(outputs)
        scanner.expect("(")
        node = block.append(kind, scanner.items(self.read_use, ")"), (), attributes)
        node.position = position
        for definition in outputs:
            self.define(definition, node.add_output(definition.type, definition.name))
        scanner.match(_SCOPE)
        return node

    def read_operation(self, outputs: list[_Definition]) -> tuple[str, dict[str, object]]:
        scanner = self.scanner
        if call := scanner.match(_PYTHON_CALL):
            attributes = self.read_attributes(None)
            if not scanner.match(_PYTHON_ARGUMENTS):
                raise scanner.expected("the arguments of a Python call")
            return "prim::PythonOp", {"name": call[1], **attributes}
        kind = scanner.name(KIND, "an operation such as aten::add")
        is_constant = kind == "prim::Constant" and len(outputs) == 1
        return kind, self.read_attributes(outputs[0].type if is_constant else None)

    def read_attributes(self, value_type: Type | None) -> dict[str, object]:
        scanner = self.scanner
        attributes: dict[str, object] = {}

        def read_one() -> None:
            start = scanner.offset
            name = scanner.name(WORD, "the name of an attribute")
            if name in attributes:
                raise scanner.error(f"the attribute {name!r} is given twice", start)
            scanner.expect("=")
            attributes[name] = read_attribute(scanner, value_type if name == "value" else None)

        if scanner.accept("["):
            scanner.items(read_one, "]")
        return attributes

    def read_name(self) -> str:
        scanner = self.scanner
        if plain := scanner.match(_PLAIN_VALUE):
            name = plain[1] + plain[2]
            if not plain[2] or name in self.values or scanner.sees(":"):
                return name
            scanner.move_to(plain.end(1))
            return plain[1]
        if not scanner.sees('%"') or scanner.sees('%""'):
            raise scanner.expected("a value such as %x")
        scanner.expect("%")
        return scanner.string()

    def read_definition(self) -> _Definition:
        start = self.scanner.offset
        name = self.read_name()
        return _Definition(name, self.read_type() if self.scanner.accept(":") else TENSOR, start)

    def read_type(self) -> Type:
        """Most of a graph's text is a few types, repeated, so each is read only once."""
        scanner = self.scanner
        flat = _FLAT_TYPE.match(scanner.text, scanner.offset)
        if not flat:
            return read_type(scanner)
        if flat[0] in self.types_by_text:
            scanner.move_to(flat.end())
        else:
            self.types_by_text[flat[0]] = read_type(scanner)
        return self.types_by_text[flat[0]]

    def define(self, definition: _Definition, value: Value) -> None:
        if definition.name in self.values:
            raise self.scanner.error(f"%{definition.name} is defined twice", definition.offset)
        self.values[definition.name] = value

    def read_use(self) -> Value:
        start = self.scanner.offset
        name = self.read_name()
        if name not in self.values:
            raise self.scanner.error(f"%{name} is not defined before this use", start)
        return self.values[name]
