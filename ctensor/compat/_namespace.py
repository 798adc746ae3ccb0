"""The module object that stands in for `torch`."""

from __future__ import annotations

from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

import ctensor
from ctensor.compat import _foreach, _settings
from ctensor.compat._compile import compile
from ctensor.compat._missing import explain_missing_members
from ctensor.compat._modules import exists, is_shared, submodule
from ctensor.compat._spellings import SPELLINGS
from ctensor.compat._version import PYTORCH_VERSION
from ctensor.ops import tensor_as_pytorch


class _MissingDType:
    """Libraries list the complex dtypes in their tables. No tensor can be given one."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"torch.{self._name}, which ctensor does not provide"


def _load(name: str) -> Any:
    """Fetch a name that is loaded on first use."""
    if _foreach.method_of(name):
        return _foreach.for_each(name)
    is_member = is_shared(name) and hasattr(ctensor, name) and not exists(f"torch.{name}")
    setattr(torch, name, getattr(ctensor, name) if is_member else submodule("torch", name))
    return getattr(torch, name)


_names = [name for name in (*ctensor.__all__, *ctensor._LAZY_MODULES) if is_shared(name)]

torch: Any = module_from_spec(ModuleSpec("torch", loader=None, origin="ctensor", is_package=True))
# A module such as `jit` is left to `_load` even if it is loaded, as it may have a stand-in.
_loaded = vars(ctensor).keys() - ctensor._LAZY_MODULES
vars(torch).update({name: vars(ctensor)[name] for name in _names if name in _loaded})
# Libraries call ops such as `_standard_gamma`, which a star import must still leave out.
vars(torch).update({name: vars(ctensor)[name] for name in ctensor.ops.__all__ if name[0] == "_"})
vars(torch).update({name: getattr(_settings, name) for name in _settings.__all__})
vars(torch).update(SPELLINGS)
vars(torch).update({name: _MissingDType(name) for name in ("complex64", "complex128")})
vars(torch).update(
    __all__=_names,
    __dir__=lambda: sorted({*filter(is_shared, dir(ctensor)), *vars(torch)}),
    __doc__="ctensor, under PyTorch's name.",
    __file__=__file__,
    __getattr__=_load,
    __version__=PYTORCH_VERSION,
    compile=compile,
    tensor=tensor_as_pytorch,
)
explain_missing_members()
