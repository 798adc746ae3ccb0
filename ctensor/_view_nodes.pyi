# Written by `make stubs`. Edit the source, not this file.
import builtins
import enum
from typing import Any

from ctensor._core import Tensor

from ctensor._node import Node
class ViewOfBase(Node):
    base_geometry: Any
    view_geometry: Any
from ctensor._node import Node
class CopySlices(Node):
    base_geometry: Any
    view_geometry: Any
    write: Any
def overlaps_itself(tensor: Any) -> Any: ...
