"""Products of vectors and chains of matrices, and the ops that `linalg` only spells differently."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, composite
from ctensor.ops._types import Tensors
from ctensor.ops.copies import narrowed, widened
from ctensor.ops.linalg._checks import check_floating
from ctensor.ops.ranges import positions


def _best_splits(sides: list[int]) -> dict[tuple[int, int], int]:
    """Where to cut each run of matrices for the fewest multiplications.

    Matrix `i` is `sides[i]` by `sides[i + 1]`, and a run goes from `first` up to `end`.
    """
    count = len(sides) - 1
    costs, splits = {(i, i + 1): 0 for i in range(count)}, {}
    for length in range(2, count + 1):
        for first in range(count - length + 1):
            end = first + length
            costs[first, end], splits[first, end] = min(
                (costs[first, cut] + costs[cut, end] + sides[first] * sides[cut] * sides[end], cut)
                for cut in range(first + 1, end)
            )
    return splits


@composite(forms=INTERNAL)
def linalg_multi_dot(tensors: Tensors) -> Tensor:
    """The product of a chain of matrices, in the cheapest order. Either end may be a vector."""
    ranks = [x.ndim for x in tensors]
    if len(ranks) < 2 or {ranks[0], ranks[-1]} - {1, 2} or set(ranks[1:-1]) - {2}:
        raise RuntimeError(
            "linalg.multi_dot: expected at least 2 matrices, of which the first and last may be "
            f"vectors, but got tensors with {ranks} dims"
        )
    rows = len(tensors[0]) if ranks[0] == 2 else 1
    columns = tensors[-1].size(1) if ranks[-1] == 2 else 1
    splits = _best_splits([rows, *map(len, tensors[1:]), columns])

    def product(first: int, end: int) -> Tensor:
        if end - first == 1:
            return tensors[first]
        return product(first, splits[first, end]) @ product(splits[first, end], end)

    return product(0, len(tensors))


@composite(forms=INTERNAL)
def linalg_vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """The inner products of the vectors along `dim`, after broadcasting."""
    check_floating("linalg.vecdot", x)
    if x.dtype is not y.dtype:
        raise RuntimeError(
            f"linalg.vecdot: x and y must have one dtype, not {x.dtype} and {y.dtype}"
        )
    return narrowed((widened(x) * widened(y)).sum(dim), x)


@composite(forms=INTERNAL)
def linalg_cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross products of the vectors along `dim`."""
    return input.cross(other, dim)


@composite(forms=INTERNAL)
def linalg_diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """`diagonal`, by default of the last two dims."""
    return A.diagonal(offset, dim1, dim2)


@composite(forms=INTERNAL)
def linalg_vander(x: Tensor, N: int | None = None) -> Tensor:
    """A row for each element of each vector, with its first `N` powers in increasing order."""
    vectors = x if x.ndim else x.unsqueeze(0)
    count = vectors.size(-1) if N is None else N
    if count < 0:
        raise RuntimeError(f"linalg.vander: N must not be negative, but is {N}")
    return vectors.unsqueeze(-1) ** positions(count, x)
