# Written by `make stubs`. Edit the source, not this file.
import builtins
import enum
from typing import Any

from ctensor._core import Tensor

def check_changeable(tensor: Tensor, name: str) -> None: ...
def become(tensor: Tensor, view: Tensor, name: str) -> Tensor: ...
