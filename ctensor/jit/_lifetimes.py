"""Where each register is read for the last time, so that the interpreter can free its value."""

from ctensor.jit._instructions import Opcode, Program


def mark_frees(program: Program) -> None:
    """A loop's head is visited after its body, so the walk repeats until it learns nothing new."""
    live_at: dict[int, set[int]] = {
        instruction.target: set()
        for instruction in program.instructions
        if instruction.target is not None
    }
    while True:
        known = live_at.copy()
        _walk_backwards(program, live_at)
        if live_at == known:
            return


def _walk_backwards(program: Program, live_at: dict[int, set[int]]) -> None:
    """A register is live if some path from here reads it before writing it."""
    live: set[int] = set()
    for place, instruction in reversed(list(enumerate(program.instructions))):
        reads = {r for r in instruction.operands if r not in program.constants}
        touched = reads.union(instruction.results)
        if instruction.target is None:
            instruction.frees = (
                [] if instruction.opcode is Opcode.RETURN else sorted(touched - live)
            )
        elif instruction.opcode is Opcode.JUMP:
            live = live_at[instruction.target].copy()
        else:
            # What only one side of a branch needs is freed on entering the other.
            live_there = live_at[instruction.target]
            instruction.frees = sorted((touched | live_there) - live)
            instruction.frees_on_jump = sorted((reads | live - touched) - live_there)
            live |= live_there
        live.difference_update(instruction.results)
        live |= reads
        if place in live_at:
            live_at[place] = live.copy()
