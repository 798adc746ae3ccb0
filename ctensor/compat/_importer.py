"""Making `import torch.x.y` and `import torchvision` give ctensor's modules."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ctensor._lazy import loaded_members
from ctensor.compat._modules import exists, provide
from ctensor.compat._namespace import torch

_IMPORTABLE = os.path.join(os.path.dirname(__file__), "_importable")


class _Alias:
    """The finder and the loader of every module below `torch`, and of `torchvision`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("torch.") and name.partition(".")[0] != "torchvision":
            return None
        if not exists(name):
            # Given `name` itself, `from torch import x` would replace this with a vaguer error.
            raise ModuleNotFoundError(f"ctensor does not provide {name}", name=f"ctensor.{name}")
        return ModuleSpec(name, _alias)

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make a blank module: it would overwrite the `__spec__` of the real one."""

    def exec_module(self, blank: ModuleType) -> None:
        module = sys.modules[blank.__name__] = provide(blank.__name__)
        # Importing `x.f` would replace a function `x.f` with its file, unless that is known already.
        for name, member in list(loaded_members(module).items()):
            if callable(member) and (file := sys.modules.get(f"{module.__name__}.{name}")):
                sys.modules[f"{blank.__name__}.{name}"] = file


_alias: Any = _Alias()


def install() -> None:
    """Make `import torch` give ctensor, here and in the workers that `multiprocessing` starts."""
    imported = sys.modules.get("torch")
    if imported is not None and imported is not torch:
        raise RuntimeError(
            "PyTorch is already imported, so ctensor cannot take its name. Call install() before "
            "the first `import torch`, or use `from ctensor.compat import torch` beside it."
        )
    sys.modules["torch"] = torch
    if _alias not in sys.meta_path:
        sys.meta_path.insert(0, _alias)
    # A spawned worker inherits sys.path, but not sys.modules. The first entry stays the script's.
    if _IMPORTABLE not in sys.path:
        sys.path.insert(1, _IMPORTABLE)
