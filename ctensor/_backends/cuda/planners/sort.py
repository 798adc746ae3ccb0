"""Sorting lines, and searching sorted ones. The operands are contiguous."""

from __future__ import annotations

from typing import NamedTuple

from ctensor import dtypes
from ctensor._backends.cuda.plan import (
    EVERY_DTYPE,
    FLOATS,
    Address,
    Integer,
    Launch,
    Operand,
    Request,
    Scratch,
    Step,
    Word,
    blocks_for,
    plans,
    temporary,
)
from ctensor._backends.cuda.planners.copy import plan_copy
from ctensor._backends.cuda.planners.layout import divisor_words, operands_of, view_of

# These are as in sort.cu.
THREADS, ITEMS = 256, 8
TILE = THREADS * ITEMS

SORTED_DTYPES = (*FLOATS, dtypes.int32, dtypes.int64)


class _Stage(NamedTuple):
    """Each line's `length` entries, in sorted runs of `run`."""

    length: int
    run: int

    def regrouped(self, group: int, kept: int) -> _Stage:
        """After each `group` entries have become one run, which is cut off after `kept`."""
        run = min(group, kept)
        groups, rest = divmod(self.length, group)
        return _Stage(groups * run + min(rest, run), run)


def sorting_steps(out: Operand, x: Operand, descending: Word) -> list[Launch]:
    """`out` gets the first positions of each sorted line of `x`, as many as it has room for."""
    length, kept = x.shape[-1], out.shape[-1]
    lines, tiles = x.numel // length, blocks_for(length, TILE)
    stages = [_Stage(length, 1).regrouped(TILE, kept)]
    while stages[-1].length > stages[-1].run:
        stages.append(stages[-1].regrouped(2 * stages[-1].run, kept))

    word_bytes = 8 if x.dtype.itemsize == 8 or length >= 2**32 else 4
    word = f"uint{8 * word_bytes}_t"
    buffers = [Address(Scratch(lines * stage.length * 2 * word_bytes)) for stage in stages[:2]]
    words: list[list[Word]] = [[buffers[i % 2], 0, *stage] for i, stage in enumerate(stages)]
    words[-1] = [0, out.data, *stages[-1]]

    bits = (min(max(length, ITEMS), TILE) - 1).bit_length()
    steps = [
        Launch(
            f"sort::sort_tiles<{x.c_type}, {word}>",
            (blocks_for(lines, TILE >> bits) * tiles,),
            (THREADS,),
            [*words[0], x.data, lines, length, tiles, bits, descending],
        )
    ]
    for i, stage in enumerate(stages[1:], 1):
        pairs, tiles = blocks_for(stage.length, stage.run), blocks_for(stage.run, TILE)
        arguments = [*words[i], *words[i - 1], pairs, tiles]
        grid = (lines * pairs * tiles,)
        steps.append(Launch(f"sort::merge_pairs<{word}>", grid, (THREADS,), arguments))
    return steps


@plans("argsort", SORTED_DTYPES)
@plans("top_positions", SORTED_DTYPES)
def _plan_sort(request: Request) -> list[Launch]:
    out, x = operands_of(request)
    return sorting_steps(out, x, Integer(0))


@plans("ranked_position", SORTED_DTYPES, reads=[1])
def _plan_rank(request: Request) -> list[Step]:
    out, x = operands_of(request)
    (wanted,) = request.params
    firsts = temporary(out.dtype, (*x.shape[:-1], wanted))
    lasts = view_of(firsts, out.shape, firsts.strides, wanted - 1)
    return [*sorting_steps(firsts, x, Integer(0)), *plan_copy(out, lasts, request.hardware)]


@plans("searchsorted", EVERY_DTYPE)
def _plan_search(request: Request) -> list[Launch]:
    out, bounds, values = operands_of(request)
    length = bounds.shape[-1]
    share = divisor_words(out.numel // (bounds.numel // length), 64)
    words = [out.data, bounds.data, values.data, out.numel, length, *share, Integer(0)]
    grid = (blocks_for(out.numel, THREADS),)
    return [Launch(f"search::find_places<{values.c_type}>", grid, (THREADS,), words)]
