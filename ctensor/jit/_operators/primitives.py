"""The `prim::` kinds that are calls, and those that only print, warn or raise."""

from __future__ import annotations

import warnings
from typing import Any

from ctensor import ops
from ctensor.jit._operators.arguments import get_attribute, is_instance
from ctensor.jit._operators.binding import BINDERS, Call
from ctensor.jit._operators.forms import adapter
from ctensor.jit.ir import Node
from ctensor.jit.types import Type

_EXCEPTIONS = {
    f"builtins.{exception.__name__}": exception
    for exception in (
        AssertionError, IndexError, KeyError, NotImplementedError, TypeError, ValueError,
        ZeroDivisionError,
    )
}  # fmt: skip


def _attribute(node: Node, name: str, wanted: type) -> Any:
    if len(node.inputs) != 1 or len(node.outputs) != 1:
        raise node.error(f"{node.kind} needs 1 input and 1 output")
    if not isinstance(node.attributes.get(name), wanted):
        raise node.error(f"{node.kind} needs the attribute '{name}', of type {wanted.__name__}")
    return node.attributes[name]


def _bind_get_attribute(node: Node) -> Call:
    name = _attribute(node, "name", str)
    return Call(get_attribute, [node.inputs[0], name, node.outputs[0].type])


def _bind_constant_chunk(node: Node) -> Call:
    return Call(ops.chunk, [node.inputs[0], node.attributes["chunks"], node.attributes["dim"]])


def _bind_tuple_slice(node: Node) -> Call:
    wanted = slice(_attribute(node, "beg", int), _attribute(node, "end", int))
    return Call(tuple.__getitem__, [node.inputs[0], wanted])


def _is_any_of(value: Any, types: tuple[Type, ...]) -> bool:
    return any(is_instance(value, type) for type in types)


def _bind_isinstance(node: Node) -> Call:
    types = tuple(_attribute(node, "types", list))
    return Call(_is_any_of, [node.inputs[0], types])


BINDERS.update(
    {
        "prim::ConstantChunk": _bind_constant_chunk,
        "prim::GetAttr": _bind_get_attribute,
        "prim::TupleSlice": _bind_tuple_slice,
        "prim::isinstance": _bind_isinstance,
    }
)


@adapter("prim::unchecked_cast prim::unchecked_unwrap_optional")
def unchanged(value: Any) -> Any:
    return value


@adapter("_unwrap_optional")
def unwrap(value: Any) -> Any:
    if value is None:
        raise RuntimeError("Unwrapping null optional")
    return value


@adapter("prim::Uninitialized")
def uninitialized() -> Any:
    """A stand-in for a value that the path being taken never reads."""


@adapter("prim::RaiseException")
def raise_exception(message: str, class_name: str | None = None) -> Any:
    raise _EXCEPTIONS.get(class_name or "", RuntimeError)(message)


@adapter("warn", "message stacklevel", "message")
def warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


@adapter("prim::Print")
def print_values(*values: Any) -> None:
    print(*values)
