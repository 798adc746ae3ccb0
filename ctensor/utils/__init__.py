"""Tools for training that are built on the rest of the library."""

from typing import TYPE_CHECKING

from ctensor._lazy import lazy_attributes as _lazy_attributes

__all__ = ["checkpoint", "data", "dlpack", "hooks", "tensorboard"]

if TYPE_CHECKING:
    from ctensor.utils import checkpoint, data, dlpack, hooks, tensorboard
else:
    __getattr__ = _lazy_attributes(globals(), __all__, {})
