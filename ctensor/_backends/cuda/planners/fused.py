"""Spells a group of elementwise kernels as an instance of fused.cu's template.

Shapes, strides and numbers are arguments, so groups of one structure share a compiled kernel.
"""

from __future__ import annotations

from collections.abc import Sequence

from ctensor import dtypes
from ctensor._backends.cuda.plan import (
    MOST_ARGUMENT_WORDS,
    Element,
    FaultRecord,
    Launch,
    Operand,
    Request,
    Word,
    blocks_for,
    plans,
    temporary,
)
from ctensor._backends.cuda.planners.elementwise import LARGE, THREADS, fits_packs
from ctensor._backends.cuda.planners.formulas import can_fault, formula_of, plan_kernel
from ctensor._backends.cuda.planners.layout import (
    Dim,
    layout_of,
    merged_dims,
    operands_of,
    pack_size,
)
from ctensor._backends.cuda.recipes import RECIPES, Member, Recipe


@plans("fused", [dtypes.float32], reads=[0])
def _plan(request: Request) -> list[Launch]:
    recipe, operands = RECIPES[request.params[0]], operands_of(request)
    dims = merged_dims(operands)
    layout = layout_of(dims)
    if 2 * len(operands) + len(layout.words) + 2 > MOST_ARGUMENT_WORDS:
        return _one_by_one(recipe, operands)

    read = _read_before_written(recipe.members) - recipe.locals
    written = {member.places[0] for member in recipe.members} - recipe.locals
    advancing = {place for place in read if dims[0].strides[place]}
    in_memory = [operands[place] for place in read | written]
    count, rounds = _work_of_a_thread(operands, dims, pack_size(in_memory), len(advancing))
    repeating = read - advancing if count > 1 else set()
    kinds = [
        _kind_of(operand, place in read, place in written, place in repeating)
        for place, operand in enumerate(operands)
    ]
    members = ", ".join(_type_of(member, operands) for member in recipe.members)
    form = f"{layout.c_type}, {count}, {rounds}"
    kernel = f"fused::apply<elementwise::Types<{members}>, {form}, {', '.join(kinds)}>"

    numel = operands[0].numel
    words = [word for operand in operands for word in _argument_words(operand)]
    may_fault = any(can_fault(member.kernel, member.dtype) for member in recipe.members)
    words += [*layout.words, numel, FaultRecord() if may_fault else 0]
    return [Launch(kernel, (blocks_for(numel, THREADS * count * rounds),), (THREADS,), words)]


def _read_before_written(members: Sequence[Member]) -> set[int]:
    read: set[int] = set()
    for _, _, (output, *inputs) in reversed(members):
        read = (read - {output}) | set(inputs)
    return read


def _work_of_a_thread(
    operands: Sequence[Operand], dims: Sequence[Dim], count: int, loads: int
) -> tuple[int, int]:
    """The elements in a pack, and enough rounds to keep several loads in flight.

    A small group is spread over as many threads as it has elements, whatever its alignment.
    """
    if operands[0].numel < LARGE:
        return 1, 1
    if fits_packs(operands, dims, count):
        return count, 2 if loads <= 2 else 1
    return 1, 4 if loads <= 2 else 2 if loads <= 4 else 1


def _kind_of(operand: Operand, is_read: bool, is_written: bool, repeats: bool) -> str:
    if isinstance(operand.data, Element):
        return "Number"
    flags = ", ".join(str(flag).lower() for flag in (is_read, is_written, repeats))
    return f"fused::Array<{operand.c_type}, {flags}>"


def _type_of(member: Member, operands: Sequence[Operand]) -> str:
    formula = formula_of(member.kernel, member.dtype, [operands[place] for place in member.places])
    return f"fused::Member<{formula}, {', '.join(map(str, member.places))}>"


def _argument_words(operand: Operand) -> list[Word]:
    return [operand.data] if isinstance(operand.data, Element) else [operand.data, 0]


def _one_by_one(recipe: Recipe, operands: Sequence[Operand]) -> list[Launch]:
    """For dozens of operands whose many dims do not merge: their strides overflow the arguments."""
    in_memory = [
        temporary(operand.dtype, operand.shape) if place in recipe.locals else operand
        for place, operand in enumerate(operands)
    ]
    return [
        plan_kernel(kernel, dtype, [in_memory[place] for place in places])
        for kernel, dtype, places in recipe.members
    ]
