"""From a graph of nested blocks to a flat list of instructions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ctensor.devices import as_device
from ctensor.jit._instructions import Instruction, Opcode, Program
from ctensor.jit._lifetimes import mark_frees
from ctensor.jit._operators import bind
from ctensor.jit._operators.binding import Converted
from ctensor.jit._operators.containers import make_dict
from ctensor.jit.ir import Block, Graph, Node, Opaque, Value
from ctensor.jit.types import BOOL, DEVICE, FLOAT, ListType, NamedType, TensorType

_STRUCTURAL = {
    "prim::ListConstruct": Opcode.LIST,
    "prim::ListUnpack": Opcode.UNPACK,
    "prim::TupleConstruct": Opcode.TUPLE,
    "prim::TupleUnpack": Opcode.UNPACK,
}
# A graph that was built by hand may give these constants as ints or strings.
_CONSTANT_CLASSES: dict[object, Callable[[Any], Any]] = {
    BOOL: bool,
    FLOAT: float,
    DEVICE: as_device,
}


def lower(graph: Graph) -> Program:
    if not isinstance(graph, Graph):
        raise TypeError(f"expected a Graph, not {type(graph).__name__}: parse_ir() reads a text")
    graph.check()
    lowering = _Lowering(graph)
    lowering.emit(Opcode.RETURN, lowering.lower_block(graph), [], None)
    mark_frees(lowering.program)
    return lowering.program


class _Lowering:
    def __init__(self, graph: Graph) -> None:
        self.program = Program([(value.name, value.type) for value in graph.inputs])
        self.registers: dict[Value, int] = {}
        self.define(graph.inputs)

    def new_register(self, name: str = "") -> int:
        names = self.program.names
        names.append(name or f"<{len(names)}>")
        return len(names) - 1

    def define(self, values: Sequence[Value]) -> list[int]:
        self.registers.update({value: self.new_register(value.name) for value in values})
        return self.read(values)

    def read(self, values: Sequence[Value]) -> list[int]:
        return [self.registers[value] for value in values]

    def constant(self, value: Any) -> int:
        register = self.new_register()
        self.program.constants[register] = value
        return register

    def emit(
        self,
        opcode: Opcode,
        operands: list[int],
        results: list[int],
        node: Node | None,
        **more: Any,
    ) -> Instruction:
        self.program.instructions.append(Instruction(opcode, operands, results, node, **more))
        return self.program.instructions[-1]

    def computed(self, opcode: Opcode, operands: list[int], node: Node, **more: Any) -> int:
        result = self.new_register()
        self.emit(opcode, operands, [result], node, **more)
        return result

    def move(self, operands: list[int], results: list[int], node: Node) -> None:
        if operands:
            self.emit(Opcode.MOVE, operands, results, node)

    @property
    def here(self) -> int:
        return len(self.program.instructions)

    def lower_block(self, block: Block) -> list[int]:
        for node in block.nodes:
            if node.kind == "prim::If":
                self.lower_if(node)
            elif node.kind == "prim::Loop":
                self.lower_loop(node)
            elif node.kind == "prim::Constant":
                self.lower_constant(node)
            elif node.kind == "prim::TypeCheck":
                self.lower_type_check(node)
            elif node.kind in _STRUCTURAL:
                operands = self.read(node.inputs)
                self.emit(_STRUCTURAL[node.kind], operands, self.define(node.outputs), node)
            else:
                self.lower_call(node)
        return self.read(block.outputs)

    def lower_if(self, node: Node) -> None:
        results = self.define(node.outputs)
        branch = self.emit(Opcode.JUMP_UNLESS, self.read(node.inputs), [], node)
        self.move(self.lower_block(node.blocks[0]), results, node)
        skip = self.emit(Opcode.JUMP, [], [], node)
        branch.target = self.here
        self.move(self.lower_block(node.blocks[1]), results, node)
        skip.target = self.here

    def lower_loop(self, node: Node) -> None:
        limit, *first = self.read(node.inputs)
        index, *carried = self.define(node.blocks[0].inputs)
        trips, go_on = self.new_register(), self.new_register()
        self.move([self.constant(0), *first], [trips, go_on, *carried], node)
        start = self.here
        test = self.emit(Opcode.NEXT_TRIP, [trips, limit, go_on], [index, trips], node)
        self.move(self.lower_block(node.blocks[0]), [go_on, *carried], node)
        self.emit(Opcode.JUMP, [], [], node, target=start)
        test.target = self.here
        self.move(carried, self.define(node.outputs), node)

    def lower_constant(self, node: Node) -> None:
        (output,) = node.outputs
        value: Any = node.attributes.get("value")
        if isinstance(value, Opaque):
            raise node.error(
                f"the text gives %{output.name} only as {value}: make it an input of the graph, "
                "or set this node's attributes['value']"
            )
        if value is None and isinstance(output.type, TensorType | ListType):
            raise node.error(f"a prim::Constant of type {output.type} needs a value")
        if isinstance(output.type, ListType):
            value = list(value)
        elif isinstance(output.type, NamedType) and output.type in _CONSTANT_CLASSES:
            value = _CONSTANT_CLASSES[output.type](value)
        self.registers[output] = self.literal(value, node)

    def literal(self, value: Any, node: Node) -> int:
        """A list or a dict can be changed, so each run builds its own."""
        if isinstance(value, dict):
            parts = [self.literal(part, node) for entry in value.items() for part in entry]
            return self.computed(Opcode.CALL, parts, node, function=make_dict)
        if isinstance(value, list | tuple):
            opcode = Opcode.LIST if isinstance(value, list) else Opcode.TUPLE
            return self.computed(opcode, [self.literal(part, node) for part in value], node)
        return self.constant(value)

    def lower_type_check(self, node: Node) -> None:
        types = node.attributes.get("types", [value.type for value in node.outputs[:-1]])
        is_listed = isinstance(types, list | tuple) and len(types) == len(node.inputs)
        if not is_listed or not all(isinstance(type, TensorType) for type in types):
            raise node.error("prim::TypeCheck needs `types` to list a tensor type for each input")
        operands = self.read(node.inputs)
        self.emit(Opcode.TYPE_CHECK, operands, self.define(node.outputs), node, types=types)

    def operand(self, argument: Any, node: Node) -> int:
        if isinstance(argument, Converted):
            operands = self.read([argument.value])
            return self.computed(Opcode.CALL, operands, node, function=argument.function)
        return self.registers[argument] if isinstance(argument, Value) else self.constant(argument)

    def lower_call(self, node: Node) -> None:
        function, arguments, keywords = bind(node)
        if node.blocks:
            raise node.error(f"{node.kind} has no blocks")
        operands = [self.operand(argument, node) for argument in arguments]
        results = self.define(node.outputs)
        call = self.emit(Opcode.CALL, operands, results, node, function=function, keywords=keywords)
        if len(results) > 1 or node.kind == "prim::ConstantChunk":
            call.results = [self.new_register()]
            self.emit(Opcode.UNPACK, [*call.results], results, node)
        elif results and isinstance(node.outputs[0].type, ListType):
            # Ops give tuples, where a graph has lists that it may go on to change.
            call.results = [self.new_register()]
            self.emit(Opcode.AS_LIST, [*call.results], results, node)
