"""Add each new public name, signature and command-line flag to tests/stored/interface.txt.

Run it for each release. tests/test_interface.py fails once a line of that file stops being true, so
this refuses to drop one: to break a promise on purpose, delete its line first.
"""

import argparse
import enum
import importlib
import inspect
import pkgutil
import re
import sys
from pathlib import Path
from typing import NamedTuple

from signatures import STARS, is_ours, overloads, parameter_texts

import ctensor
from ctensor.cli._arguments import make_parser
from ctensor.compat import _pytorch, torch
from ctensor.compat._tables import MODULES as STAND_INS

PINNED = Path(__file__).parent.parent / "tests/stored/interface.txt"
# These have an `__all__` only for the package that gathers them.
INTERNAL = ("ctensor.ops", "ctensor.cli.", "ctensor.nn.functional.", "ctensor.explain.")
# Special methods that are not a way to use an object. A class's own line has its `__init__`.
MACHINERY = re.compile(
    r"__(init|post_init|new|del__|reduce|[gs]et(state|newargs)|\w+attr|class|replace)"
)
Kind = inspect.Parameter
POSITIONAL = (Kind.POSITIONAL_ONLY, Kind.POSITIONAL_OR_KEYWORD)


class Parameter(NamedTuple):
    name: str
    kind: enum.IntEnum
    default: str


def default_text(value):
    """The same in every process, and with no space, so that a signature can be split at ", "."""
    if value is Kind.empty:
        return ""
    return re.sub(r" object at 0x\w+| ", "", getattr(value, "__name__", None) or repr(value))


def signatures(thing):
    """The parameters of each way to call it. An enum's depend on the version of Python."""
    for overload in (
        overloads(thing) if is_ours(thing) and not isinstance(thing, enum.EnumType) else ()
    ):
        try:
            parameters = inspect.signature(overload).parameters.values()
        except (TypeError, ValueError):
            continue
        yield [Parameter(each.name, each.kind, default_text(each.default)) for each in parameters]


def written(parameters):
    kinds = [each.kind for each in parameters]
    parts = parameter_texts(parameters, lambda each: f"={each.default}" if each.default else "")
    if Kind.POSITIONAL_ONLY in kinds:
        parts.insert(kinds.count(Kind.POSITIONAL_ONLY), "/")
    return ", ".join(parts)


def parsed(text):
    parts = text.split(", ") if text else []
    kind = Kind.POSITIONAL_ONLY if "/" in parts else Kind.POSITIONAL_OR_KEYWORD
    for part in parts:
        name, _, default = part.partition("=")
        if part == "/":
            kind = Kind.POSITIONAL_OR_KEYWORD
        elif part.startswith("**"):
            yield Parameter(name[2:], Kind.VAR_KEYWORD, "")
        elif part.startswith("*"):
            kind = Kind.KEYWORD_ONLY
            if part != "*":
                yield Parameter(name[1:], Kind.VAR_POSITIONAL, "")
        else:
            yield Parameter(name, kind, default)


def takes_old_calls(new, old):
    """Whether every call that fitted the `old` parameters means the same to the `new` ones."""
    by_place = [each for each in new if each.kind in POSITIONAL]
    by_name = {each.name: each for each in new if each.kind is not Kind.POSITIONAL_ONLY}
    by_kind = {each.kind: each for each in new}
    kept = []
    for place, before in enumerate(old):
        at_place = by_place[place] if place < len(by_place) else None
        if before.kind is Kind.POSITIONAL_ONLY:
            now = at_place
        elif before.kind in STARS:
            is_displaced = before.kind is Kind.VAR_POSITIONAL and at_place
            now = None if is_displaced else by_kind.get(before.kind)
        else:
            now = by_name.get(before.name)
        has_moved = before.kind in POSITIONAL and now != at_place
        if now is None or has_moved or before.default not in ("", now.default):
            return False
        kept.append(now)
    return all(each.default or each.kind in STARS for each in new if each not in kept)


def public_modules(package=ctensor):
    if hasattr(package, "__all__"):
        yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", []), f"{package.__name__}."):
        if "._" not in found.name and not found.name.startswith(INTERNAL):
            yield from public_modules(importlib.import_module(found.name))


def exported():
    for module in public_modules():
        for name in module.__all__:
            yield f"{module.__name__}.{name}", getattr(module, name)
    for name in dir(ctensor):
        if name not in vars(ctensor) or is_ours(getattr(ctensor, name)):
            yield f"ctensor.{name}", getattr(ctensor, name)


def exported_as_torch():
    """What the `torch` namespace adds to ctensor's own, or replaces."""
    for name in dir(torch):
        if getattr(torch, name) is not getattr(ctensor, name, None):
            yield f"ctensor.compat.torch.{name}", getattr(torch, name)
    for found in pkgutil.iter_modules(_pytorch.__path__):
        module = getattr(torch, found.name)
        for name in module.__all__:
            yield f"ctensor.compat.torch.{found.name}.{name}", getattr(module, name)
    for module, members in STAND_INS.items():
        yield from ((f"ctensor.compat.{module}.{name}", member) for name, member in members.items())


def own_members(cls, classes):
    """Its public and special members, but for those that it inherits from one of `classes`."""
    listed_bases = [base for base in cls.__mro__[1:] if base in classes]
    for base in filter(is_ours, cls.__mro__):
        if any(issubclass(listed, base) for listed in listed_bases):
            continue
        for name, member in vars(base).items():
            is_special = name.endswith("__") and callable(member) and not MACHINERY.match(name)
            if (name[0] != "_" or is_special) and hasattr(cls, name):
                yield name


def name_lines():
    things = dict([*exported(), *exported_as_torch()])
    things = {path: thing for path, thing in things.items() if "._" not in path}
    # A class's members are listed once, under the shortest of its names.
    longest_first = sorted(things, key=lambda path: (len(path), path), reverse=True)
    classes = {things[path]: path for path in longest_first if inspect.isclass(things[path])}
    for cls, path in classes.items():
        things |= {f"{path}.{name}": getattr(cls, name) for name in own_members(cls, classes)}
    for path, thing in things.items():
        yield from [f"{path}({written(each)})" for each in signatures(thing)] or [path]


def command_lines(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from command_lines(command)
            continue
        for flag in action.option_strings or [action.dest]:
            start = f"$ {parser.prog} {flag}"
            yield f"{start} nargs={action.nargs} default={action.default!r}"
            yield from (f"{start} {choice}" for choice in action.choices or ())


def broken(lines):
    """Those of the lines that are no longer true."""
    commands = set(command_lines(make_parser()))

    def holds(line):
        if line.startswith("$"):
            return line in commands
        path, is_called, parameters = line.partition("(")
        try:
            # The last step is an attribute, since a function may share its module's name.
            holder, _, name = path.rpartition(".")
            thing = getattr(pkgutil.resolve_name(holder), name)
        except (AttributeError, ImportError):
            return False
        old = list(parsed(parameters[:-1]))
        return not is_called or any(takes_old_calls(new, old) for new in signatures(thing))

    return [line for line in lines if not holds(line)]


if __name__ == "__main__":
    if lost := broken(PINNED.read_text().splitlines()):
        sys.exit("\n".join(["These no longer hold:", *lost]))
    PINNED.write_text("\n".join([*sorted({*name_lines(), *command_lines(make_parser())}), ""]))
