"""`torch.jit.trace` returns what it is given. The real trace is made only if that is saved."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, NamedTuple

import ctensor
from ctensor._core import Tensor
from ctensor.nn.modules.module import Module

_NOT_TRACED = (
    "only a trace can be saved, and ctensor's torch.jit.script makes none: "
    "use torch.jit.trace(model, example)"
)


class _Request(NamedTuple):
    example: Any
    options: dict[str, Any]
    training: dict[str, bool]  # by the name of each submodule


# By identity, since a module may define `==`. Nothing is added to it that a pickle would keep.
_requests: dict[int, _Request] = {}


def remember(func: Any, example: Any, options: Mapping[str, Any]) -> None:
    if not type(func).__weakrefoffset__:
        return
    if id(func) not in _requests:
        weakref.finalize(func, _requests.pop, id(func))
    public = {name: value for name, value in options.items() if not name.startswith("_")}
    modes = {name: module.training for name, module in _modules_of(func).items()}
    _requests[id(func)] = _Request(example, public, modes)
    if isinstance(func, FunctionType):
        vars(func).setdefault("save", functools.partial(save, func))


def _modules_of(func: Any) -> dict[str, Module]:
    owner = func if isinstance(func, Module) else getattr(func, "__self__", None)
    return dict(owner.named_modules()) if isinstance(owner, Module) else {}


def save(m: Any, f: Any, _extra_files: Mapping[str, str | bytes] | None = None) -> None:
    """Trace `m` on the example and in the mode that `torch.jit.trace` saw, and save that."""
    if not isinstance(m, ctensor.jit.TracedModule):
        if id(m) not in _requests:
            raise TypeError(_NOT_TRACED)
        m = _trace_now(m, _requests[id(m)])
    ctensor.jit.save(m, f, _extra_files)


def _trace_now(func: Callable[..., Any], request: _Request) -> ctensor.jit.TracedModule:
    from ctensor._trees import leaves
    from ctensor.jit._tracing.checking import undoing_effects

    modules = _modules_of(func)
    state = [
        *leaves((request.example, request.options)),
        *(modules[""].buffers() if modules else ()),
    ]
    modes = {name: module.training for name, module in modules.items()}
    try:
        _set_modes(modules, request.training)
        with undoing_effects(x for x in state if isinstance(x, Tensor)):
            return ctensor.jit.trace(func, request.example, **request.options)
    finally:
        _set_modes(modules, modes)


def _set_modes(modules: Mapping[str, Module], modes: Mapping[str, bool]) -> None:
    for name in modules.keys() & modes.keys():
        modules[name].training = modes[name]


class _SaveMethod:
    """`module.save`, for a module that was given to `trace` and has no `save` of its own."""

    def __get__(self, module: Module | None, owner: type) -> Any:
        later_bases = super(Module, owner if module is None else module)
        if hasattr(later_bases, "save"):
            return later_bases.save
        if id(module) not in _requests:
            raise AttributeError(
                f"'{owner.__name__}' object has no attribute 'save': {_NOT_TRACED}"
            )
        return functools.partial(save, module)


Module.save = _SaveMethod()  # type: ignore[attr-defined]
