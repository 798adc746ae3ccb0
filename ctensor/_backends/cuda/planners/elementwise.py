"""Chooses the form of elementwise.cu's kernel that applies a formula to given operands."""

from __future__ import annotations

from collections.abc import Sequence

from ctensor._backends.cuda.plan import Element, FaultRecord, Launch, Operand, Word, blocks_for
from ctensor._backends.cuda.planners.layout import (
    Dim,
    layout_of,
    lies_in_packs,
    merged_dims,
    pack_size,
)

THREADS = 256
# Below this many elements the launch takes longer than the work, so a quicker form of a kernel
# would not repay the time to compile it.
LARGE = 1 << 16


def plan_formula(formula: str, operands: Sequence[Operand], can_fault: bool = False) -> Launch:
    """`formula` is a C++ type. The operands are the output, and then the formula's arguments."""
    output, *inputs = operands
    dims = merged_dims(operands)
    tensors = [x for x in inputs if not isinstance(x.data, Element)]
    # A number takes the type of a tensor, so that `x + 1` and `x + y` are one kernel.
    stand_in = (tensors or [output])[-1]
    stored = [(stand_in if isinstance(x.data, Element) else x).c_type for x in operands]
    is_large = output.numel >= LARGE
    count = pack_size(operands)
    if (is_large or len(set(stored)) == 1) and fits_packs(operands, dims, count):
        rounds = 2
    elif is_large:
        count, rounds = 1, 4
    else:
        count, rounds, stored = 1, 1, ["elementwise::AnyDType"] * len(operands)

    layout = layout_of(dims)
    words = [output.data, output.dtype.code, *(word for x in inputs for word in _input_words(x))]
    return Launch(
        f"elementwise::apply<{formula}, {layout.c_type}, {count}, {rounds}, {', '.join(stored)}>",
        (blocks_for(output.numel, THREADS * count * rounds),),
        (THREADS,),
        [*words, *layout.words, output.numel, FaultRecord() if can_fault else 0],
    )


def fits_packs(operands: Sequence[Operand], dims: Sequence[Dim], count: int) -> bool:
    return (len(dims) == 1 or dims[0].size % count == 0) and all(
        lies_in_packs(operand, place, dims, count) or (place > 0 and dims[0].strides[place] == 0)
        for place, operand in enumerate(operands)
    )


def _input_words(operand: Operand) -> list[Word]:
    if isinstance(operand.data, Element):
        return [0, operand.dtype.code, operand.data]
    return [operand.data, operand.dtype.code, 0.0, 0]
