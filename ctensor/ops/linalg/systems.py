"""Square systems of equations, and inverses."""

from __future__ import annotations

import math
from typing import NamedTuple

from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, composite, primitive
from ctensor.ops._types import Ints
from ctensor.ops.linalg._checks import check_info, check_square, check_system
from ctensor.ops.linalg._host import from_host, to_host
from ctensor.ops.linalg._matrices import identity
from ctensor.ops.linalg.lu import elimination, solve_with_factors

NO_INVERSE = (
    "The diagonal element {0} is zero, "
    "the inversion could not be completed because the input matrix is singular."
)
_NO_SOLUTION = "The solver failed because the input matrix is singular."


class SolutionWithInfo(NamedTuple):
    result: Tensor
    info: Tensor


class InverseWithInfo(NamedTuple):
    inverse: Tensor
    info: Tensor


@primitive(
    A=lambda grad, A, LU, pivots, transposed, result: (
        -solution(A.mT, grad, LU, pivots, not transposed) @ result.mT
    ),
    B=lambda grad, A, LU, pivots, transposed: solution(A.mT, grad, LU, pivots, not transposed),
    tangent={
        "A": lambda tangent, A, LU, pivots, transposed, result: solution(
            A, -(tangent @ result), LU, pivots, transposed
        ),
        "B": lambda tangent, A, LU, pivots, transposed: solution(
            A, tangent, LU, pivots, transposed
        ),
    },
    forms=INTERNAL,
    node="LinalgSolveExBackward0",
)
def solution(A: Tensor, B: Tensor, LU: Tensor, pivots: Tensor, transposed: bool = False) -> Tensor:
    """The `X` for which `A @ X = B`, given the factors of `A`, or if `transposed`, of `A.mT`.

    The factors are constants, which the derivatives of every order use again.
    """
    return from_host(solve_with_factors(to_host(LU), to_host(pivots), to_host(B), transposed), B)


def holds_vectors(A: Tensor, B: Tensor) -> bool:
    """Whether the right-hand side is one vector, or one for each matrix, and not matrices."""
    return B.ndim == 1 or B.shape == A.shape[:-1]


def _solve(op: str, A: Tensor, B: Tensor, left: bool, check_errors: bool) -> SolutionWithInfo:
    is_vectors = holds_vectors(A, B)
    B = B.unsqueeze(-1) if is_vectors else B
    check_system(op, A, B, left)
    LU, pivots, info = elimination(A)
    if check_errors:
        check_info(op, info, _NO_SOLUTION)
    X = solution(A, B, LU, pivots) if left else solution(A.mT, B.mT, LU, pivots, True).mT
    return SolutionWithInfo(X.squeeze(-1) if is_vectors else X, info)


def _invert(op: str, A: Tensor, check_errors: bool) -> InverseWithInfo:
    check_square(op, A)
    LU, pivots, info = elimination(A)
    if check_errors:
        check_info(op, info, NO_INVERSE)
    return InverseWithInfo(solution(A, identity(A, A.size(-1)), LU, pivots), info)


@composite(forms=INTERNAL)
def linalg_solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The `X` for which `A @ X = B`, or unless `left`, `X @ A = B`. Batch dims broadcast.

    `B` holds vectors if it has one dim, or the shape of `A` without the last.
    """
    return _solve("linalg.solve", A, B, left, True).result


@composite(forms=INTERNAL)
def linalg_solve_ex(
    A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False
) -> SolutionWithInfo:
    """`solve`, with an `info` that is not zero for a singular matrix, in place of an error."""
    return _solve("linalg.solve_ex", A, B, left, check_errors)


@composite(forms=INTERNAL)
def linalg_inv(A: Tensor) -> Tensor:
    """The inverse of each matrix. To multiply by it, `solve` is quicker and more accurate."""
    return _invert("linalg.inv", A, True).inverse


@composite(forms=INTERNAL)
def linalg_inv_ex(A: Tensor, *, check_errors: bool = False) -> InverseWithInfo:
    """`inv`, with an `info` that is not zero for a singular matrix, in place of an error."""
    return _invert("linalg.inv_ex", A, check_errors)


def _as_square_matrix(op: str, A: Tensor, row_dims: int) -> Tensor:
    rows, columns = A.shape[:row_dims], A.shape[row_dims:]
    if math.prod(rows) != math.prod(columns):
        raise RuntimeError(
            f"{op}: the leading dims of A, {list(rows)}, must hold as many elements as the "
            f"others, {list(columns)}"
        )
    return A.reshape((math.prod(rows), math.prod(columns)))


@composite(forms=INTERNAL)
def linalg_tensorinv(A: Tensor, ind: int = 2) -> Tensor:
    """The inverse under `tensordot` over `ind` dims: the first `ind` dims count as the rows."""
    if ind <= 0:
        raise RuntimeError(f"linalg.tensorinv: ind must be positive, but is {ind}")
    inverse = linalg_inv(_as_square_matrix("linalg.tensorinv", A, ind))
    return inverse.reshape((*A.shape[ind:], *A.shape[:ind]))


@composite(forms=INTERNAL)
def linalg_tensorsolve(A: Tensor, B: Tensor, dims: Ints | None = None) -> Tensor:
    """The `X` for which `tensordot(A, X, X.ndim) = B`, once `dims` of `A` are moved to the end."""
    if isinstance(dims, tuple):
        A = A.movedim(dims, tuple(range(-len(dims), 0)))
    matrix = _as_square_matrix("linalg.tensorsolve", A, B.ndim)
    return linalg_solve(matrix, B.flatten()).reshape(A.shape[B.ndim :])
