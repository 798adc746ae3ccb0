"""Writing a graph as text that `parse_ir` reads back."""

import numbers
from collections.abc import Iterable, Iterator

from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.jit._text.spelling import KIND, VALUE_NAME, WORD, float_text, name_text, quoted
from ctensor.jit._text.tensors import tensor_text
from ctensor.jit.ir import Block, Graph, Node, Opaque, Value
from ctensor.jit.types import BOOL, DEVICE, TensorType, Type


def graph_text(graph: Graph) -> str:
    inputs = _definitions(graph.inputs, separator=",\n      ")
    lines = [f"graph({inputs}):", *_body_lines(graph, "  "), f"  return ({_uses(graph.outputs)})"]
    return "\n".join(lines) + "\n"


def _body_lines(block: Block, indent: str) -> Iterator[str]:
    for node in block.nodes:
        kind = name_text(node.kind, KIND) + _attributes(node)
        yield f"{indent}{_definitions(node.outputs)} = {kind}({_uses(node.inputs)})"
        for number, inner in enumerate(node.blocks):
            yield f"{indent}  block{number}({_definitions(inner.inputs)}):"
            yield from _body_lines(inner, f"{indent}    ")
            yield f"{indent}    -> ({_uses(inner.outputs)})"


def _name(value: Value) -> str:
    return f"%{name_text(value.name, VALUE_NAME)}"


def _uses(values: list[Value]) -> str:
    return ", ".join(map(_name, values))


def _definitions(values: list[Value], separator: str = ", ") -> str:
    return separator.join(f"{_name(value)} : {value.type}" for value in values)


def _attributes(node: Node) -> str:
    attributes = dict(node.attributes)
    if node.kind == "prim::Constant" and len(node.outputs) == 1:
        # PyTorch's spelling, in which the type tells that 1 is True and that "cpu" is a device.
        value, type = attributes.get("value"), node.outputs[0].type
        if isinstance(value, bool) and type == BOOL:
            attributes["value"] = int(value)
        elif isinstance(value, Device) and type == DEVICE:
            attributes["value"] = str(value)
    pairs = (f"{name_text(name, WORD)}={_value_text(value)}" for name, value in attributes.items())
    return f"[{', '.join(pairs)}]" if attributes else ""


def _values_text(values: Iterable[object]) -> str:
    return ", ".join(map(_value_text, values))


def _value_text(value: object) -> str:
    if value is None or isinstance(value, bool | DType | TensorType | Opaque):
        return str(value)
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return float_text(float(value))
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, Tensor):
        return tensor_text(value)
    if isinstance(value, Device):
        return f'torch.device("{value}")'
    if isinstance(value, Type):
        return f"type({value})"
    if isinstance(value, list):
        return f"[{_values_text(value)}]"
    if isinstance(value, tuple):
        return f"({_values_text(value)}{',' if len(value) == 1 else ''})"
    if isinstance(value, dict):
        entries = (f"{_value_text(key)}: {_value_text(item)}" for key, item in value.items())
        return f"{{{', '.join(entries)}}}"
    return str(Opaque(type(value).__name__))
