"""Loading parts of a package on first use, which keeps `import ctensor` quick."""

import importlib
from collections.abc import Callable, Sequence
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
