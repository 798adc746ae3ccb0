"""Running sums, products and extremes, of contiguous operands."""

from __future__ import annotations

import functools
import math

from ctensor._backends.cuda.plan import (
    EVERY_DTYPE,
    FLOATS,
    INTEGERS,
    Address,
    Integer,
    Launch,
    Request,
    Scratch,
    Word,
    blocks_for,
    plans,
)
from ctensor._backends.cuda.planners.layout import operands_of
from ctensor._backends.cuda.planners.teams import WARP, power_of_two_from

# These two are as in scan.cu.
THREADS, ITEMS = 256, 8
MAX_BLOCK_DEPTH = 64
LARGEST_STATE_BYTES = 24
BLOCKS_PER_MULTIPROCESSOR = 8
# A shorter line is over before a second launch would have begun.
FEWEST_TILES_TO_CUT = 8


def _plan_scan(state: str, request: Request) -> list[Launch]:
    out, x, *factors = operands_of(request)
    (dim,) = request.params
    slabs, length, inner = math.prod(x.shape[:dim]), x.shape[dim], math.prod(x.shape[dim + 1 :])
    members = power_of_two_from(blocks_for(length, ITEMS))
    columns = min(power_of_two_from(inner), max(WARP, THREADS // members))
    members = min(members, THREADS // columns)
    depth = min(THREADS // (columns * members), MAX_BLOCK_DEPTH)
    blocks = blocks_for(inner, columns) * blocks_for(slabs, depth)

    tiles = blocks_for(length, members * ITEMS)
    room = BLOCKS_PER_MULTIPROCESSOR * request.hardware.multiprocessors // blocks
    # Cutting reads everything twice, which pays only if it sets far more threads to work.
    is_cut = tiles >= FEWEST_TILES_TO_CUT and room >= 4
    span_length = blocks_for(tiles, room if is_cut else 1) * members * ITEMS
    spans = blocks_for(length, span_length)
    totals: Word = Address(Scratch(slabs * inner * spans * LARGEST_STATE_BYTES)) if is_cut else 0

    kernel = f"scan::spans<scans::{state}<Wide<{x.c_type}>>, {x.c_type}, {out.c_type}>"
    shape: list[Word] = [slabs, length, inner, spans, span_length, Integer(1)]
    words = [totals, x.data, factors[0].data if factors else 0, *shape]
    targets: list[Word] = [0, out.data] if is_cut else [out.data]
    block = (columns, members, depth)
    return [Launch(kernel, (blocks, spans), block, [target, *words]) for target in targets]


for _kernel, _state, _dtypes in (
    ("cumsum", "Sum", FLOATS + INTEGERS),
    ("cumprod", "Product", INTEGERS),
    ("cumprod", "ScaledProduct", FLOATS),
    ("logcumsumexp", "LogSumExp", FLOATS),
    ("recurrence", "ScaledRecurrence", FLOATS),
    ("running_argmax", "ArgMax", EVERY_DTYPE),
    ("running_argmin", "ArgMin", EVERY_DTYPE),
):
    plans(_kernel, _dtypes, reads=[0])(functools.partial(_plan_scan, _state))
