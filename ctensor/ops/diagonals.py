"""Diagonals, and the triangles on either side of one. The view `diagonal` is in views.py."""

from __future__ import annotations

from collections.abc import Callable
from typing import Unpack

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.layouts import contiguous_format
from ctensor.ops._declare import EVERY_FORM, composite, export, method
from ctensor.ops._types import Number
from ctensor.ops.factories import Options, factory, ones
from ctensor.ops.ranges import check_fit, positions
from ctensor.ops.shapes import flatten


@composite()
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """A matrix's diagonal, or the matrix that has a vector on its diagonal."""
    if input.ndim == 2:
        return input.diagonal(diagonal).clone()
    if input.ndim != 1:
        raise RuntimeError(
            f"diag() needs a vector or a matrix, but the tensor has {input.ndim} dims"
        )
    return diag_embed(input, diagonal)


@composite()
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """The tensor of zeros whose `diagonal(offset, dim1, dim2)` is `input`."""
    side = input.size(-1) + abs(offset)
    matrices = input.new_zeros(()).expand(*input.shape[:-1], side, side)
    result = matrices.movedim((-2, -1), (dim1, dim2)).clone(memory_format=contiguous_format)
    result.diagonal(offset, dim1, dim2).copy_(input)
    return result


@composite()
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """The matrix with all the elements of `input` on a diagonal."""
    return diag(flatten(input), offset)


@composite()
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    if input.ndim != 2:
        raise RuntimeError(f"trace: expected a matrix, but got tensor with dim {input.ndim}")
    return input.diagonal().sum()


@method
def fill_diagonal_(self: Tensor, fill_value: Number, wrap: bool = False) -> Tensor:
    """Set the elements whose coordinates are all equal.

    With `wrap`, the diagonal of a tall matrix skips a row at its end and starts again.
    """
    if self.ndim < 2 or (self.ndim > 2 and len(set(self.shape)) > 1):
        raise RuntimeError(
            f"fill_diagonal_() needs a matrix, or more dims of one size, not shape {list(self.shape)}"
        )
    for top in range(0, len(self), self.size(1) + 1) if wrap else [0]:
        line = self[top:]
        while line.ndim > 1:
            line = line.diagonal()
        line.fill_(fill_value)
    return self


def _height_above_diagonal(input: Tensor) -> Tensor:
    if input.ndim < 2:
        raise RuntimeError(
            f"a triangle needs at least 2 dimensions, but the tensor has {input.ndim}"
        )
    return positions(input.size(-1), input) - positions(input.size(-2), input).unsqueeze(1)


@composite(forms=EVERY_FORM)
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros above a diagonal."""
    return input.masked_fill(_height_above_diagonal(input) > diagonal, 0)


@composite(forms=EVERY_FORM)
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros below a diagonal."""
    return input.masked_fill(_height_above_diagonal(input) < diagonal, 0)


def _coordinates_kept(
    triangle: Callable[[Tensor, int], Tensor], row: int, col: int, offset: int, options: Options
) -> Tensor:
    everywhere = ones(
        row, col, dtype=dtypes.bool, device=options.get("device"), requires_grad=False
    )
    found = triangle(everywhere, offset).nonzero().t()

    def fill(coordinates: Tensor) -> None:
        check_fit(coordinates, 0, max(row, col, 1) - 1)
        coordinates.copy_(found)

    return factory(found.shape, fill, dtypes.int64, **options)


@export
def tril_indices(row: int, col: int, offset: int = 0, **options: Unpack[Options]) -> Tensor:
    """The row numbers, above the column numbers, of what `tril` keeps of a `row` by `col` matrix."""
    return _coordinates_kept(tril, row, col, offset, options)


@export
def triu_indices(row: int, col: int, offset: int = 0, **options: Unpack[Options]) -> Tensor:
    """The row numbers, above the column numbers, of what `triu` keeps of a `row` by `col` matrix."""
    return _coordinates_kept(triu, row, col, offset, options)
