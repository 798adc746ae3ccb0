"""Cutting a tensor into pieces as NumPy does, and building one from pieces."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import cast

from ctensor._core import Tensor
from ctensor.dtypes import promote_types
from ctensor.ops._declare import FUNCTION, composite, export
from ctensor.ops._types import Ints, Shape, Tensors
from ctensor.ops.arrangements import atleast_2d, atleast_3d, meshgrid, tensors_among
from ctensor.ops.copies import cat, stack
from ctensor.ops.ranges import positions


def _cut_at(input: Tensor, cuts: Ints, dim: int) -> tuple[Tensor, ...]:
    bounds = 0, *cast(Shape, cuts), input.size(dim)
    return tuple(input._slice(dim, start, end, 1) for start, end in itertools.pairwise(bounds))


@composite()
def tensor_split(input: Tensor, sections: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into exactly `sections` pieces, of which the first may be one longer, or at given places."""
    if sections <= 0:
        raise RuntimeError(f"number of sections must be larger than 0, got {sections}")
    size, longer = divmod(input.size(dim), sections)
    sizes = [size + 1] * longer + [size] * (sections - longer)
    return _cut_at(input, list(itertools.accumulate(sizes[:-1])), dim)


@composite(overload_of=tensor_split)
def tensor_split_at(input: Tensor, indices: Ints, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut before each of `indices`."""
    return _cut_at(input, indices, dim)


@composite(overload_of=tensor_split)
def tensor_split_by(
    input: Tensor, tensor_indices_or_sections: Tensor, dim: int = 0
) -> tuple[Tensor, ...]:
    """Cut where a tensor says."""
    if tensor_indices_or_sections.ndim > 1:
        raise RuntimeError("tensor_split: tensor_indices_or_sections must have at most one dim")
    return tensor_split(input, tensor_indices_or_sections.tolist(), dim)


def _split_evenly(input: Tensor, where: int | Shape, dim: int, rank: int) -> tuple[Tensor, ...]:
    if input.ndim < rank:
        raise RuntimeError(
            f"this split needs at least {rank} dims, but the tensor has {input.ndim}"
        )
    if isinstance(where, Sequence):
        return tensor_split_at(input, where, dim)
    if operator.index(where) > 0 and input.size(dim) % where:
        raise RuntimeError(f"dim {dim}, of size {input.size(dim)}, is not divisible by {where}")
    return tensor_split(input, where, dim)


@composite()
def hsplit(input: Tensor, indices_or_sections: int | Shape) -> tuple[Tensor, ...]:
    """`tensor_split` between columns. A number of sections must divide the size."""
    return _split_evenly(input, indices_or_sections, int(input.ndim > 1), rank=1)


@composite()
def vsplit(input: Tensor, indices_or_sections: int | Shape) -> tuple[Tensor, ...]:
    """`tensor_split` between rows. A number of sections must divide the size."""
    return _split_evenly(input, indices_or_sections, 0, rank=2)


@composite()
def dsplit(input: Tensor, indices_or_sections: int | Shape) -> tuple[Tensor, ...]:
    """`tensor_split` along the third dim. A number of sections must divide the size."""
    return _split_evenly(input, indices_or_sections, 2, rank=3)


@composite(forms=FUNCTION)
def hstack(tensors: Tensors) -> Tensor:
    """Join vectors end to end, or matrices side by side."""
    parts = [x if x.ndim else x.view(1) for x in tensors]
    return cat(parts, 1 if parts and parts[0].ndim > 1 else 0)


@composite(forms=FUNCTION, aliases=["row_stack"])
def vstack(tensors: Tensors) -> Tensor:
    """Join vectors or matrices one below another."""
    return cat([x if x.ndim > 1 else x.view(1, x.numel()) for x in tensors])


@composite(forms=FUNCTION)
def column_stack(tensors: Tensors) -> Tensor:
    """Join side by side, with each vector as a column."""
    return cat([x if x.ndim > 1 else x.view(x.numel(), 1) for x in tensors], 1)


@composite(forms=FUNCTION)
def dstack(tensors: Tensors) -> Tensor:
    """Join along the third dim, after `atleast_3d`."""
    return cat(atleast_3d(tensors), 2)


@export
def block_diag(*tensors: Tensor) -> Tensor:
    """The matrix with these matrices along its diagonal, and zeros elsewhere."""
    blocks = atleast_2d(tensors_among("block_diag", tensors))
    if not blocks or any(block.ndim > 2 for block in blocks):
        raise RuntimeError("block_diag() needs one or more tensors, of at most 2 dims each")
    heights, widths = zip(*(block.shape for block in blocks), strict=True)
    dtype = functools.reduce(promote_types, (block.dtype for block in blocks))
    matrix: Tensor = blocks[0].new_zeros((sum(heights), sum(widths)), dtype=dtype)
    top = left = 0
    for block, height, width in zip(blocks, heights, widths, strict=True):
        matrix[top : top + height, left : left + width] = block
        top, left = top + height, left + width
    return matrix


@export
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to take one element from each vector. One vector is returned as it is."""
    grids = meshgrid(*tensors)
    if grids[0].ndim != sum(x.ndim for x in tensors_among("cartesian_prod", tensors)):
        raise RuntimeError("cartesian_prod() takes vectors, but was given a 0-D tensor")
    return grids[0] if len(grids) == 1 else stack(grids, -1).flatten(0, -2)


@composite(forms=FUNCTION)
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """A row for each way to choose `r` elements of a vector, in their own order."""
    if input.ndim != 1 or r < 0:
        raise RuntimeError(
            f"combinations() needs a vector and r >= 0, but got {input.ndim} dims and r = {r}"
        )
    if r == 0:
        return input.new_empty(0)
    candidates, gap = positions(len(input), input), int(not with_replacement)
    count = math.comb(len(input) + (r - 1) * (1 - gap), r)
    if count == 0:
        return input[candidates.new_empty(0, r)]
    # Allocating first refuses a result that is too large, before any work is done.
    result = input.new_empty(count, r)
    chosen = candidates.new_full((1, 1), -gap)
    for still_to_choose in reversed(range(r)):
        leaves_enough = candidates[: len(input) - gap * still_to_choose]
        rows, following = (leaves_enough >= chosen[:, -1:] + gap).nonzero(as_tuple=True)
        chosen = column_stack([chosen[rows], following])
    return result.copy_(input[chosen[:, 1:]])
