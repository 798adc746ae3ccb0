"""Which module answers to a name such as `torch.backends.cudnn` or `torchvision.datasets`."""

from __future__ import annotations

from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

from ctensor._lazy import loaded_members
from ctensor.compat._tables import MODULES


def is_shared(name: str) -> bool:
    """Whether `torch.<name>` may stand for `ctensor.<name>`."""
    return not name.startswith("_") and name not in ("cli", "compat")


def _home(name: str) -> str | None:
    """Our name for a module that has a file, and whose parent exists."""
    parent, _, child = name.rpartition(".")
    if parent == "torch":
        packages = ["ctensor.compat._pytorch", "ctensor"] if is_shared(child) else []
    elif parent:
        packages = [] if parent in MODULES else [provide(parent).__name__]
    else:
        packages = ["ctensor.compat"]
    return next(filter(find_spec, (f"{package}.{child}" for package in packages)), None)


def exists(name: str) -> bool:
    return name in MODULES or _home(name) is not None


@cache
def provide(name: str) -> ModuleType:
    """The module for a name that `exists`."""
    if name in MODULES:
        module = module_from_spec(ModuleSpec(name, loader=None, origin="ctensor", is_package=True))
        vars(module).update(MODULES[name])
    else:
        module = import_module(str(_home(name)))
    # Without a `__path__`, Python would not ask us about its submodules.
    loaded_members(module).setdefault("__path__", [])
    # A shared module's own error already says that "ctensor.x" has no such attribute.
    if name in MODULES or module.__name__.startswith("ctensor.compat."):
        _explain_missing_names(module, name)
    return module


def _explain_missing_names(module: ModuleType, name: str) -> None:
    vars(module)["__getattr__"] = partial(submodule, name)
    for child, member in vars(module).items():
        if isinstance(member, ModuleType) and member.__name__ == f"{module.__name__}.{child}":
            _explain_missing_names(member, f"{name}.{child}")


def submodule(parent: str, name: str) -> Any:
    """The last resort for an attribute of a module."""
    full_name = f"{parent}.{name}"
    if full_name in MODULES or (parent == "torch" and name.isidentifier() and exists(full_name)):
        return provide(full_name)
    raise AttributeError(f"ctensor does not provide {full_name}", name=name)
