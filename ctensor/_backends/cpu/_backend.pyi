from types import ModuleType

from ctensor._storage import Backend

def available_instruction_sets() -> list[str]: ...

class CpuBackend(Backend):
    threads: int
    def add_kernels(self, module: ModuleType) -> None: ...
    def empty_cache(self) -> None: ...
