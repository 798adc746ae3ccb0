"""The text of a rule, and where it is written."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import textwrap
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any, NamedTuple


class Rule(NamedTuple):
    """The function that gives one parameter's gradient."""

    parameter: str
    source: str
    file: str
    line: int


def read_rule(parameter: str, function: Callable[..., Any]) -> Rule:
    """A callable that is not a Python function has no file, and its line is 0."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return Rule(parameter, repr(function), "", 0)
    return Rule(parameter, *_locate(code, code.co_filename))


def listing(rules: Iterable[Rule], with_places: bool = False) -> str:
    """Each distinct rule once, after the parameters that it serves."""
    served: dict[tuple[str, str, int], list[str]] = {}
    for parameter, source, file, line in rules:
        served.setdefault((source, file, line), []).append(parameter)
    paragraphs = []
    for (source, file, line), parameters in served.items():
        heading = ", ".join(parameters) + ":"
        if with_places and file:
            heading += f"  # {file}:{line}"
        is_short = not with_places and "\n" not in source
        body = f" {source}" if is_short else "\n" + textwrap.indent(source, "    ")
        paragraphs.append(heading + body)
    return "\n".join(paragraphs)


# Code objects from different files can be equal, so the file is part of the key.
@functools.lru_cache(1024)
def _locate(code: CodeType, file: str) -> tuple[str, str, int]:
    """`inspect.getsource` would give a lambda's whole statement, and a function's decorators."""
    lines = linecache.getlines(file)
    text = "".join(lines)
    for node in _functions(text):
        if _compiles_to(node, code):
            first = lines[node.lineno - 1]
            margin = first[: len(first) - len(first.lstrip())]
            source = str(ast.get_source_segment(text, node)).replace("\n" + margin, "\n")
            return source, file, node.lineno
    parameters = ", ".join(code.co_varnames[: code.co_argcount])
    return f"{code.co_name}({parameters})  # its source is not available", file, code.co_firstlineno


@functools.lru_cache(32)
def _functions(text: str) -> list[ast.FunctionDef | ast.Lambda]:
    try:
        tree = ast.parse(text)
    except SyntaxError:  # a file in Cython, or one that has been edited since
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]


def _compiles_to(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        start = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return start == code.co_firstlineno and node.name == code.co_name
    if node.lineno != code.co_firstlineno or code.co_name != "<lambda>":
        return False
    # Several lambdas may start on one line, so see whether the code comes from this one's body.
    starts = {(line, column) for line, _, column, end in code.co_positions() if column != end}
    parts = (part for part in ast.walk(node.body) if isinstance(part, ast.expr))
    return any((part.lineno, part.col_offset) in starts for part in parts)
