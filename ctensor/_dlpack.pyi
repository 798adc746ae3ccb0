# Written by `make stubs`. Edit the source, not this file.
import builtins
import enum
from typing import Any

from ctensor._core import Tensor

DEVICE_CODES: Any
DEVICE_TYPES: Any
KINDS: Any
DTYPES: Any
def device_pair(device: Any) -> Any: ...
def device_from_pair(code: Any, index: Any) -> Any: ...
def to_capsule(source: Tensor, versioned: Any, is_copy: Any = ...) -> Any: ...
def from_capsule(capsule: Any) -> Tensor: ...
