"""The variables through which a step finds its modules, optimizers and tensors.

A notebook's `model = Net()` binds such a name anew, and the step must not go on training the old one.
"""

from __future__ import annotations

import contextlib
import dis
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any

from ctensor._construct import serial_of
from ctensor._core import Tensor
from ctensor.jit._compiler.state import State
from ctensor.nn.modules._members import Members
from ctensor.optim.lr_scheduler import LRScheduler
from ctensor.optim.optimizer import Optimizer

Entry = tuple[Any, str, Any]  # a dict of globals or a closure's cell, the name, and its value


def variables_of(step: Callable[..., Any], state: State) -> Iterator[Entry]:
    """Those of `step`, and of the functions of its module that it names, at any depth."""
    first = getattr(step, "__func__", step)
    pending = [first] if isinstance(first, FunctionType) else []
    seen = set(pending)
    while pending:
        function = pending.pop()
        for entry in _named_by(function):
            value = entry[2]
            if isinstance(value, FunctionType) and value not in seen:
                # A decorator's wrapper belongs to another module than the function in its closure.
                if (
                    value.__globals__ is function.__globals__
                    or entry[0] is not function.__globals__
                ):
                    seen.add(value)
                    pending.append(value)
            elif isinstance(value, (Members, Optimizer, LRScheduler)) or (
                isinstance(value, Tensor) and serial_of(value) in state.met
            ):
                yield entry


def _named_by(function: FunctionType) -> Iterator[Entry]:
    code, namespace = function.__code__, function.__globals__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the cell is empty
            yield cell, name, cell.cell_contents
    for name in set(_globals_in(code)) & namespace.keys():
        yield namespace, name, namespace[name]


def _globals_in(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_in(constant)
