"""Small steps that many formulas share. Each takes a batch of matrices in the last two dims."""

from __future__ import annotations

import math

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.ops.copies import cat


def identity(like: Tensor, rows: int, columns: int | None = None) -> Tensor:
    """One matrix, with the dtype and device of `like`."""
    result = like.new_zeros((rows, rows if columns is None else columns))
    result.diagonal().fill_(1)
    return result


def diagonal_of(A: Tensor) -> Tensor:
    return A.diagonal(0, -2, -1)


def symmetric_part(A: Tensor) -> Tensor:
    return (A + A.mT) / 2


def lower_half(A: Tensor) -> Tensor:
    """The lower triangular `H` for which `H + H.mT` is `A`, if that is symmetric."""
    return (A.tril() + A.tril(-1)) / 2


def with_columns(A: Tensor, count: int) -> Tensor:
    """`A`, with columns of zeros added until it has `count`."""
    return cat([A, A.new_zeros((*A.shape[:-1], count - A.size(-1)))], -1)


def finite_matrices(A: Tensor) -> Tensor:
    return A.isfinite().all((-2, -1))


def first_place(mask: Tensor) -> Tensor:
    """LAPACK's `info`: where the last dim is first true, counting from 1, or 0 if it never is."""
    never = mask.new_zeros((*mask.shape[:-1], 1))
    return cat([never, mask], -1).to(dtypes.int32).argmax(-1).to(dtypes.int32)


def over_gaps(A: Tensor, gaps: Tensor, unused: Tensor | None = None) -> Tensor:
    """`A / gaps`, but zero on the diagonal and between two vectors that are both `unused`.

    Vectors that share a value have no derivative, which does no harm if nothing depends on them.
    """
    ignored = identity(gaps, gaps.size(-1)).bool()
    if unused is not None:
        ignored = ignored | (unused.unsqueeze(-1) & unused.unsqueeze(-2))
    return A / gaps.masked_fill(ignored, math.inf)
