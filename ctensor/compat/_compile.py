"""`torch.compile`, without a compiler: the code runs eagerly, and checkpoints get the same keys."""

from __future__ import annotations

from functools import partial
from typing import Any

from ctensor.nn.modules.module import Module


class OptimizedModule(Module):
    """Stands in front of a module, whose state dict's keys so begin with `_orig_mod.`."""

    def __init__(self, module: Module) -> None:
        super().__init__()
        self.training = module.training
        self._orig_mod = module

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._orig_mod(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name == "_orig_mod" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._orig_mod, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_own(name):
            super().__setattr__(name, value)
        else:
            setattr(self._orig_mod, name, value)

    def __delattr__(self, name: str) -> None:
        if self._is_own(name):
            super().__delattr__(name)
        else:
            delattr(self._orig_mod, name)

    def _is_own(self, name: str) -> bool:
        return "_orig_mod" not in vars(self) or name in vars(self)


def compile(
    model: Any = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: Any = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Any:
    """A function itself, or a module inside an `OptimizedModule`. The options only tune speed."""
    if callable(backend):
        raise NotImplementedError("ctensor captures no graph to give to a backend= function")
    if model is None:
        return partial(compile, disable=disable)
    if not callable(model):
        raise TypeError(f"compile() takes a function or a module, not a {type(model).__name__}")
    if disable or not isinstance(model, Module) or isinstance(model, OptimizedModule):
        return model
    return OptimizedModule(model)
