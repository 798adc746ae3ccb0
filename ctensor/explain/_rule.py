"""Looking up how an op is differentiated."""

from __future__ import annotations

import dataclasses
import difflib
import inspect
import re
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from ctensor import _callables, linalg, special
from ctensor._derivative import OpNode
from ctensor._dispatch import Composite, Op, Step
from ctensor._fused import Fused, FusedNode
from ctensor._history import AccumulateGrad
from ctensor._node import Node
from ctensor._view_nodes import CopySlices
from ctensor.autograd.function import Function, FunctionCtx
from ctensor.explain import _nodes
from ctensor.explain._source import Rule, listing, read_rule
from ctensor.nn import functional
from ctensor.ops._declare import FUNCTIONS, METHODS, OPS, RENAMED_NODES

_RULES = "Each rule turns the result's gradient into one argument's."
_COMPOSITE = "It has no rules of its own: any ops that it calls are recorded."
_FUSED = (
    "Kernels give all its first-order gradients at once.\n"
    "For a higher order or a tangent, its definition is run and differentiated."
)
_CUSTOM = "It is a custom Function: one call of its `backward` gives every gradient."
_NO_RULES = "It is not differentiable: it has no rules, and its result has no history."
_NEVER_RECORDED = "It is not differentiable: it updates its arguments, and is never recorded."


@dataclasses.dataclass(frozen=True, repr=False)
class Derivation:
    """How an op is differentiated. `file` and `line` are where the op is declared."""

    heading: str
    summary: str
    file: str = ""
    line: int = 0
    rules: tuple[Rule, ...] = ()
    definition: Rule | None = None
    """The op in terms of others, if it is composite or fused."""
    helpers: tuple[Rule, ...] = ()
    """The internal functions that the rules call, each under its own name."""
    others: tuple[Derivation, ...] = ()
    """Its further signatures, the op behind a plain function, or others with such a node."""

    def __repr__(self) -> str:
        heading = f"{self.heading}  # {self.file}:{self.line}" if self.file else self.heading
        shown = [*self.rules, *filter(None, [self.definition])]
        shown += [x._replace(parameter=f"where {x.parameter} is") for x in self.helpers]
        own = "\n".join(filter(None, [heading, self.summary, listing(shown, with_places=True)]))
        return "\n\n".join([own, *map(repr, self.others)])


def rule(op: str | Node | Callable[..., Any] | property) -> Derivation:
    """The derivative of a function, a method, a custom Function or a node, or of one's name."""
    if isinstance(op, str):
        return _of_name(op)
    found: Any = op
    if isinstance(found, property):
        found = found.fget
    elif inspect.ismethod(found):
        found = found.__self__ if _is_custom(found.__self__) else found.__func__
    if isinstance(found, _callables.Function):
        found = found.op
    if isinstance(found, Op):
        return _with_overloads(found)
    if isinstance(found, Node):
        return _of_node(found)
    if _is_custom(found):
        return _of_custom(found)
    if inspect.isroutine(found):
        return _of_plain_function(found)
    raise TypeError(
        "rule() takes a function, a method, a custom Function, a name, or a node such as a "
        f"tensor's grad_fn, but not a {type(op).__name__}"
    )


def _is_custom(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Function)


def _of_name(name: str) -> Derivation:
    space, _, bare = name.rpartition("::")[2].rpartition(".")
    for kind in AccumulateGrad, CopySlices:
        if bare == kind.__name__:
            return Derivation(bare, str(kind.__doc__))
    # A node's name need not be its op's: `linear` records an AddmmBackward0.
    makers = [op for op, node in RENAMED_NODES.items() if node.rpartition("::")[2] == bare]
    if of_node := re.fullmatch(r"(\w+)Backward\d?", bare):
        bare = re.sub(r"(?<!^)(?=[A-Z])", "_", of_node[1]).lower()
    known = _functions_in(space.rpartition(".")[2])
    if bare not in known and not makers:
        near = difflib.get_close_matches(bare, known)
        hint = f" Did you mean {' or '.join(near)}?" if near else ""
        raise ValueError(f"there is no op called {name!r}.{hint}")
    first = rule(known[bare]) if bare in known else _of_op(makers[0])
    more = [other for other in map(_of_op, makers) if other not in (first, *first.others)]
    return dataclasses.replace(first, others=(*first.others, *more))


def _functions_in(space: str) -> dict[str, Any]:
    """Every function by its bare name. Those of the module called `space` hide their namesakes."""
    modules = {"linalg": linalg, "special": special, "functional": functional}
    public = {key: {name: getattr(x, name) for name in x.__all__} for key, x in modules.items()}
    known = {name: found for names in public.values() for name, found in names.items()}
    known |= {op.name: op for op in reversed(OPS)} | METHODS | FUNCTIONS
    return known | public.get(space, {})


def _with_overloads(op: Op) -> Derivation:
    overloads, later = [], op.next_overload
    while later is not None:
        overloads.append(_of_op(later))
        later = later.next_overload
    return dataclasses.replace(_of_op(op), others=tuple(overloads))


def _of_op(op: Op) -> Derivation:
    if isinstance(op, Fused):
        return _derivation(op.name, op.declaration, _FUSED, _nodes.fused_rules(op), defines=True)
    if isinstance(op, Composite):
        return _derivation(op.name, op.declaration, _COMPOSITE, [], defines=True)
    if op.derivative is not None:
        return _derivation(op.name, op.declaration, _RULES, _nodes.declared_rules(op.derivative))
    summary = _NEVER_RECORDED if isinstance(op, Step) else _NO_RULES
    if op.in_place_derivative is not None:
        summary += "\nWhere it writes in place, the gradient of what it overwrites is zero."
    return _derivation(op.name, op.declaration, summary, [])


def _of_node(node: Node) -> Derivation:
    if isinstance(node, FunctionCtx):
        return _of_custom(node._forward_cls)
    if isinstance(node, FusedNode):
        return _of_op(node.op)
    for op in OPS:
        if isinstance(node, OpNode) and op.derivative is node.derivative:
            return _of_op(op)
    summary = _nodes.remark_on(node) or _RULES
    return Derivation(_nodes.name_of(node), summary, rules=tuple(_nodes.rules_of(node)))


def _of_custom(function: type[Function]) -> Derivation:
    names = [parameter.name for parameter in _nodes.forward_parameters(function)]
    _, _, file, line = read_rule("forward", function.forward)
    rules = tuple(read_rule(name, _nodes.backward_of(function)) for name in names)
    return Derivation(f"{function.__name__}({', '.join(names)})", _CUSTOM, file, line, rules)


def _of_plain_function(function: Callable[..., Any]) -> Derivation:
    name = function.__name__
    if not inspect.isfunction(inspect.unwrap(function)):
        return Derivation(name, f"It is compiled. {_COMPOSITE}")
    is_ours = function.__module__.partition(".")[0] == "ctensor"
    namesakes = tuple(_of_op(op) for op in OPS if is_ours and op.name == name.rstrip("_"))
    plain = _derivation(name, function, _COMPOSITE, [], defines=True)
    return dataclasses.replace(plain, others=namesakes)


def _derivation(
    name: str,
    declaration: Callable[..., Any],
    summary: str,
    rules: _nodes.Rules,
    defines: bool = False,
) -> Derivation:
    declared = read_rule("definition", declaration)
    helpers = {called: f for _, function in rules for called, f in _internal_calls(function)}
    return Derivation(
        f"{name}({', '.join(inspect.signature(declaration).parameters)})",
        summary,
        declared.file,
        declared.line,
        tuple(read_rule(*pair) for pair in rules),
        declared if defines else None,
        tuple(read_rule(*pair) for pair in helpers.items()),
    )


def _internal_calls(function: Callable[..., Any]) -> Iterator[tuple[str, Callable[..., Any]]]:
    code = function.__code__
    nested = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    for name in (name for part in (code, *nested) for name in part.co_names):
        called = function.__globals__.get(name)
        is_function = inspect.isfunction(called) or isinstance(called, _callables.Function)
        if called is not None and is_function and name not in FUNCTIONS:
            yield name, called
