"""Making and filling diagonals. `diagonal` is in views.py, and `diag` and `tril` in shapes.py."""

from __future__ import annotations

from collections.abc import Callable
from typing import Unpack

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.layouts import contiguous_format
from ctensor.ops._declare import composite, export, method
from ctensor.ops._types import Number
from ctensor.ops.factories import Options, factory, ones
from ctensor.ops.ranges import check_fit
from ctensor.ops.shapes import diag, flatten, tril, triu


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
