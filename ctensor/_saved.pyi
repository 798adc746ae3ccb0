# Written by `make stubs`. Edit the source, not this file.
import builtins
import enum
from typing import Any

from ctensor._core import Tensor

class Packed(object):
    payload: Any
    unpack_hook: Any
packing: Any
keep_tangents: Any
restore_tangents: Any
FREED: Any
def save_tensor(node: Any, tensor: Any, output: Any = ...) -> None: ...
def saved_tensors(node: Any) -> Any: ...
def peek_saved(node: Any) -> Any: ...
def overwritten_tensors(node: Any) -> Any: ...
def stand_ins(node: Any, output: Any) -> Any: ...
