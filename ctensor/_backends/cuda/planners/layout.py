"""Reduces operands to the fewest dims that describe them, and those to the `Layout` of layout.cuh."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

from ctensor import dtypes
from ctensor._backends.cuda.plan import (
    VECTOR_BYTES,
    Address,
    Element,
    Operand,
    Request,
    Word,
    blocks_for,
    row_major_strides,
)

_INTEGER_OF_SIZE = {1: dtypes.uint8, 2: dtypes.int16, 4: dtypes.int32, 8: dtypes.int64}


class Dim(NamedTuple):
    size: int
    strides: tuple[int, ...]  # one for each operand


class Layout(NamedTuple):
    c_type: str
    words: list[int]


def operands_of(request: Request) -> Sequence[Operand]:
    """The operands of a kernel that has no optional ones."""
    return cast(Sequence[Operand], request.operands)


def pointers_to(*operands: Operand | None) -> list[Word]:
    """A null pointer stands for an operand that was left out."""
    return [0 if operand is None else operand.data for operand in operands]


def view_of(
    base: Operand, shape: tuple[int, ...], strides: tuple[int, ...] | None = None, offset: int = 0
) -> Operand:
    """It starts `offset` elements into `base`, and is row-major unless it is given strides."""
    start, nbytes = cast(Address, base.data), offset * base.dtype.itemsize
    data = Address(start.base, start.offset + nbytes)
    aligned = base.aligned and nbytes % VECTOR_BYTES == 0
    return Operand(data, base.dtype, shape, strides or row_major_strides(shape), aligned)


def batch_of(matrices: Operand) -> Operand:
    """All but its last two dims."""
    return matrices._replace(shape=matrices.shape[:-2], strides=matrices.strides[:-2])


def as_bits(operand: Operand) -> Operand:
    """Moving an element depends on its size alone, so dtypes of one size can share a kernel."""
    return operand._replace(dtype=_INTEGER_OF_SIZE[operand.dtype.itemsize])


def _stride_from_end(operand: Operand, place: int) -> int:
    broadcasts = place > len(operand.shape) or operand.shape[-place] == 1
    return 0 if broadcasts else operand.strides[-place]


def merged_dims(operands: Sequence[Operand], reorder: bool = True) -> list[Dim]:
    """The dims of the first operand, to which the others broadcast, innermost first.

    Dims of size 1 go, though one dim always remains, and neighbours become one where every operand
    steps through them evenly. `reorder` first sorts them as the first operand lies in memory.
    """
    dims = [
        Dim(size, tuple(_stride_from_end(operand, place) for operand in operands))
        for place, size in enumerate(reversed(operands[0].shape), 1)
        if size != 1
    ]
    if reorder:
        dims.sort(key=lambda dim: dim.strides[0])
    merged = dims[:1] or [Dim(1, (1,) + (0,) * (len(operands) - 1))]
    for dim in dims[1:]:
        size, strides = merged[-1]
        if dim.strides == tuple(size * stride for stride in strides):
            merged[-1] = Dim(size * dim.size, strides)
        else:
            merged.append(dim)
    return merged


def pack_size(operands: Iterable[Operand]) -> int:
    """How many elements of the widest operand one instruction can move."""
    return VECTOR_BYTES // max(
        x.dtype.itemsize for x in operands if not isinstance(x.data, Element)
    )


def lies_in_packs(operand: Operand, place: int, dims: Sequence[Dim], count: int) -> bool:
    """Whether each row of the operand at `place` is dense, and starts with an aligned pack."""
    inner, *outer = (dim.strides[place] for dim in dims)
    return operand.aligned and inner == 1 and all(stride % count == 0 for stride in outer)


def index_bits(dims: Sequence[Dim]) -> int:
    """32 if every position and offset leaves the top bit of so many clear, or else 64."""
    positions, offsets = 1, [0] * len(dims[0].strides)
    for size, strides in dims:
        positions *= size
        offsets = [far + (size - 1) * step for far, step in zip(offsets, strides, strict=True)]
    return 32 if max(positions, *offsets) < 2**31 else 64


def divisor_words(value: int, bits: int) -> list[int]:
    """The `Divisor` of layout.cuh, by Granlund and Montgomery's method."""
    shift = (value - 1).bit_length()
    return [value, 2**bits * (2**shift - value) // value + 1, shift]


def layout_of(dims: Sequence[Dim], bits: int | None = None, capacity: int | None = None) -> Layout:
    """Unless it is given, the capacity is rounded up so that the usual ranks share a kernel."""
    bits, capacity = bits or index_bits(dims), capacity or 4 * blocks_for(len(dims), 4)
    words = [word for size, strides in dims for word in (*divisor_words(size, bits), *strides)]
    unused = [0] * (len(words) // len(dims) * (capacity - len(dims)))
    c_type = f"Layout<uint{bits}_t, {len(dims[0].strides)}, {capacity}>"
    return Layout(c_type, [len(dims), *words, *unused])
