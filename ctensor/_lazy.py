"""Loading parts of a package on first use, which keeps `import ctensor` quick."""

import importlib
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any


def lazy_attributes(
    namespace: dict[str, Any], submodules: Sequence[str], members: dict[str, list[str]]
) -> Callable[[str], Any]:
    """A package's `__getattr__`, for its `submodules` and for some `members` of them."""
    package = namespace["__name__"]
    homes = {name: module for module, names in members.items() for name in names}

    def load(name: str) -> Any:
        if name in submodules:
            return importlib.import_module(f"{package}.{name}")
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        namespace[name] = getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
        return namespace[name]

    namespace["__dir__"] = lambda: sorted({*namespace, *submodules, *homes})
    return load


def loaded_members(module: ModuleType) -> dict[str, Any]:
    """`vars(module)`, without loading anything."""
    members: dict[str, Any] = vars(ModuleType)["__dict__"].__get__(module)
    return members


class _WholeOnRequest(ModuleType):
    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        for name in self.__all__:
            getattr(self, name)
        return loaded_members(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Picklers that take modules, such as cloudpickle, know them by their exact type."""
        return importlib.import_module, (self.__name__,)


def keep_dict_whole(package: str) -> None:
    """Programs choose a class with `nn.__dict__[name]`, which never reaches `__getattr__`."""
    sys.modules[package].__class__ = _WholeOnRequest
