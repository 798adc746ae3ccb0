class Allocator:
    allocated: int
    reserved: int
    peak_allocated: int
    peak_reserved: int
    def empty_cache(self) -> None: ...
    def free_and_total(self) -> tuple[int, int]: ...
