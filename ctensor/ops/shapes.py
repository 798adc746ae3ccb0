"""Reshaping, broadcasting, moving dims, `flip`, `roll` and `repeat`."""

from __future__ import annotations

import math
from typing import cast

from ctensor._container import MAX_DIMS
from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.layouts import contiguous_format
from ctensor.ops import _gather, _views
from ctensor.ops._declare import INTERNAL, LINEAR, METHOD, attribute, composite, export, primitive
from ctensor.ops._types import Ints, Shape
from ctensor.ops.copies import cat
from ctensor.ops.ranges import positions


def distinct_dims(input: Tensor, dims: Ints) -> list[int]:
    wrapped = [_views.wrapped_dim(input, dim) for dim in cast(Shape, dims)]
    if len(set(wrapped)) < len(wrapped):
        raise RuntimeError(f"a dim appears multiple times in the list of dims {dims}")
    return wrapped


@primitive(
    input=lambda grad, input_shape: reshape(grad, input_shape),
    tangent=LINEAR,
    forms=INTERNAL,
    node="UnsafeViewBackward0",
)
def reshaped_copy(input: Tensor, shape: Shape) -> Tensor:
    """The same elements in another shape, in new memory."""
    return _views.view(input.clone(memory_format=contiguous_format), shape)


@composite()
def reshape(input: Tensor, shape: Shape) -> Tensor:
    """The same elements in another shape: a view where the strides allow it, else a copy."""
    return input.view(shape) if _views.can_view(input, shape) else reshaped_copy(input, shape)


@composite(forms=METHOD)
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """`reshape(other.shape)`."""
    return reshape(input, other.shape)


@composite(forms=METHOD)
def view_as(input: Tensor, other: Tensor) -> Tensor:
    """`view(other.shape)`."""
    return input.view(other.shape)


@composite(forms=METHOD)
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """`expand(other.shape)`."""
    return input.expand(other.shape)


@composite()
def broadcast_to(input: Tensor, size: Shape) -> Tensor:
    """Expand to a shape."""
    return input.expand(size)


@export
def broadcast_shapes(*shapes: Ints) -> Size:
    """The shape that tensors of these shapes broadcast to."""
    return Size(_views.broadcast_shapes([(s,) if isinstance(s, int) else tuple(s) for s in shapes]))


@export
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Expand each tensor to the shape that they all broadcast to."""
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return tuple(x.expand(shape) for x in tensors)


@composite()
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dims from `start_dim` to `end_dim` into one."""
    shape = _views.flattened_shape(input, start_dim, end_dim)
    return input if len(shape) == input.ndim else reshape(input, shape)


@composite()
def unflatten(input: Tensor, dim: int, sizes: Shape) -> Tensor:
    """Split one dim into several. One of their sizes may be -1."""
    length, dim = input.size(dim), _views.wrapped_dim(input, dim)
    known = math.prod(size for size in sizes if size != -1)
    inferred = [length // known if size == -1 and known else size for size in sizes]
    if -1 in inferred:
        raise RuntimeError(f"unflatten: the size of -1 in {list(sizes)} could be anything")
    if not sizes or sizes.count(-1) > 1 or math.prod(inferred) != length:
        raise RuntimeError(
            f"unflatten: sizes {list(sizes)} don't multiply up to dim {dim}'s {length}"
        )
    return input.view(*input.shape[:dim], *inferred, *input.shape[dim + 1 :])


@composite()
def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """`length` positions along a dim, from `start` on."""
    size = input.size(dim)
    if not -size <= start <= size:
        raise IndexError(
            f"start out of range (expected to be in range of [{-size}, {size}], but got {start})"
        )
    start += size if start < 0 else 0
    if not 0 <= length <= size - start:
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size}).")
    return input._slice(dim, start, start + length, 1)


@composite(aliases=["moveaxis"])
def movedim(input: Tensor, source: Ints, destination: Ints) -> Tensor:
    """Move some dims to new places, and keep the others in order."""
    moved, places = distinct_dims(input, source), distinct_dims(input, destination)
    if len(moved) != len(places):
        raise RuntimeError(
            f"movedim: {source} and {destination} must name as many dims as each other"
        )
    order = [dim for dim in range(input.ndim) if dim not in moved]
    for place, dim in sorted(zip(places, moved, strict=True)):
        order.insert(place, dim)
    return input.permute(order[: input.ndim])


_REVERSED_DIMS = [tuple(reversed(range(rank))) for rank in range(MAX_DIMS + 1)]


@attribute
def T(self: Tensor) -> Tensor:
    """The view with the dims in reverse order."""
    return self.permute(_REVERSED_DIMS[self.ndim])


@attribute
def mT(self: Tensor) -> Tensor:
    """The view with the last two dims swapped."""
    return self.transpose(-2, -1)


@composite(forms=METHOD)
def repeat(input: Tensor, repeats: Shape) -> Tensor:
    """Copies of the whole tensor, laid end to end so many times along each dim."""
    if len(repeats) < input.ndim or min(repeats, default=0) < 0:
        raise RuntimeError(
            f"repeat() needs a count of 0 or more for each of {input.ndim} dims, not {list(repeats)}"
        )
    shape = (1,) * (len(repeats) - input.ndim) + tuple(input.shape)
    pairs = list(zip(repeats, shape, strict=True))
    one_tile = input.view([n for size in shape for n in (1, size)])
    tiles = one_tile.expand([n for pair in pairs for n in pair])
    tiled_shape = [count * size for count, size in pairs]
    return tiles.clone(memory_format=contiguous_format).view(tiled_shape)


@primitive(input=lambda grad, dims: flip(grad, dims), tangent=LINEAR)
def flip(input: Tensor, dims: Shape) -> Tensor:
    """A copy with the order along some dims reversed."""
    result, flipped = input, distinct_dims(input, dims)
    for dim in flipped if input.numel() > 1 else ():
        size = input.size(dim)
        if dim == input.ndim - 1:
            result = _gather.reverse_rows(result)
        else:
            result = result.index_select(dim, size - 1 - positions(size, input))
    return input.clone() if result is input else result


@composite()
def roll(input: Tensor, shifts: Ints, dims: Ints | None = None) -> Tensor:
    """A copy shifted along some dims, with what falls off one end coming in at the other."""
    if not dims:
        return roll(flatten(input), shifts, 0).view(input.shape)
    if len(cast(Shape, shifts)) != len(cast(Shape, dims)):
        raise RuntimeError(f"roll() needs one shift for each dim, but got {shifts} and {dims}")
    for shift, dim in zip(cast(Shape, shifts), cast(Shape, dims), strict=True):
        size = input.size(dim)
        cut = -shift % max(size, 1)
        input = cat([narrow(input, dim, cut, size - cut), narrow(input, dim, 0, cut)], dim)
    return input
