"""What a step can reach by name: variables, the attributes that its code mentions, and items."""

from __future__ import annotations

import contextlib
import dis
import functools
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from ctensor._core import Tensor
from ctensor._generator import Generator
from ctensor.jit._compiler._guards import contents_of
from ctensor.jit._compiler.modules import LONGEST_CHECKED
from ctensor.nn.modules._members import Members
from ctensor.nn.modules._registry import Registry
from ctensor.optim.lr_scheduler import LRScheduler
from ctensor.optim.optimizer import Optimizer

STATEFUL = Generator, LRScheduler, Optimizer
MOST_LINKS = 10_000

_NOT_ENTERED = Tensor, Registry, ModuleType, *STATEFUL
# The attributes that are used without being mentioned.
_IMPLIED = "__call__", "__getitem__", "__wrapped__", "forward"


class Link(NamedTuple):
    """`holder` has `value`. Where that could change, it is an `entry`, or among some `contents`."""

    holder: Any
    value: Any
    attribute: str | None = None
    entry: tuple[Any, Any, Any] | None = None  # these two are as in assumptions.py
    contents: tuple[Any, tuple[Any, ...]] | None = None


def links_from(*roots: Any) -> list[Link]:
    """The nearest first. An attribute waits until some function that has been reached mentions it."""
    found: list[Link] = []
    mentioned: set[str | None] = {None, *_IMPLIED}
    waiting, seen = [Link(roots, root) for root in roots], set()
    while due := [link for link in waiting if link.attribute in mentioned]:
        waiting = [link for link in waiting if link.attribute not in mentioned]
        for link in due:
            found.append(link)
            if len(found) == MOST_LINKS:
                return found
            if id(link.value) not in seen:
                seen.add(id(link.value))
                waiting += _links_of(link.value)
                if type(link.value) is FunctionType:
                    codes = _codes_in(link.value.__code__)
                    mentioned.update(name for code in codes for name in code.co_names)
    return found


def _links_of(holder: Any) -> Iterable[Link]:
    kind = type(holder)  # `isinstance` would run a proxy's code
    if issubclass(kind, _NOT_ENTERED):
        return ()
    if kind is FunctionType:
        variables = [Link(holder, entry[2], entry=entry) for entry in _variables_of(holder)]
        return *variables, Link(holder, holder.__defaults__), Link(holder, holder.__kwdefaults__)
    if issubclass(kind, (deque, dict, list, tuple)):
        return _items_of(holder) if len(holder) <= LONGEST_CHECKED else ()
    if issubclass(kind, type):
        members = (member for base in holder.__mro__[:-1] for member in list(vars(base).items()))
        return [Link(holder, value, name) for name, value in members]
    if kind is MethodType:
        return Link(holder, holder.__self__), Link(holder, holder.__func__)
    if kind is functools.partial:
        return [Link(holder, part) for part in (holder.func, holder.args, holder.keywords)]
    if kind in (classmethod, property, staticmethod):
        return [Link(holder, holder.fget if kind is property else holder.__func__)]
    return _attributes_of(holder)


def _items_of(container: Any) -> list[Link]:
    if isinstance(container, dict):
        items = list(dict.items(container))
        return [Link(container, value, entry=(container, key, value)) for key, value in items]
    values = contents_of(container)
    contents = None if isinstance(container, tuple) else (container, values)
    return [Link(container, value, contents=contents) for value in values]


def _attributes_of(holder: Any) -> Iterator[Link]:
    try:
        table = object.__getattribute__(holder, "__dict__")
    except AttributeError:
        return
    if "__wrapped__" in table:  # such as another compiled step, whose captures are its own affair
        yield Link(holder, table["__wrapped__"])
        return
    yield Link(holder, type(holder))
    is_module = issubclass(type(holder), Members)
    for name, value in list(table.items()):
        if is_module and issubclass(type(value), (Members, Tensor)):  # modules.py guards these
            yield Link(holder, value)
        else:
            yield Link(holder, value, name, (table, name, value))


def _variables_of(function: FunctionType) -> Iterator[tuple[Any, str, Any]]:
    code, namespace = function.__code__, function.__globals__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the cell is empty
            yield cell, name, cell.cell_contents
    package = str(namespace.get("__name__")).partition(".")[0]
    if package != "ctensor" and package not in sys.stdlib_module_names:
        yield from ((namespace, x, namespace[x]) for x in _globals_in(code) if x in namespace)


@functools.lru_cache(1024)
def _globals_in(code: CodeType) -> list[str]:
    instructions = (each for part in _codes_in(code) for each in dis.get_instructions(part))
    return sorted({each.argval for each in instructions if each.opname == "LOAD_GLOBAL"})


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)
