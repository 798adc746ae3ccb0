"""The names that classes and functions have in a checkpoint, which are PyTorch's.

Most need no entry here: `ctensor.nn.modules.linear.Linear` is `torch.nn.modules.linear.Linear`.
"""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.devices import Device
from ctensor.serialization import _tensors
from ctensor.serialization._diagnosis import CheckpointError
from ctensor.serialization._storages import STORAGE_TYPES

TENSOR_GLOBALS: dict[str, Any] = {
    "torch.Tensor": Tensor,
    "torch.Size": Size,
    "torch.device": Device,
    "torch.serialization._get_layout": _tensors.layout_named,
    "torch._tensor._rebuild_from_type_v2": _tensors.rebuild_from_type,
    "torch._utils._rebuild_parameter": _tensors.rebuild_parameter,
    "torch._utils._rebuild_parameter_with_state": _tensors.rebuild_parameter_with_state,
    "torch._utils._rebuild_sparse_tensor": _tensors.rebuild_sparse,
    "torch._utils._rebuild_tensor_v2": _tensors.rebuild_tensor,
    "torch._utils._rebuild_tensor_v3": _tensors.rebuild_untyped,
    **{f"torch.{dtype.name}": dtype for dtype in dtypes.ALL},
    **{f"torch.{kind.__reduce__()}": kind for kind in STORAGE_TYPES.values()},
}
_WRITTEN_AS = {id(value): name for name, value in TENSOR_GLOBALS.items()}

# These are read but never written.
TENSOR_GLOBALS |= {
    "torch._utils._rebuild_tensor": _tensors.rebuild_tensor,
    "torch.storage.UntypedStorage": STORAGE_TYPES[dtypes.uint8],
    "torch.torch_version.TorchVersion": str,
}

_MIRRORED = (
    "amp", "autograd", "cuda", "distributions", "linalg", "nn", "optim", "sparse", "special", "utils",
)  # fmt: skip
_HOMES_OF_FUNCTIONS = ("ctensor", "ctensor.nn.functional")
_COMPILED_MODULES = {"torch._C._nn": "torch.nn.functional", "torch._C": "torch"}


def pytorch_name(value: Any) -> tuple[str, str] | None:
    """The module and name that PyTorch has for one of our globals. None if it is not such a one."""
    if id(value) in _WRITTEN_AS:
        module, _, name = _WRITTEN_AS[id(value)].rpartition(".")
        return module, name
    module, name = getattr(value, "__module__", None) or "", getattr(value, "__qualname__", "")
    parts = module.split(".")
    if parts[0] != "ctensor":
        return None
    homes = [] if isinstance(value, type) else list(_HOMES_OF_FUNCTIONS)
    if parts[1:] and parts[1] in _MIRRORED:
        homes += [home for home in _with_parents(module) if "._" not in home]
    for home in homes:
        if getattr(sys.modules.get(home), name, None) is value:
            return "torch" + home.removeprefix("ctensor"), name
    return None


def our_global(module: str, name: str) -> Any:
    """What stands for a global of PyTorch's. It may be in a parent of the module that is named."""
    if f"{module}.{name}" in TENSOR_GLOBALS:
        return TENSOR_GLOBALS[f"{module}.{name}"]
    if name == "_VariableFunctionsClass":  # PyTorch saves `relu` as an attribute of this.
        return import_module("ctensor")
    parts = _COMPILED_MODULES.get(module, module).split(".")[1:]
    if not parts or parts[0] in _MIRRORED:
        homes = [import_module("ctensor")]
        for part in parts:
            path = f"{homes[-1].__name__}.{part}"
            if not hasattr(homes[-1], "__path__") or find_spec(path) is None:
                break
            homes.append(import_module(path))
        for home in reversed(homes):
            if hasattr(home, name):
                return getattr(home, name)
    raise lacking(f"{module}.{name}")


def lacking(name: str) -> CheckpointError:
    return CheckpointError(f"it needs {name}, which ctensor does not provide")


def _with_parents(module: str) -> list[str]:
    return [module.rsplit(".", cut)[0] for cut in range(module.count("."))]
