"""Ops that show the same memory in another shape. The gradient takes the way back."""

from __future__ import annotations

from typing import TypeAlias

from ctensor._core import Tensor
from ctensor._derivative import Deposit
from ctensor._view_nodes import overlaps_itself
from ctensor.ops import _declare, _views
from ctensor.ops._declare import INTERNAL, METHOD, attach, composite, primitive, unchanged
from ctensor.ops._types import Ints, Shape
from ctensor.ops.copies import cat, stack
from ctensor.ops.ranges import positions

Geometry: TypeAlias = tuple[tuple[int, ...], tuple[int, ...], int]


@primitive(_views.alias)
def detach(input: Tensor) -> Tensor:
    """The same memory and version counter, with no history."""


@_declare.view(_views.alias, input=unchanged, forms=METHOD)
def _alias(input: Tensor) -> Tensor:
    """`input[...]`."""


@_declare.view(_views.view, input=lambda grad, input_shape: grad.reshape(input_shape), forms=METHOD)
def view(input: Tensor, size: Shape) -> Tensor:
    """The same elements in the same order, in another shape. One size may be -1."""


@_declare.view(
    _views.transpose,
    input=lambda grad, dim0, dim1: transpose(grad, dim0, dim1),
    aliases=["swapdims"],
)
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two dims."""


@_declare.view(_views.t, input=lambda grad: t(grad))
def t(input: Tensor) -> Tensor:
    """Transpose a matrix. A vector stays as it is."""


def _inverse_permutation(dims: Shape) -> list[int]:
    return sorted(range(len(dims)), key=lambda place: dims[place] % len(dims))


@_declare.view(_views.permute, input=lambda grad, dims: permute(grad, _inverse_permutation(dims)))
def permute(input: Tensor, dims: Shape) -> Tensor:
    """Put the dims in another order."""


@_declare.view(_views.unsqueeze, input=lambda grad, dim: squeeze(grad, dim))
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dim of size 1."""


@_declare.view(
    _views.squeeze,
    input=lambda grad, input_shape: view(grad, input_shape),
    node=lambda dim: f"SqueezeBackward{0 if dim is None else min(len(dim), 2)}",
)
def squeeze(input: Tensor, dim: Shape | None = None) -> Tensor:
    """Remove the dims of size 1, or those among `dim`."""


# The engine sums a gradient down to its input's shape, which is all that expanding asks for.
@_declare.view(_views.expand, input=unchanged, forms=METHOD)
def expand(input: Tensor, size: Shape) -> Tensor:
    """Repeat dims of size 1, and add leading dims, without copying. A size of -1 keeps a dim."""


@_declare.view(
    _views.spread,
    input=lambda grad, dim, keepdim: grad.sum(dim, keepdim),
    forms=INTERNAL,
    node="ExpandBackward0",
)
def spread(input: Tensor, shape: Ints, dim: Ints | None, keepdim: bool) -> Tensor:
    """Expand the result of a reduction back to the shape that was reduced."""


@_declare.view(
    _views.select,
    input=lambda grad, dim, index: Deposit(lambda total: select(total, dim, index).add_(grad)),
)
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """One position along a dim, which is removed."""


@_declare.view(
    _views.slice,
    input=lambda grad, dim, start, end, step: Deposit(
        lambda total: _slice(total, dim, start, end, step).add_(grad)
    ),
    forms=METHOD,
)
def _slice(input: Tensor, dim: int, start: int, end: int, step: int) -> Tensor:
    """`start:end:step` along a dim."""


@_declare.view(
    _views.diagonal,
    input=lambda grad, offset, dim1, dim2: Deposit(
        lambda total: diagonal(total, offset, dim1, dim2).add_(grad)
    ),
)
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """The diagonal of two dims, as a new last dim. A positive `offset` is above the main one."""


@_declare.view(_views.split, input=lambda grads, dim: cat(grads, dim))
def split(input: Tensor, split_size: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into pieces of one size, of which the last may be smaller, or of a list of sizes."""


@_declare.view(
    _views.split_with_sizes,
    input=lambda grads, dim: cat(grads, dim),
    overload_of=split,
    node="SplitWithSizesBackward0",
)
def split_unevenly(input: Tensor, split_size: Ints, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into pieces of the given sizes."""


@composite()
def split_with_sizes(input: Tensor, split_sizes: Ints, dim: int = 0) -> tuple[Tensor, ...]:
    """`split`, given a list of sizes."""
    return split_unevenly(input, split_sizes, dim)


@_declare.view(_views.chunk, input=lambda grads, dim: cat(grads, dim), node="SplitBackward0")
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into at most `chunks` pieces of one size, of which the last may be smaller."""


@_declare.view(_views.unbind, input=lambda grads, dim: stack(grads, dim))
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Every position along a dim, which is removed."""


def _windows(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    dim = _views.wrapped_dim(input, dimension)
    sizes, strides = list(input.shape or [1]), list(input.stride() or [1])
    if step <= 0 or not 0 <= size <= sizes[dim]:
        raise RuntimeError(
            f"unfold() needs a positive step and a size from 0 to {sizes[dim]}, "
            f"but got size {size} and step {step}"
        )
    inner = strides[dim]
    sizes[dim], strides[dim] = (sizes[dim] - size) // step + 1, inner * min(step, sizes[dim] or 1)
    rank = input.ndim
    return _views.as_strided(input, (*sizes[:rank], size), (*strides[:rank], inner), None)


def _add_up_windows(grad: Tensor, dimension: int, size: int, step: int) -> Deposit:
    def add_to(total: Tensor) -> None:
        if total.itemsize == 2 and size > step:  # many windows' sum would stall in 16 bits
            wide = total.float()
            add_to(wide)
            total.copy_(wide)
            return
        windows = unfold(total, dimension, size, step)
        # Windows may overlap one another, but their parts of `step` elements do not.
        for start in range(0, size if grad.numel() else 0, step):
            part = ..., slice(start, start + step)
            windows[part].add_(grad[part])

    return Deposit(add_to)


@_declare.view(_windows, input=_add_up_windows, forms=METHOD)
def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Windows of `size` elements, `step` apart along a dim. A new last dim runs along each."""


def _end(geometry: Geometry) -> int:
    sizes, strides, offset = geometry
    reach = sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    return offset + reach + 1


def gather_into_base(grad: Tensor, base: Geometry, view: Geometry) -> Tensor:
    """Lay a view's gradient out as its storage is, and read it back as the base sees that storage."""
    if 0 in base[0] or 0 in view[0]:
        return grad.new_zeros(base[0])
    first = min(base[2], view[2])
    storage = grad.new_zeros(max(_end(base), _end(view)) - first)

    def window(flat: Tensor, geometry: Geometry) -> Tensor:
        return as_strided(flat, geometry[0], geometry[1], geometry[2] - first)

    def add_at(flat: Tensor, geometry: Geometry, values: Tensor) -> Tensor:
        return flat.index_put_([window(positions(len(flat), flat), geometry)], values, True)

    if overlaps_itself(window(storage, view)):
        add_at(storage, view, grad)
    else:
        window(storage, view).copy_(grad)
    if overlaps_itself(window(storage, base)):
        # Elements of the base that are one in memory share its gradient equally.
        sharers = add_at(grad.new_zeros(len(storage)), base, grad.new_ones(()))
        storage = storage / sharers.clamp_min(1)
    return window(storage, base)


attach("_gather_into_base", gather_into_base)


@_declare.view(
    _views.as_strided,
    input=lambda grad, input_geometry, size, stride, storage_offset: gather_into_base(
        grad,
        input_geometry,
        (size, stride, input_geometry[2] if storage_offset is None else storage_offset),
    ),
)
def as_strided(
    input: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None
) -> Tensor:
    """Any sizes and strides that stay inside the storage."""
