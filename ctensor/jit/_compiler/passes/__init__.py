"""The passes, in the order in which they run. None changes a bit of any result."""

from __future__ import annotations

from collections.abc import Callable

from ctensor.jit._compiler.passes.buffers import plan_buffers
from ctensor.jit._compiler.passes.constants import fold_constants
from ctensor.jit._compiler.passes.dead_code import remove_dead_code
from ctensor.jit._compiler.passes.fusion import fuse_elementwise
from ctensor.jit._compiler.passes.subexpressions import share_subexpressions
from ctensor.jit._compiler.tape import Tape

PASSES: dict[str, Callable[[Tape], Tape]] = {
    "capture": lambda tape: tape,
    "dead_code": remove_dead_code,
    "subexpressions": share_subexpressions,
    "constants": fold_constants,
    "fusion": fuse_elementwise,
    "buffers": plan_buffers,
}


def run_passes(tape: Tape, last: str = "buffers") -> Tape:
    if last not in PASSES:
        raise ValueError(f"there is no pass {last!r}: they are {', '.join(PASSES)}")
    for name, run in PASSES.items():
        tape = run(tape)
        if name == last:
            break
    return tape
