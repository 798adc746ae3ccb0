"""A rule's formula with the numbers put in. They are read from the rule's frame as it returns."""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ctensor._core import Tensor
from ctensor._derivative import Deposit
from ctensor._node import Node
from ctensor.autograd.function import FunctionCtx
from ctensor.explain._source import Rule
from ctensor.explain._steps import Step
from ctensor.explain.page._values import MOST_LISTED

_MARK = "\0"  # `ast.unparse` escapes it inside a string, so it can only be one of ours
_DATA = (Tensor, int, float, str, tuple, list, type(None))
_COMPARING = (ast.Compare, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Load)


class Return(NamedTuple):
    """How one call of a rule ended."""

    code: CodeType
    line: int
    variables: dict[str, Any]
    value: Any


class Formula(NamedTuple):
    """`pieces` are text, a name in `values`, text, and so on. `value` is what they came to."""

    pieces: list[str]
    values: dict[str, Any]
    gradients: tuple[str, ...]  # the names of those that came into the node
    value: Any


def overhear(
    functions: list[Callable[..., Any]], run: Callable[[], Step]
) -> tuple[Step, list[Return | None]]:
    """What `run` gives, and how each of `functions` last returned while it ran."""
    codes = [id(getattr(inspect.unwrap(function), "__code__", None)) for function in functions]
    returns: dict[int, Return | None] = dict.fromkeys(codes)

    def listen(frame: FrameType, event: str, value: Any) -> None:
        if event == "return" and id(code := frame.f_code) in returns:
            returns[id(code)] = Return(code, frame.f_lineno, dict(frame.f_locals), value)

    outer = sys.getprofile()
    sys.setprofile(listen)
    try:
        return run(), [returns[code] for code in codes]
    finally:
        sys.setprofile(outer)


def formula(rule: Rule, ended: Return, node: Node, edge: int) -> Formula | None:
    """The expression that gave this edge's gradient, if the rule's source can be read."""
    expression = _returned_expression(rule.source, ended.line - rule.line + 1)
    if expression is None:
        return None
    value = ended.value
    if isinstance(expression, ast.Tuple | ast.List) and isinstance(node, FunctionCtx):
        if any(isinstance(item, ast.Starred) for item in expression.elts):
            return None
        place = [i for i, is_tensor in enumerate(node._argument_is_tensor) if is_tensor][edge]
        expression, value = expression.elts[place], value[place]
    is_stale = _writes_in_place(expression) and not isinstance(value, Deposit)
    marker = _Marker({} if is_stale else ended.variables)
    pieces = ast.unparse(marker.visit(expression)).split(_MARK)
    # An op's rule starts with its gradient. A custom function's takes `ctx` and then only gradients.
    names = ended.code.co_varnames[: ended.code.co_argcount]
    is_custom = any(isinstance(ended.variables.get(name), FunctionCtx) for name in names)
    return Formula(pieces, marker.values, names[1:] if is_custom else names[:1], value)


def _returned_expression(source: str, line: int) -> ast.expr | None:
    try:
        # A lambda that spans lines is valid only inside brackets.
        (top,) = ast.parse(f"({source}\n)" if source.startswith("lambda") else source).body
    except SyntaxError:
        return None
    if isinstance(top, ast.Expr) and isinstance(top.value, ast.Lambda):
        return top.value.body
    for part in ast.walk(top):
        if isinstance(part, ast.Return) and part.lineno <= line <= (part.end_lineno or 0):
            return part.value
    return None


def _writes_in_place(expression: ast.expr) -> bool:
    """If so, the variables no longer hold what the formula started from."""
    names = (part.attr for part in ast.walk(expression) if isinstance(part, ast.Attribute))
    return any(name.endswith("_") for name in names)


class _Marker(ast.NodeTransformer):
    """Puts marks around each variable, item of a list or attribute of `ctx` that holds data."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.known = dict(variables)
        for name, value in variables.items():
            if isinstance(value, FunctionCtx):
                self.known |= {f"{name}.{key}": item for key, item in vars(value).items()}
            elif isinstance(value, tuple | list):
                self.known |= {f"{name}[{i}]": x for i, x in enumerate(value[:MOST_LISTED])}
        self.values: dict[str, Any] = {}

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.IfExp) and (is_true := self.outcome(node.test)) is not None:
            return self.visit(node.body if is_true else node.orelse)
        name = (
            ast.unparse(node) if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) else ""
        )
        if name not in self.known or not isinstance(self.known[name], _DATA):
            return self.generic_visit(node)
        self.values[name] = self.known[name]
        return ast.Name(f"{_MARK}{name}{_MARK}")

    def outcome(self, test: ast.expr) -> bool | None:
        """Of a test that only compares plain numbers, so that the branch not taken can be left out."""
        numbers = {name: x for name, x in self.known.items() if isinstance(x, int | float)}
        for part in ast.walk(test):
            is_number = isinstance(part, ast.Name) and part.id in numbers
            is_number |= isinstance(part, ast.Constant) and isinstance(part.value, int | float)
            if not (is_number or isinstance(part, _COMPARING)):
                return None
        return bool(eval(ast.unparse(test), {}, numbers))
