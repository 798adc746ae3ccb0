"""Reading each kind of node without disturbing it: its edges' names, its rules, what it saved."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from ctensor._core import Tensor
from ctensor._derivative import Derivative, OpNode
from ctensor._fused import Fused, FusedNode
from ctensor._history import AccumulateGrad
from ctensor._node import Node
from ctensor._saved import overwritten_tensors, peek_saved
from ctensor._view_nodes import CopySlices, ViewOfBase
from ctensor.autograd.function import Function, FunctionCtx
from ctensor.explain._source import Rule, read_rule
from ctensor.ops.views import gather_into_base

Rules = list[tuple[str, Callable[..., Any]]]


def name_of(node: Node) -> str:
    return node._name.removeprefix("torch::autograd::")


def remark_on(node: Node) -> str:
    """What a node that belongs to no op does, as a comment. It is empty for any other node."""
    if isinstance(node, AccumulateGrad | CopySlices | ViewOfBase):
        return f"# {type(node).__doc__}"
    return ""


def has_hooks(node: Node) -> bool:
    return node._hooks is not None and node._hooks.has_functions()


def edge_names(node: Node) -> list[str]:
    return [parameter for parameter, _ in edge_rules(node, False)]


def rules_of(node: Node, create_graph: bool = False) -> list[Rule]:
    """One for each edge, whether or not it leads anywhere."""
    return [read_rule(*rule) for rule in edge_rules(node, create_graph)]


def edge_rules(node: Node, create_graph: bool) -> Rules:
    count = len(node.next_functions)
    if isinstance(node, CopySlices):
        return edge_rules(node.write, create_graph)
    if isinstance(node, ViewOfBase):
        return [("base", gather_into_base)]
    if isinstance(node, FusedNode):
        return fused_rules(node.op, create_graph)
    if isinstance(node, FunctionCtx):
        backward = backward_of(node._forward_cls)
        return [(name, backward) for name in _tensor_arguments(node)]
    if not isinstance(node, OpNode):
        return [(f"input {edge}", type(node).apply) for edge in range(count)]
    rules = declared_rules(node.derivative)
    if len(rules) == count:
        return rules
    ((parameter, function),) = rules  # of an op that takes a list of tensors
    return [(f"{parameter}[{edge}]", function) for edge in range(count)]


def declared_rules(derivative: Derivative) -> Rules:
    return [(derivative.parameters[rule.argument], rule.function) for rule in derivative.rules]


def fused_rules(op: Fused, create_graph: bool = False) -> Rules:
    function = op.declaration if create_graph else op.gradients
    return [(op.signature.parameters[place], function) for place in op.differentiable]


def backward_of(function: type[Function]) -> Callable[..., Any]:
    is_inherited = inspect.getattr_static(function, "backward") is vars(Function)["backward"]
    return function.vjp if is_inherited else function.backward


def forward_parameters(function: type[Function]) -> list[inspect.Parameter]:
    parameters = list(inspect.signature(function.forward).parameters.values())
    takes_ctx = function.setup_context is Function.setup_context
    is_starred = parameters and parameters[0].kind is inspect.Parameter.VAR_POSITIONAL
    return parameters[1:] if takes_ctx and not is_starred else parameters


def _tensor_arguments(ctx: FunctionCtx) -> list[str]:
    names: list[str] = []
    for parameter in forward_parameters(ctx._forward_cls):
        if parameter.kind is parameter.VAR_POSITIONAL:
            rest = len(ctx._argument_is_tensor) - len(names)
            names += [f"{parameter.name}[{place}]" for place in range(rest)]
        else:
            names.append(parameter.name)
    pairs = zip(names, ctx._argument_is_tensor, strict=False)
    return [name for name, is_tensor in pairs if is_tensor]


def saved_by(node: Node) -> dict[str, Any]:
    """The values themselves. One may be `FREED`, or be the `Packed` result of a hook."""
    if isinstance(node, CopySlices | ViewOfBase):
        of_write = saved_by(node.write) if isinstance(node, CopySlices) else {}
        return of_write | {"base_geometry": node.base_geometry, "view_geometry": node.view_geometry}
    values = peek_saved(node)
    if isinstance(node, FusedNode):
        return dict(zip(node.op.slot_names, values, strict=True))
    if isinstance(node, OpNode):
        asked = _asked_for(node)
        slots = zip(node.derivative.slot_names, values, strict=False)
        return {name: value for name, value in slots if name in asked}
    saved = {f"saved_tensors[{slot}]": value for slot, value in enumerate(values)}
    return saved | (_users_attributes(node) if isinstance(node, FunctionCtx) else {})


def overwritten_in(node: Node) -> list[Tensor]:
    """Those of its saved tensors that have been written since, so that it can no longer run."""
    return list(overwritten_tensors(node.write if isinstance(node, CopySlices) else node))


def _asked_for(node: OpNode) -> set[str]:
    """The names that the rules of the edges which lead somewhere take."""
    return {
        name
        for (_, function), (target, _) in zip(
            edge_rules(node, False), node.next_functions, strict=True
        )
        if target is not None
        for name in function.__code__.co_varnames[1 : function.__code__.co_argcount]
    }


def _users_attributes(ctx: FunctionCtx) -> dict[str, Any]:
    return {
        f"ctx.{name}": value
        for name, value in vars(ctx).items()
        if name not in FunctionCtx.__annotations__ and not hasattr(FunctionCtx, name)
        if isinstance(value, Tensor) or not callable(value)
    }
