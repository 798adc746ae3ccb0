"""DLPack capsules. Between libraries that have `from_dlpack`, pass the array itself."""

from typing import Any

from ctensor import _dlpack
from ctensor._core import Tensor
from ctensor.ops.exchange import from_dlpack

__all__ = ["from_dlpack", "to_dlpack"]


def to_dlpack(tensor: Tensor) -> Any:
    """A capsule that shares the tensor's memory, and that one consumer can take."""
    return _dlpack.to_capsule(tensor, False)
