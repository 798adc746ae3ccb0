"""The order in which elementwise kernels walk their operands."""

from __future__ import annotations

import functools
from collections.abc import Sequence

Dims = tuple[int, ...]
Geometry = tuple[Dims, Dims]  # sizes and strides


def broadcast_strides(geometry: Geometry, rank: int) -> Dims:
    own = [0 if size == 1 else stride for size, stride in zip(*geometry, strict=True)]
    return (*[0] * (rank - len(own)), *own)


@functools.lru_cache(1024)
def shared_order(output: Geometry, *inputs: Geometry) -> Dims | None:
    """The output's dims, outermost first, or None if an input lies in another order."""
    sizes, strides = output
    dims = [dim for dim, size in enumerate(sizes) if size > 1]
    dims.sort(key=strides.__getitem__, reverse=True)
    for geometry in inputs:
        steps = broadcast_strides(geometry, len(sizes))
        taken = [steps[dim] for dim in dims if steps[dim]]
        if taken != sorted(taken, reverse=True):
            return None
    return None if 0 in [strides[dim] for dim in dims] else tuple(dims)


def merged(output: Geometry, operands: Sequence[Geometry]) -> tuple[Dims, list[Dims]]:
    """The fewest dims that describe all of `operands`: their sizes, and each operand's strides."""
    order = shared_order(output)
    assert order is not None
    all_strides = [broadcast_strides(operand, len(output[0])) for operand in operands]
    sizes: list[int] = []
    columns: list[list[int]] = []
    for dim in order:
        size, column = output[0][dim], [strides[dim] for strides in all_strides]
        if columns and columns[-1] == [stride * size for stride in column]:
            sizes[-1], columns[-1] = sizes[-1] * size, column
        else:
            sizes.append(size)
            columns.append(column)
    return tuple(sizes), list(zip(*columns, strict=True))
