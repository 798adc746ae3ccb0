# Written by `make stubs`. Edit the source, not this file.
import builtins
import enum
from typing import Any

from ctensor._core import Tensor

def reinterpret(input: Tensor, dtype: Any) -> Tensor: ...
