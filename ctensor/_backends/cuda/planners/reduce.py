"""Reductions over any dims. Operands: [out, input], and `out` has size 1 on each reduced dim."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ctensor._backends.cuda.plan import (
    EVERY_DTYPE,
    FLOATS,
    Address,
    Hardware,
    Integer,
    Launch,
    Operand,
    Real,
    Request,
    Scratch,
    Word,
    plans,
    row_major_strides,
)
from ctensor._backends.cuda.planners import teams
from ctensor._backends.cuda.planners.layout import (
    Dim,
    index_bits,
    layout_of,
    lies_in_packs,
    merged_dims,
    operands_of,
    pack_size,
)
from ctensor._backends.cuda.planners.teams import BLOCK, FEW_ROUNDS, Teams, blocks_per_line

_SECTOR_BYTES = 32
# More would not fit in registers.
_MOST_COLUMNS = 8


class Reducer(NamedTuple):
    """One of reducers.cuh. Its State takes at most `words` of 8 bytes."""

    c_type: str
    words: int = 1
    options: tuple[Word, Word] = (1.0, 0)
    gives_position: bool = False


def _split_dims(out: Operand, input: Operand, positions: bool) -> tuple[list[Dim], list[Dim]]:
    """The kept dims of [input, out], and the reduced ones of [input, row-major position]."""
    line = tuple(size // kept for size, kept in zip(input.shape, out.shape, strict=True))
    steps = row_major_strides(line) if positions else (0,) * len(line)
    along = input._replace(shape=line)
    return (
        merged_dims([input._replace(shape=out.shape), out]),
        merged_dims([along, along._replace(strides=steps)]),
    )


def _runs_along_memory(input: Operand, kept: Sequence[Dim], reduced: Sequence[Dim]) -> bool:
    if kept[0].size == 1 or reduced[0].size == 1:
        return kept[0].size == 1
    is_scattered = len(reduced) > 1 and reduced[0].size * input.dtype.itemsize < _SECTOR_BYTES
    if is_scattered and kept[0].strides[0] < reduced[1].strides[0]:
        return False
    return reduced[0].strides[0] < kept[0].strides[0]


def _choose_teams(
    out: Operand, input: Operand, kept: list[Dim], reduced: list[Dim], hardware: Hardware
) -> Teams:
    count, length, pack = out.numel, math.prod(dim.size for dim in reduced), pack_size([input])
    if _runs_along_memory(input, kept, reduced):
        if len(reduced) == 1:
            width = teams.row_width(length, pack) if reduced[0].strides[0] == 1 else 1
        else:
            dims = [dim for dim in reduced + kept if dim.size > 1]
            width = pack if dims[0].size % pack == 0 and lies_in_packs(input, 0, dims, pack) else 1
        return teams.rows(count, length, width, hardware, BLOCK, FEW_ROUNDS)
    pack = min(pack, _MOST_COLUMNS)
    is_packed = (
        kept[0].size % pack == 0
        and lies_in_packs(input, 0, [dim for dim in kept + reduced if dim.size > 1], pack)
        and lies_in_packs(out, 1, kept, pack)
    )
    return teams.columns(count, length, pack if is_packed else 1, hardware, BLOCK, FEW_ROUNDS)


def _plan(reducer: Reducer, request: Request) -> list[Launch]:
    out, input = operands_of(request)
    kept, reduced = _split_dims(out, input, reducer.gives_position)
    team = _choose_teams(out, input, kept, reduced, request.hardware)
    shares = blocks_per_line(team, input, request.hardware)
    partials = Address(Scratch(out.numel * shares * reducer.words * 8)) if shares > 1 else 0

    bits = index_bits(kept + reduced)
    lines = layout_of(kept, bits)
    # The usual case has a kernel of its own, with no division in its loop.
    steps = layout_of(reduced, bits, capacity=1 if len(reduced) == 1 else None)
    op = "reduce::" + reducer.c_type.format(T=input.c_type, Index=f"uint{bits}_t")
    sizes = (out.numel, input.numel // out.numel)
    first = Launch(
        f"reduce::lines<{op}, {team.c_type}, {lines.c_type}, {steps.c_type}>",
        (team.blocks, shares),
        team.block,
        [out.data, partials, input.data, *sizes, *reducer.options, *lines.words, *steps.words],
    )
    if shares == 1:
        return [first]
    last = teams.rows(out.numel, shares, 1, request.hardware, BLOCK)
    arguments = [out.data, partials, out.numel, shares, *reducer.options]
    return [first, Launch(f"reduce::finish<{op}>", (last.blocks,), last.block, arguments)]


for _name, _dtypes, _reducer in [
    ("sum", EVERY_DTYPE, Reducer("Sum<{T}>", options=(Real(0), 0))),
    ("prod", EVERY_DTYPE, Reducer("Product<{T}>")),
    ("amax", EVERY_DTYPE, Reducer("Extreme<{T}, true>")),
    ("amin", EVERY_DTYPE, Reducer("Extreme<{T}, false>")),
    ("argmax", EVERY_DTYPE, Reducer("ExtremePosition<{T}, true, {Index}>", 2, gives_position=True)),
    (
        "argmin",
        EVERY_DTYPE,
        Reducer("ExtremePosition<{T}, false, {Index}>", 2, gives_position=True),
    ),
    ("norm2", FLOATS, Reducer("Norm<{T}>", 3)),
    ("var", FLOATS, Reducer("Variance<{T}>", 5, options=(Real(0), Integer(1)))),
]:
    plans(_name, _dtypes)(functools.partial(_plan, _reducer))
