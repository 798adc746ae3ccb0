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
    return Rule(parameter, _text(code, code.co_filename), code.co_filename, code.co_firstlineno)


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
def _text(code: CodeType, file: str) -> str:
    try:
        if code.co_name == "<lambda>":
            return _lambda_text(code, linecache.getlines(file))
        return textwrap.dedent(inspect.getsource(code)).rstrip()
    except (OSError, SyntaxError):
        parameters = ", ".join(code.co_varnames[: code.co_argcount])
        return f"{code.co_name}({parameters})  # Python has not kept its source"


def _lambda_text(code: CodeType, lines: list[str]) -> str:
    """`inspect` would give the whole statement, and so an op's other rules as well."""
    text = "".join(lines)
    # The instructions that enter and leave a function have empty spans.
    spans = {(span[0], span[2]) for span in code.co_positions() if span[2] != span[3]}
    for node in _lambdas(text):
        if node.lineno == code.co_firstlineno and spans & _starts(node.body):
            indent = len(lines[node.lineno - 1]) - len(lines[node.lineno - 1].lstrip())
            return str(ast.get_source_segment(text, node)).replace("\n" + " " * indent, "\n")
    raise OSError("the lambda is not in its file")


@functools.lru_cache(32)
def _lambdas(text: str) -> list[ast.Lambda]:
    return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Lambda)]


def _starts(body: ast.expr) -> set[tuple[int, int]]:
    return {(node.lineno, node.col_offset) for node in ast.walk(body) if isinstance(node, ast.expr)}
