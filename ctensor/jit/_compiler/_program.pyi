from collections.abc import Sequence
from typing import Any

from ctensor._storage import Backend, Storage
from ctensor.jit._compiler.tape import Buffer, Region, Tape

class Program:
    def __init__(
        self,
        tape: Tape,
        inputs: dict[Buffer, int] = ...,
        wanted: Sequence[Region] = ...,
        generators: Sequence[Any] = ...,
    ) -> None: ...
    def run(self, values: list[Any], arenas: dict[Backend, Storage]) -> None: ...

def note_writes(values: list[Any], writers: list[tuple[int, str]]) -> None: ...
