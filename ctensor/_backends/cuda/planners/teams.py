"""Chooses the team of teams.cuh, and the block, with which threads share out some lines."""

from __future__ import annotations

from typing import NamedTuple

from ctensor._backends.cuda.plan import Hardware, Operand, blocks_for

WARP = 32
BLOCK = 256
MAX_ROW_THREADS = 1024
MAX_COLUMN_THREADS = 512

_THREADS_PER_MULTIPROCESSOR = 2048
_CACHE_LINE_PACKS = 8
# Up to these, a second launch would take longer than it saves.
_SMALL_INPUT = 1 << 15
FEW_ROUNDS = 8
# A thread adds its stretches one after another, so rounding errors grow with their number.
_MOST_ROUNDS = 64
_MOST_SHARES = 65535


class Teams(NamedTuple):
    c_type: str
    block: tuple[int, int]
    blocks: int
    rounds: int  # how many stretches a member visits


def power_of_two_from(least: int) -> int:
    return 1 << (least - 1).bit_length()


def busy_threads(hardware: Hardware) -> int:
    """So many keep the whole device busy."""
    return hardware.multiprocessors * _THREADS_PER_MULTIPROCESSOR


def _stretches(packs: int, width: int) -> int:
    """As PACKS_IN_FLIGHT of teams.cuh has it."""
    return blocks_for(packs, 8 if width == 1 else 4)


def _members(teams: int, stretches: int, hardware: Hardware, rounds: int) -> int:
    """One for each stretch. Merging takes time, so where teams abound each takes up to `rounds`."""
    members = power_of_two_from(stretches)
    while rounds > 1 and members > 1 and teams * members >= 2 * busy_threads(hardware):
        members, rounds = members // 2, rounds // 2
    return members


def _teams_in_block(teams: int, members: int, threads: int) -> int:
    return max(min(threads // members, power_of_two_from(teams)), blocks_for(WARP, members))


def rows(
    count: int, length: int, width: int, hardware: Hardware, max_threads: int, rounds: int = 1
) -> Teams:
    packs = blocks_for(length, width)
    stretches = _stretches(packs, width)
    # A team of fewer would use too little of each sector of memory that it touches.
    fewest = min(4, power_of_two_from(packs))
    members = min(max(_members(count, stretches, hardware, rounds), fewest), max_threads)
    teams = _teams_in_block(count, members, BLOCK)
    blocks = blocks_for(count, teams)
    return Teams(f"Rows<{width}>", (members, teams), blocks, blocks_for(stretches, members))


def columns(
    count: int, length: int, width: int, hardware: Hardware, max_threads: int, rounds: int = 1
) -> Teams:
    packs, stretches = count // width, _stretches(length, width)
    # A block is a warp across, or only a cache line if that would leave multiprocessors idle.
    across = WARP if packs >= WARP * hardware.multiprocessors else _CACHE_LINE_PACKS
    most = max_threads // min(across, power_of_two_from(packs))
    members = min(_members(packs, stretches, hardware, rounds), most)
    teams = _teams_in_block(packs, members, max(BLOCK, members * across))
    blocks = blocks_for(packs, teams)
    return Teams(f"Columns<{width}>", (teams, members), blocks, blocks_for(stretches, members))


def row_width(length: int, pack: int) -> int:
    """Rows that are not whole packs start and end with single elements: short ones gain nothing."""
    return pack if length % pack == 0 or length >= 16 * pack else 1


def blocks_per_line(team: Teams, input: Operand, hardware: Hardware) -> int:
    """How many blocks share each line."""
    if input.numel <= _SMALL_INPUT or team.rounds <= FEW_ROUNDS:
        return 1
    to_fill_device = min(busy_threads(hardware) // (team.blocks * BLOCK), team.rounds // 2)
    return min(max(to_fill_device, blocks_for(team.rounds, _MOST_ROUNDS)), _MOST_SHARES)
