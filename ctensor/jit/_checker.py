"""Whether a graph is well formed. Kinds of node that have no rule here are accepted."""

from collections.abc import Callable, Sized

from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.jit._limits import BLOCKS_TOO_DEEP, MAX_BLOCK_DEPTH, MAX_NODES, TOO_MANY_NODES
from ctensor.jit.ir import Block, Graph, IRError, Node, Opaque, Value
from ctensor.jit.types import (
    BOOL,
    DEVICE,
    FLOAT,
    INT,
    NONE,
    SCALAR,
    STR,
    ListType,
    OptionalType,
    TensorType,
    TupleType,
    Type,
)


def check_graph(graph: Graph) -> None:
    _Walk().check_block(graph, depth=0)


class _Walk:
    def __init__(self) -> None:
        self.names: set[str] = set()
        self.visible: set[Value] = set()
        self.node_count = 0

    def check_block(self, block: Block, depth: int) -> None:
        self.define(block.inputs, block)
        for node in block.nodes:
            self.check_node(node, depth)
        self.use(block.outputs, block)
        if depth:
            self.visible.difference_update(block.inputs, *(node.outputs for node in block.nodes))

    def check_node(self, node: Node, depth: int) -> None:
        self.node_count += 1
        if self.node_count > MAX_NODES:
            raise node.error(TOO_MANY_NODES)
        if node.blocks and depth == MAX_BLOCK_DEPTH:
            raise node.error(BLOCKS_TOO_DEEP)
        self.use(node.inputs, node)
        for block in node.blocks:
            self.check_block(block, depth + 1)
        self.define(node.outputs, node)
        if node.kind in _RULES:
            _RULES[node.kind](node)

    def define(self, values: list[Value], place: Node | Block) -> None:
        for value in values:
            if value.name in self.names:
                raise place.error(f"%{value.name} is defined twice")
            self.names.add(value.name)
            self.visible.add(value)

    def use(self, values: list[Value], place: Node | Block) -> None:
        for value in values:
            if not isinstance(value, Value):
                raise IRError(f"inputs and outputs must be Values, not {type(value).__name__}")
            if value in self.visible:
                continue
            if value.name in self.names:
                raise place.error(f"%{value.name} is out of scope: it belongs to another block")
            raise place.error(f"%{value.name} is not defined before this use")


def _count(node: Node, what: str, items: Sized, wanted: int) -> None:
    if len(items) != wanted:
        plural = "" if wanted == 1 else "s"
        raise node.error(f"{node.kind} needs {wanted} {what.format(s=plural)}, not {len(items)}")


def _shape(node: Node, inputs: int | None, outputs: int | None, blocks: int = 0) -> None:
    """Check the numbers of a node's parts. None allows any number."""
    if inputs is not None:
        _count(node, "input{s}", node.inputs, inputs)
    if outputs is not None:
        _count(node, "output{s}", node.outputs, outputs)
    _count(node, "block{s}", node.blocks, blocks)


def _require(node: Node, value: Value, holds: bool, wanted: str) -> None:
    if not holds:
        raise node.error(f"{node.kind} needs %{value.name} to be {wanted}, not {value.type}")


def _check_if(node: Node) -> None:
    _shape(node, 1, None, blocks=2)
    _require(node, node.inputs[0], node.inputs[0].type == BOOL, "a bool")
    for number, block in enumerate(node.blocks):
        _count(node, f"input{{s}} to block{number}", block.inputs, 0)
        _count(node, f"output{{s}} from block{number}", block.outputs, len(node.outputs))


def _check_loop(node: Node) -> None:
    """The inputs are the most trips, the first condition, and then what the loop carries."""
    carried = len(node.outputs)
    _shape(node, 2 + carried, None, blocks=1)
    body = node.blocks[0]
    _count(node, "input{s} to its block", body.inputs, 1 + carried)
    _count(node, "output{s} from its block", body.outputs, 1 + carried)
    for counter in (node.inputs[0], body.inputs[0]):
        _require(node, counter, counter.type == INT, "an int")
    for condition in (node.inputs[1], body.outputs[0]):
        _require(node, condition, condition.type == BOOL, "a bool")


_CLASSES: dict[Type, tuple[type, ...]] = {
    INT: (int,),
    FLOAT: (float, int),
    BOOL: (int,),
    SCALAR: (float, int),
    STR: (str,),
    DEVICE: (Device, str),
    NONE: (type(None),),
}


def _fits(value: object, type: Type) -> bool:
    if isinstance(type, TensorType):
        return isinstance(value, Tensor) and _tensor_fits(value, type)
    if isinstance(type, OptionalType):
        return value is None or _fits(value, type.item)
    if isinstance(type, ListType):
        return isinstance(value, list | tuple) and all(_fits(item, type.item) for item in value)
    if isinstance(type, TupleType):
        if not isinstance(value, list | tuple) or len(value) != len(type.items):
            return False
        return all(map(_fits, value, type.items))
    return isinstance(value, _CLASSES.get(type, object)) and (type != BOOL or value in (0, 1))


def _tensor_fits(tensor: Tensor, type: TensorType) -> bool:
    sizes = tensor.shape if type.sizes is None else type.sizes
    if type.dtype not in (None, tensor.dtype) or len(sizes) != tensor.dim():
        return False
    return all(stated in (None, size) for stated, size in zip(sizes, tensor.shape, strict=True))


def _check_constant(node: Node) -> None:
    _shape(node, 0, 1)
    type, value = node.outputs[0].type, node.attributes.get("value")
    if value is None:
        if type in (INT, FLOAT, BOOL, STR, DEVICE):
            raise node.error(f"a prim::Constant of type {type} needs a value, as in [value=...]")
    elif not isinstance(value, Opaque) and not _fits(value, type):
        shown = TensorType.of(value) if isinstance(value, Tensor) else value
        shown = repr(shown) if isinstance(shown, str) else shown
        raise node.error(f"a prim::Constant of type {type} cannot have the value {shown}")


def _check_constant_chunk(node: Node) -> None:
    chunks, dim = node.attributes.get("chunks"), node.attributes.get("dim")
    if type(chunks) is not int or type(dim) is not int or chunks < 1:
        raise node.error("prim::ConstantChunk needs integers as in [chunks=2, dim=0], chunks >= 1")
    _shape(node, 1, chunks)
    for value in (*node.inputs, *node.outputs):
        _require(node, value, isinstance(value.type, TensorType), "a tensor")


def _require_tuple(node: Node, value: Value, length: int) -> None:
    holds = isinstance(value.type, TupleType) and len(value.type.items) == length
    _require(node, value, holds, f"a tuple of {length}")


def _check_tuple_construct(node: Node) -> None:
    _shape(node, None, 1)
    _require_tuple(node, node.outputs[0], len(node.inputs))


def _check_tuple_unpack(node: Node) -> None:
    _shape(node, 1, None)
    _require_tuple(node, node.inputs[0], len(node.outputs))


def _check_tuple_index(node: Node) -> None:
    _shape(node, 2, 1)
    _require(node, node.inputs[0], isinstance(node.inputs[0].type, TupleType), "a tuple")
    _require(node, node.inputs[1], node.inputs[1].type == INT, "an int")


def _check_list_construct(node: Node) -> None:
    _shape(node, None, 1)
    _require(node, node.outputs[0], isinstance(node.outputs[0].type, ListType), "a list")


def _check_list_unpack(node: Node) -> None:
    _shape(node, 1, None)
    _require(node, node.inputs[0], isinstance(node.inputs[0].type, ListType), "a list")


def _check_type_check(node: Node) -> None:
    """Each input comes out again with the type to compare, and a last output says if all match."""
    if not node.inputs:
        raise node.error("prim::TypeCheck needs at least one input")
    _shape(node, None, len(node.inputs) + 1)
    *checked, matched = node.outputs
    for value in checked:
        _require(node, value, isinstance(value.type, TensorType), "a tensor")
    _require(node, matched, matched.type == BOOL, "a bool")


_RULES: dict[str, Callable[[Node], None]] = {
    "prim::Constant": _check_constant,
    "prim::ConstantChunk": _check_constant_chunk,
    "prim::If": _check_if,
    "prim::ListConstruct": _check_list_construct,
    "prim::ListUnpack": _check_list_unpack,
    "prim::Loop": _check_loop,
    "prim::TupleConstruct": _check_tuple_construct,
    "prim::TupleIndex": _check_tuple_index,
    "prim::TupleUnpack": _check_tuple_unpack,
    "prim::TypeCheck": _check_type_check,
}
