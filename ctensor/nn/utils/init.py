"""Building a module whose weights are about to be replaced."""

from __future__ import annotations

import inspect
from typing import Any, TypeVar

from ctensor._generator import get_rng_state, set_rng_state
from ctensor.nn.modules.module import Module

__all__ = ["skip_init"]

M = TypeVar("M", bound=Module)


def skip_init(module_cls: type[M], *args: Any, **kwargs: Any) -> M:
    """`module_cls(*args, **kwargs)` with uninitialised tensors. It uses up no random numbers.

    The constructor does run in full, on the CPU, so this is no quicker than calling it.
    """
    if not issubclass(module_cls, Module):
        raise RuntimeError(f"Expected a Module; got {module_cls}")
    if "device" not in inspect.signature(module_cls).parameters:
        raise RuntimeError("Module must support a 'device' arg to skip initialization")
    state = get_rng_state()
    try:
        module = module_cls(*args, **{**kwargs, "device": "cpu"})
    finally:
        set_rng_state(state)
    return module.to_empty(device=kwargs.get("device", "cpu"))
