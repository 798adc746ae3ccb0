"""Copies within one device, which also broadcast, convert and fill."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ctensor._backends.cuda.plan import (
    EVERY_DTYPE,
    Element,
    Hardware,
    Launch,
    Operand,
    Request,
    Step,
    blocks_for,
    plans,
)
from ctensor._backends.cuda.planners.elementwise import LARGE
from ctensor._backends.cuda.planners.formulas import plan_kernel
from ctensor._backends.cuda.planners.layout import (
    Dim,
    as_bits,
    index_bits,
    layout_of,
    merged_dims,
    operands_of,
)

THREADS = 256
# A narrower dim would leave most of a tile's threads idle, and the caches serve it well enough.
NARROWEST_TILED = 8


@plans("copy", EVERY_DTYPE)
def _plan(request: Request) -> list[Step]:
    target, source = operands_of(request)
    return plan_copy(target, source, request.hardware)


def plan_copy(target: Operand, source: Operand, hardware: Hardware) -> list[Step]:
    """`source` has any dtype, and broadcasts to `target`."""
    if target.numel == 0:
        return []
    if source.dtype is target.dtype and not isinstance(source.data, Element):
        target, source = as_bits(target), as_bits(source)
    columns, *outer = merged_dims([target, source])
    if target.numel >= LARGE and columns.strides[0] == 1 and columns.strides[1] > 1:
        for place, rows in enumerate(outer):
            if rows.strides[1] == 1 and min(rows.size, columns.size) >= NARROWEST_TILED:
                batch = outer[:place] + outer[place + 1 :]
                return [_plan_transpose(target, source, rows, columns, batch, hardware)]
    return [plan_kernel("copy", target.dtype, [target, source])]


def _plan_transpose(
    target: Operand,
    source: Operand,
    rows: Dim,
    columns: Dim,
    batch: Sequence[Dim],
    hardware: Hardware,
) -> Launch:
    # Larger tiles keep more loads in flight, if the matrix fills them and they fill the device.
    plenty = target.numel >= 4 * hardware.multiprocessors * 64**2
    side = 64 if plenty and min(rows.size, columns.size) > 32 and target.dtype.itemsize < 8 else 32
    tiles = [
        Dim(blocks_for(columns.size, side), (side, side * columns.strides[1], 0, side)),
        Dim(blocks_for(rows.size, side), (side * rows.strides[0], side, side, 0)),
        *(Dim(size, (*strides, 0, 0)) for size, strides in batch),
    ]
    layout = layout_of(tiles, index_bits([columns, rows, *batch]))
    matrix = [rows.size, columns.size, rows.strides[0], columns.strides[1]]
    return Launch(
        f"transpose::copy<{target.c_type}, {source.c_type}, {side}, {layout.c_type}>",
        (math.prod(dim.size for dim in tiles),),
        (THREADS,),
        [target.data, source.data, *layout.words, *matrix],
    )
