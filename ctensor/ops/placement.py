"""`take`, `put`, `index_fill`, `slice_scatter` and their kin, made of indexing.py and the views."""

from __future__ import annotations

import math
from typing import cast

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.ops import _gather, _views
from ctensor.ops._declare import EVERY_FORM, FUNCTION, LINEAR, composite, update
from ctensor.ops._types import Ints, Mask, Operand, Shape
from ctensor.ops.arrangements import atleast_1d
from ctensor.ops.indexing import (
    check_slices,
    coordinates,
    gather,
    index_along,
    index_put,
    index_select,
)
from ctensor.ops.shapes import broadcast_shapes, flatten


def _checked_int64(name: str, index: Tensor) -> Tensor:
    if index.dtype is not dtypes.int64:
        raise RuntimeError(f"{name}() expected an index of int64, but got {index.dtype}")
    return index


@composite()
def take(input: Tensor, index: Tensor) -> Tensor:
    """The elements at `index`, counting as if `input` were flat."""
    return flatten(input)._index([_checked_int64("take", index)])


@composite(forms=EVERY_FORM)
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Write or add `source` to the places that `take` would read."""
    if index.numel() != source.numel():
        raise IndexError(f"put() got {index.numel()} indices for {source.numel()} source elements")
    places = flatten(_checked_int64("put", index))
    return index_put(flatten(input), [places], flatten(source), accumulate).view(input.shape)


@composite()
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, but the other dims broadcast and an index may be negative."""
    if dim is None:
        return take(input, flatten(indices))
    if input.ndim != indices.ndim:
        raise RuntimeError(
            f"take_along_dim() needs as many dims in indices as in input, not {indices.ndim} and {input.ndim}"
        )
    size, dim = input.size(dim), _views.wrapped_dim(input, dim)
    before = broadcast_shapes(input.shape[:dim], indices.shape[:dim])
    after = broadcast_shapes(input.shape[dim + 1 :], indices.shape[dim + 1 :])
    indices = _checked_int64("take_along_dim", indices).where(indices >= 0, indices + size)
    return gather(input.expand(*before, -1, *after), dim, indices.expand(*before, -1, *after))


@update(
    input=lambda grad, dim, index: index_fill(grad, dim, index, 0),
    value=lambda grad, dim, index: grad.where(
        grad.new_zeros(grad.shape, dtype=dtypes.bool).index_fill_(dim, index, True), 0
    ),
    tangent=LINEAR,
)
def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """Set the slices along `dim` that `index` names to a number or a 0-d tensor."""
    target = atleast_1d(input)
    _gather.put(target, index_along(target, dim, index), input.new_empty(()).fill_(value), False)
    return input


@update(
    input=lambda grad, dim, index: index_fill(grad, dim, index, 0),
    source=lambda grad, dim, index, source_shape: index_select(grad, dim, index).view(source_shape),
    tangent=LINEAR,
)
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """Write each slice of `source` over the slice along `dim` that `index` names."""
    target, slices = atleast_1d(input, source)
    indices = index_along(target, dim, index)
    check_slices("index_copy", input, dim, index, source)
    _gather.put(target, indices, slices, False, False)
    return input


@composite(forms=EVERY_FORM)
def masked_scatter(input: Tensor, mask: Mask, source: Tensor) -> Tensor:
    """`input`, with the elements of `source` in turn wherever `mask` is true."""
    shape = broadcast_shapes(input.shape, mask.shape)
    places = coordinates(flatten(mask.expand(shape))).squeeze(1)
    if len(places) > source.numel():
        raise RuntimeError(
            f"masked_scatter() has {len(places)} places to fill, but only {source.numel()} source elements"
        )
    return put(input.expand(shape), places, flatten(source)[: len(places)])


@composite()
def argwhere(input: Tensor) -> Tensor:
    """One row of coordinates for each nonzero element."""
    return coordinates(input)


@composite(forms=FUNCTION)
def unravel_index(indices: Tensor, shape: Ints) -> tuple[Tensor, ...]:
    """The coordinates in `shape` of flat positions, which wrap round: a tensor for each dim."""
    sizes = cast(Shape, shape)
    if indices.is_floating_point() or indices.dtype is dtypes.bool:
        raise TypeError(f"unravel_index() expected integer indices, but got {indices.dtype}")
    if min(sizes, default=1) < (indices.numel() > 0):
        raise ValueError(f"unravel_index() cannot find a position in shape {list(sizes)}")
    return tuple(
        indices.long() // math.prod(sizes[dim + 1 :]) % size for dim, size in enumerate(sizes)
    )


def _written(copy: Tensor, part: Tensor, src: Tensor) -> Tensor:
    if src.shape != part.shape:
        raise RuntimeError(
            f"expected src to have the shape {list(part.shape)} of the part that it replaces, "
            f"but got {list(src.shape)}"
        )
    part.copy_(src)
    return copy


@composite()
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy with `src` in place of `select(dim, index)`."""
    copy = input.clone()
    return _written(copy, copy.select(dim, index), src)


@composite()
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """A copy with `src` in place of `start:end:step` along a dim."""
    copy, end = input.clone(), input.size(dim) if end is None else end
    return _written(copy, copy._slice(dim, start or 0, end, step), src)


@composite()
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """A copy with `src` in place of `diagonal(offset, dim1, dim2)`."""
    copy = input.clone()
    return _written(copy, copy.diagonal(offset, dim1, dim2), src)


@composite()
def as_strided_scatter(
    input: Tensor, src: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None
) -> Tensor:
    """A row-major copy with `src` in place of its `as_strided(size, stride, storage_offset)`."""
    copy = flatten(input).clone()
    return _written(copy, copy.as_strided(size, stride, storage_offset), src).view(input.shape)
