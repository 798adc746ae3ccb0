from typing import NoReturn

from ctensor._capturing import Listener
from ctensor._core import Tensor
from ctensor._storage import Backend
from ctensor.dtypes import DType

class Kernel:
    name: str
    writes: int
    is_elementwise: bool
    def __init__(
        self, name: str, writes: int = ..., needs_contiguous: bool = ..., is_elementwise: bool = ...
    ) -> None: ...
    def __call__(
        self, dtype: DType, tensors: tuple[Tensor | None, ...], params: tuple[float, ...] = ...
    ) -> None: ...

def report_launches_to(listener: Listener | None) -> None: ...
def refuse_devices(op: str, first: Backend, second: Backend) -> NoReturn: ...
