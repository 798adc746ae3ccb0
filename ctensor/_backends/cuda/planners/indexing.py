"""Reading and writing the elements that tensors of indices choose."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ctensor import dtypes
from ctensor._backends.cuda.plan import (
    EVERY_DTYPE,
    INTEGERS,
    MOST_ARGUMENT_WORDS,
    FaultRecord,
    Integer,
    Launch,
    Operand,
    Request,
    Word,
    blocks_for,
    plans,
)
from ctensor._backends.cuda.planners.layout import (
    Dim,
    as_bits,
    layout_of,
    lies_in_packs,
    merged_dims,
    operands_of,
    pack_size,
)

THREADS = 256
# The place among the parameters of the stride along which the first index chooses.
FIRST_STRIDE = 2


@plans("gather", EVERY_DTYPE, reads=[FIRST_STRIDE])
def _plan_gather(request: Request) -> list[Launch]:
    return [_plan_move("Gather", request)]


@plans("scatter", EVERY_DTYPE, reads=[FIRST_STRIDE])
def _plan_scatter(request: Request) -> list[Launch]:
    return [_plan_move("Scatter", request)]


def _plan_accumulate(combine: str, request: Request) -> list[Launch]:
    """One element a thread, so that a warp's atomics fall on neighbouring addresses."""
    operands = operands_of(request)
    dims = merged_dims(operands, reorder=False)
    return [_launch(f"Accumulate<combine::{combine}>", operands, dims, 1)]


for _name, _combine in dict(add="Sum", prod="Product", amax="Maximum", amin="Minimum").items():
    plans(f"scatter_{_name}", (*INTEGERS, dtypes.bool, dtypes.float32, dtypes.float64))(
        functools.partial(_plan_accumulate, _combine)
    )


def _plan_move(action: str, request: Request) -> Launch:
    """Where one index chooses whole rows, as in an embedding, they move in packs."""
    target, source, *indices = operands_of(request)
    operands = [as_bits(target), as_bits(source), *indices]
    dims, count = merged_dims(operands, reorder=False), pack_size([target])
    in_packs = (
        dims[0].strides[2:] == (0,)
        and dims[0].size % count == request.params[0] % count == 0
        and lies_in_packs(target, 0, dims, count)
        and lies_in_packs(source, 1, dims, count)
    )
    return _launch(action, operands, dims, count if in_packs else 1)


def _launch(action: str, operands: Sequence[Operand], dims: Sequence[Dim], count: int) -> Launch:
    target, source, *indices = operands
    # Each round holds all its indices in registers.
    is_few = len(indices) <= 4
    rounds, layout = 4 if is_few else 1, layout_of(dims, capacity=None if is_few else len(dims))
    words: list[Word] = [target.data, source.data, Integer(0)]
    for number, index in enumerate(indices):
        words += [index.data, Integer(1 + 2 * number), Integer(2 + 2 * number)]
    words += [*layout.words, target.numel, FaultRecord()]
    if len(words) > MOST_ARGUMENT_WORDS:
        raise RuntimeError(
            f"{len(indices)} index tensors over {len(dims)} dims are more than a CUDA kernel can "
            "be given: flatten some of the dims"
        )
    return Launch(
        f"indexing::transfer<indexing::{action}, {target.c_type}, {count}, {rounds}, "
        f"{len(indices)}, {layout.c_type}>",
        (blocks_for(target.numel, THREADS * count * rounds),),
        (THREADS,),
        words,
    )
