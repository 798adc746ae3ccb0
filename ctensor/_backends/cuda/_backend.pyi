from typing import Any

from ctensor._backends.cuda._allocator import Allocator
from ctensor._backends.cuda._context import Context
from ctensor._backends.cuda.faults import Faults
from ctensor._backends.cuda.plan import Hardware
from ctensor._storage import Backend

class CudaBackend(Backend):
    context: Context
    allocator: Allocator
    hardware: Hardware
    faults: Faults
    spare_events: list[Any]
    def __init__(self, index: int) -> None: ...
    def synchronize(self) -> None: ...
    def new_event(self) -> Any: ...
