"""Turning a node into a call: which function, and with what arguments."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.devices import CPU
from ctensor.jit._operators.annotations import decoder
from ctensor.jit._operators.declared import OWN, PUBLIC, declared_forms
from ctensor.jit._operators.forms import ADAPTED, HINTS, Form
from ctensor.jit.ir import Node, Opaque, Value
from ctensor.jit.types import TensorType

_SCALED = {"aten::add", "aten::add_", "aten::sub", "aten::sub_"}
_ARITHMETIC = {
    "aten::add",
    "aten::sub",
    "aten::rsub",
    "aten::mul",
    "aten::div",
    "aten::floor_divide",
}

_INLINE = "the text lacks what it calls, so print `inlined_graph` in place of `graph`"
_REFUSALS = {
    "prim::CallFunction": _INLINE,
    "prim::CallMethod": _INLINE,
    "prim::PythonOp": "a graph never calls Python",
    "prim::SetAttr": "a graph may only read a module's attributes",
}


class Converted(NamedTuple):
    function: Callable[[Any], Any]
    value: Value


class Call(NamedTuple):
    """An argument is a `Value`, a `Converted` one or a constant. `keywords` name the last ones."""

    function: Callable[..., Any]
    arguments: Sequence[Any]
    keywords: tuple[str, ...] = ()


# Kinds that read their node's attributes, each with the function that binds it.
BINDERS: dict[str, Callable[[Node], Call]] = {}


@functools.lru_cache(maxsize=4096)
def forms_of(kind: str) -> list[Form]:
    return [*ADAPTED.get(kind, ()), *declared_forms(kind)]


def bind(node: Node) -> Call:
    if node.kind in BINDERS:
        return BINDERS[node.kind](node)
    form = _chosen_form(node)
    if unknown := node.attributes.keys() - {"warn_id"}:
        raise node.error(f"{node.kind} has no attribute '{min(unknown)}'")
    inputs: list[Any] = list(node.inputs)
    if node.kind in _SCALED and len(inputs) == 3 and _is_one(inputs[2]):
        form, inputs = declared_forms(node.kind)[0], inputs[:2]
    if node.kind in _ARITHMETIC and _has_wrapped_number(node):
        inputs[1] = Converted(Tensor.item, inputs[1])
    return _call_of(form, inputs, node)


def _chosen_form(node: Node) -> Form:
    forms = forms_of(node.kind)
    for form in forms:
        if form.fits(node):
            return form
    if node.kind in _REFUSALS:
        raise node.error(f"{node.kind} cannot run: {_REFUSALS[node.kind]}")
    if not forms:
        near = difflib.get_close_matches(node.kind, [*ADAPTED, *BINDERS, *PUBLIC, *OWN], 1, 0.8)
        raise node.error(
            f"unknown kind {node.kind}" + "".join(f". Did you mean {x}?" for x in near)
        )
    inputs, outputs = (
        ", ".join(str(value.type) for value in values) for values in (node.inputs, node.outputs)
    )
    problem = f"takes ({inputs}) and gives ({outputs})"
    if all(form.parameters_for(len(node.inputs)) is None for form in forms):
        problem = f"takes {len(node.inputs)} input{'s' * (len(node.inputs) != 1)}"
    listed = "".join(f"\n    {node.kind}{form}" for form in forms)
    raise node.error(f"no form of {node.kind} {problem}. Its forms are:{listed}")


def _call_of(form: Form, inputs: Sequence[Any], node: Node) -> Call:
    given = list(zip(form.parameters_for(len(inputs)) or (), inputs, strict=True))
    if form.last_repeats:
        return Call(form.function, inputs)
    named = dict(form.fixed)
    for (name, annotation), input in given:
        if name in form.positional or name not in HINTS:
            named[name] = _decoded(input, annotation, node)
    leading = []
    for name in form.positional:
        if name not in named:
            break
        leading.append(named.pop(name))
    return Call(form.function, [*leading, *named.values()], tuple(named))


def _is_constant(value: Value) -> bool:
    return value.node is not None and value.node.kind == "prim::Constant"


def _literal(value: Value) -> Any:
    """A constant's value. What is computed is opaque."""
    if value.node is not None and _is_constant(value):
        return value.node.attributes.get("value")
    return Opaque(value.name)


def _is_one(value: Value) -> bool:
    return type(_literal(value)) is int and _literal(value) == 1


def _decoded(input: Any, annotation: str, node: Node) -> Any:
    decode = decoder(annotation)
    if decode is None:
        return input
    if not _is_constant(input):
        return Converted(decode, input)
    try:
        return decode(_literal(input))
    except (ValueError, RuntimeError) as error:
        raise node.error(f"{node.kind}: {error}") from None


def _has_wrapped_number(node: Node) -> bool:
    """PyTorch's tracer prints the 2.5 of `x * 2.5` as a 0-d tensor that promotes as a number does.

    Only the dtype that is stated for the result tells it from a tensor, and only where they differ.
    """
    input, result = node.inputs[0].type, node.outputs[0].type if node.outputs else None
    other = _literal(node.inputs[1])
    if not (isinstance(input, TensorType) and isinstance(result, TensorType)):
        return False
    if not isinstance(other, Tensor) or other.ndim or other.requires_grad or other.device != CPU:
        return False
    if other.dtype not in (dtypes.int64, dtypes.float64) or result.dtype in (None, other.dtype):
        return False
    return input.sizes == () or (input.dtype is not None and input.dtype.kind < other.dtype.kind)
