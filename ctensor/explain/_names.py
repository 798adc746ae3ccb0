"""What the user calls the tensors of a graph."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeAlias

from ctensor._core import Tensor
from ctensor._history import AccumulateGrad
from ctensor._node import Node
from ctensor.nn import Module

Names: TypeAlias = Module | Mapping[str, Any] | None

_LONGEST_SEARCHED = 1000  # list or dict, so that a dataset among the variables costs nothing


class Namer:
    """Takes names from `names` first, and then from the variables of the code that called in."""

    def __init__(self, names: Names, nodes: Collection[Node]) -> None:
        if not isinstance(names, Module | Mapping | None):
            raise TypeError(f"`names` must be a Module or a dict, not {type(names).__name__}")
        self._of_tensors: dict[int, str] = {}
        self._of_outputs: dict[tuple[Node, int], str] = {}
        leaves = {id(node.variable) for node in nodes if isinstance(node, AccumulateGrad)}
        given = {"": names} if isinstance(names, Module) else names or {}
        for variables in (given, callers_variables()):
            for name, tensor in _parameters(variables, leaves - self._of_tensors.keys()):
                self._of_tensors.setdefault(id(tensor), name)
            for name, tensor in named_tensors(variables):
                self._of_tensors.setdefault(id(tensor), name)
                # A view whose history cannot be rebuilt refuses to give its node.
                with contextlib.suppress(RuntimeError):
                    if tensor.grad_fn is not None and tensor.grad_fn in nodes:
                        self._of_outputs.setdefault((tensor.grad_fn, tensor.output_nr), name)

    def of_tensor(self, tensor: Tensor) -> str | None:
        return self._of_tensors.get(id(tensor))

    def of_output(self, node: Node, output: int) -> str | None:
        if isinstance(node, AccumulateGrad):
            return self.of_tensor(node.variable)
        return self._of_outputs.get((node, output))


def callers_variables() -> dict[str, Any]:
    """The locals and then the globals of the innermost code outside this package."""
    frame = sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("ctensor."):
        frame = frame.f_back
    variables = dict(frame.f_locals)
    for name, value in list(frame.f_globals.items()):
        variables.setdefault(name, value)
    # A notebook keeps its results in `_`, `_1` and so on, and pytest in `@py_assert1`.
    return {name: value for name, value in variables.items() if name[:1].isalpha()}


def named_tensors(variables: Mapping[str, Any]) -> Iterator[tuple[str, Tensor]]:
    """The tensors among the variables, and then those in their lists and dicts."""
    yield from ((str(name), x) for name, x in variables.items() if isinstance(x, Tensor))
    for name, value in variables.items():
        if isinstance(value, list | tuple | dict) and len(value) <= _LONGEST_SEARCHED:
            items = value.items() if isinstance(value, dict) else enumerate(value)
            yield from ((f"{name}[{key!r}]", x) for key, x in items if isinstance(x, Tensor))


def _parameters(variables: Mapping[str, Any], leaves: set[int]) -> Iterator[tuple[str, Tensor]]:
    """Those of the outermost modules that own `leaves`. If there is just one, its name is left out."""
    modules = {
        name: dict(value.named_parameters())
        for name, value in variables.items()
        # Inside a module's `__init__`, before the base class's has run, it has no tables yet.
        if isinstance(value, Module) and "_parameters" in vars(value)
    }
    owners = []
    for name in sorted(modules, key=lambda name: -len(modules[name])):
        if owned := leaves.intersection(map(id, modules[name].values())):
            owners.append(name)
            leaves = leaves - owned
    for name in owners:
        for path, parameter in modules[name].items():
            yield (f"{name}.{path}" if len(owners) > 1 else path), parameter
