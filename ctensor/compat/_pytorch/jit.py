"""TorchScript's decorators. What they are given goes on running as plain Python."""

from __future__ import annotations

from typing import Any, Final, TypeVar

import ctensor.jit
from ctensor.compat._tables import unchanged
from ctensor.compat._traces import remember, save
from ctensor.jit import TracerWarning, is_tracing
from ctensor.nn.modules.module import Module

__all__ = [
    "Final", "ScriptModule", "TracerWarning", "annotate", "export", "ignore", "interface",
    "is_scripting", "is_tracing", "load", "save", "script", "script_if_tracing", "script_method",
    "trace", "unused",
]  # fmt: skip

Value = TypeVar("Value")

export = ignore = interface = script_if_tracing = script_method = unused = unchanged


class ScriptModule(Module):
    """A base class that older programs use in place of `Module`."""


def script(obj: Value, optimize: bool | None = None, *, example_inputs: Any = None) -> Value:
    """The function, class or module itself."""
    return obj


def trace(func: Value, example_inputs: Any = None, **options: Any) -> Value:
    """The function or module itself, whose branches so go on depending on each input."""
    remember(func, example_inputs, options)
    return func


def load(f: Any, map_location: Any = None, _extra_files: dict[str, Any] | None = None) -> Module:
    """`ctensor.jit.load`, which is imported only now."""
    return ctensor.jit.load(f, map_location, _extra_files)


def annotate(the_type: Any, the_value: Value) -> Value:
    return the_value


def is_scripting() -> bool:
    return False
