"""Lists, tuples, dicts and strings."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from ctensor.jit._limits import MAX_NESTING
from ctensor.jit._operators.forms import adapter, builtin

_LIST, _DICT = "list[Any]", "dict[Any]"
_PLAIN_LIST = "list[float] | list[str]"
_STRING_METHODS = {
    "lower upper strip lstrip rstrip capitalize title": "str -> str",
    "strip lstrip rstrip": "str, str -> str",
    "isalpha isdigit islower isupper isspace": "str -> bool",
    "replace": "str, str, str, int -> str",
    "join": "str, list[str] -> str",
}


def shallow(container: Any) -> Any:
    """Python hashes tuples, and frees slices, by a recursion that can overflow the C stack."""
    level = [container]
    for _ in range(MAX_NESTING):
        parts = (part for each in level for part in _parts_of(each))
        level = list({id(x): x for x in parts if isinstance(x, tuple | slice)}.values())
        if not level:
            return container
    raise ValueError(f"tuples or slices are nested beyond the limit of {MAX_NESTING} levels")


def _parts_of(each: tuple[Any, ...] | slice) -> tuple[Any, ...]:
    return (each.start, each.stop, each.step) if isinstance(each, slice) else each


def _giving_container(method: Callable[..., Any]) -> Callable[..., Any]:
    """In a graph, a change to a container gives that container."""

    def change(container: Any, *arguments: Any) -> Any:
        method(container, *arguments)
        return container

    change.__name__ = method.__name__
    return change


builtin("__is__", operator.is_, "Any, Any -> bool")
builtin("__isnot__", operator.is_not, "Any, Any -> bool")
builtin("len", len, f"{_LIST} | {_DICT} | str | Tensor -> int")
builtin("__getitem__", operator.getitem, f"{_LIST} | str, int -> Any", f"{_DICT}, Any -> Any")
builtin("prim::TupleIndex", operator.getitem, "Any, int -> Any")
builtin("__contains__", operator.contains, f"{_PLAIN_LIST} | {_DICT} | str, Any -> bool")
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    builtin(_name, getattr(operator, _name), "str, str -> bool")
for _name in ("eq", "ne"):
    _schemas = (f"{kind}, {kind} -> bool" for kind in (_PLAIN_LIST, "Device"))
    builtin(_name, getattr(operator, _name), *_schemas)

builtin("add", operator.concat, f"{_LIST}, {_LIST} -> {_LIST}", "str, str -> str")
builtin("add_", operator.iconcat, f"{_LIST}, {_LIST} -> {_LIST}")
builtin("mul", operator.mul, f"{_LIST}, int -> {_LIST}", f"int, {_LIST} -> {_LIST}")
builtin("list copy", list, f"{_LIST} | str -> {_LIST}")
builtin("append", _giving_container(list.append), f"{_LIST}, Any -> Any")
builtin(
    "_set_item",
    _giving_container(operator.setitem),
    f"{_LIST}, int, Any -> Any",
    f"{_DICT}, Any, Any -> Any",
)
builtin("Delete", operator.delitem, f"{_LIST} | {_DICT}, Any -> None")
builtin("extend", list.extend, f"{_LIST}, {_LIST} -> None")
builtin("insert", list.insert, f"{_LIST}, int, Any -> None")
builtin("pop", list.pop, f"{_LIST}, int -> Any")
builtin("reverse", list.reverse, f"{_LIST} -> None")
builtin("clear", list.clear, f"{_LIST} -> None")
builtin("index", list.index, f"{_PLAIN_LIST}, Any -> int")
builtin("count", list.count, f"{_PLAIN_LIST}, Any -> int")
builtin("sorted", sorted, f"{_PLAIN_LIST} -> {_LIST}")
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "all": all, "any": any, "prim::min": min, "prim::max": max, "sum": sum,
}  # fmt: skip
for _kind, _function in _REDUCTIONS.items():
    builtin(_kind, _function, "list[float] -> Number")


@adapter("sort")
def sort_list(items: list[float] | list[str], reverse: bool) -> None:
    items.sort(reverse=reverse)


@adapter("slice")
def slice_items(
    items: list[Any] | str, start: int | None = None, end: int | None = None, step: int = 1
) -> Any:
    return items[start:end:step]


@adapter("prim::DictConstruct")
def make_dict(*keys_and_values: Any) -> dict[Any, Any]:
    return dict(zip(keys_and_values[::2], keys_and_values[1::2], strict=True))


builtin("dict", dict, f"-> {_DICT}")
builtin("get", dict.get, f"{_DICT}, Any -> Any", f"{_DICT}, Any, Any -> Any")
for _name in ("keys", "values"):
    builtin(_name, getattr(dict, _name), f"{_DICT} -> {_LIST}")


@adapter("items")
def items_of(table: dict[Any, Any]) -> list[Any]:
    return list(map(shallow, dict.items(table)))


builtin("str", str, "Any -> str")
for _names, _schema in _STRING_METHODS.items():
    for _name in _names.split():
        builtin(_name, getattr(str, _name), _schema)


@adapter("format")
def format_text(template: str, *values: Any) -> str:
    """Only `{}` is special: the fields of Python's own `format` can reach any attribute."""
    *pieces, end = template.split("{}")
    if len(values) < len(pieces):
        raise RuntimeError(f"Too few arguments for format string: {template}")
    return "".join(f"{piece}{value}" for piece, value in zip(pieces, values, strict=False)) + end
