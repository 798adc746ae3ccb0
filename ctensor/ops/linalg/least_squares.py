"""Matrices of any shape and rank: the pseudoinverse, the rank itself, and least squares."""

from __future__ import annotations

import math
from typing import NamedTuple

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, composite, primitive
from ctensor.ops._types import Operand
from ctensor.ops.linalg._checks import check_alike, check_matrices, check_square
from ctensor.ops.linalg.eigen import linalg_eigh, linalg_eigvalsh
from ctensor.ops.linalg.svd import linalg_svd, linalg_svdvals
from ctensor.ops.linalg.systems import holds_vectors

_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")


class Fit(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _negligible(A: Tensor, sizes: Tensor, atol: Operand | None, rtol: Operand | None) -> Tensor:
    """Which of the singular values of `A` count as zero."""

    def for_each_matrix(tolerance: Operand) -> Tensor:
        return (sizes.new_zeros(()) + tolerance).unsqueeze(-1)

    if sizes.size(-1) == 0:
        return sizes.bool()
    absolute = for_each_matrix(0 if atol is None else atol)
    if rtol is None:
        rtol = (absolute.squeeze(-1) <= 0).to(A.dtype) * (
            dtypes.finfo(A.dtype).eps * max(A.shape[-2:])
        )
    return sizes <= absolute.maximum(for_each_matrix(rtol) * sizes.amax(-1, True))


def _tangent(tangent: Tensor, A: Tensor, result: Tensor, hermitian: bool) -> Tensor:
    """Golub and Pereyra's formula, for a constant rank. Only small squares are formed."""
    if A.size(-2) < A.size(-1):
        return _tangent(tangent.mT, A.mT, result.mT, hermitian).mT
    A = A.tril() + A.tril(-1).mT if hermitian else A
    by_rows, by_columns = (result @ result.mT) @ tangent.mT, (tangent.mT @ result.mT)
    inner = by_columns - (result @ A) @ by_columns - by_rows @ A - result @ tangent
    return by_rows + inner @ result


@primitive(
    A=lambda grad, A, result, hermitian: _tangent(grad.mT, A, result, hermitian).mT,
    tangent={"A": _tangent},
    forms=INTERNAL,
    node="LinalgPinvBackward0",
)
def pseudoinverse(A: Tensor, atol: Operand | None, rtol: Operand | None, hermitian: bool) -> Tensor:
    """It has rules of its own, because the singular vectors of a low rank have no derivative."""
    if hermitian:
        S, U = linalg_eigh(A)
        V = U
    else:
        U, S, Vh = linalg_svd(A, False)
        V = Vh.mT
    divisors = S.where(~_negligible(A, S.abs(), atol, rtol), math.inf)
    return (V / divisors.unsqueeze(-2)) @ U.mT


def _constant(tolerance: Operand | None) -> Operand | None:
    return tolerance.detach() if isinstance(tolerance, Tensor) else tolerance


@composite(forms=INTERNAL)
def linalg_pinv(
    A: Tensor, *, atol: Operand | None = None, rtol: Operand | None = None, hermitian: bool = False
) -> Tensor:
    """The Moore-Penrose pseudoinverse. It drops the singular values that `matrix_rank` does."""
    (check_square if hermitian else check_matrices)("linalg.pinv", A)
    return pseudoinverse(A, _constant(atol), _constant(rtol), hermitian)


@composite(overload_of=linalg_pinv)
def linalg_pinv_with_rcond(A: Tensor, rcond: Operand, hermitian: bool = False) -> Tensor:
    """NumPy's spelling, in which `rcond` is `rtol`."""
    return linalg_pinv(A, rtol=rcond, hermitian=hermitian)


@composite(forms=INTERNAL)
def linalg_matrix_rank(
    A: Tensor, *, atol: Operand | None = None, rtol: Operand | None = None, hermitian: bool = False
) -> Tensor:
    """How many singular values exceed both `atol`, and `rtol` times the largest.

    Without a positive `atol`, `rtol` defaults to the dtype's epsilon times the longer side.
    If `hermitian`, `A` is symmetric, and only its lower triangle is read.
    """
    (check_square if hermitian else check_matrices)("linalg.matrix_rank", A)
    sizes = linalg_eigvalsh(A.detach()).abs() if hermitian else linalg_svdvals(A.detach())
    return (~_negligible(A, sizes, atol, rtol)).sum(-1)


@composite(overload_of=linalg_matrix_rank)
def linalg_matrix_rank_with_tol(A: Tensor, tol: Operand, hermitian: bool = False) -> Tensor:
    """NumPy's spelling, in which `tol` is `atol`."""
    return linalg_matrix_rank(A, atol=tol, rtol=0, hermitian=hermitian)


@composite(forms=INTERNAL)
def linalg_lstsq(
    A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None
) -> Fit:
    """The shortest `X` that minimises the length of `A @ X - B`. `rcond` is `pinv`'s `rtol`.

    Every `driver` uses the SVD, and says only which other results are not left empty: the rank
    unless it is "gels", the singular values for "gelsd" and "gelss", and unless it is the default
    "gelsy", the squared residuals of a tall `A` of full rank. The singular values are constants.
    """
    check_matrices("linalg.lstsq", A)
    check_alike("linalg.lstsq", A, B)
    driver = "gelsy" if driver is None else driver
    if driver not in _DRIVERS:
        raise RuntimeError(f"linalg.lstsq: driver must be one of {_DRIVERS}, not {driver!r}")
    is_vectors, (rows, columns) = holds_vectors(A, B), A.shape[-2:]
    sides = B.unsqueeze(-1) if is_vectors else B
    if sides.ndim < 2 or sides.size(-2) != rows:
        raise RuntimeError(
            f"linalg.lstsq: B must have as many rows as A, but the shapes of A and B are "
            f"{list(A.shape)} and {list(B.shape)}"
        )
    # To LAPACK, a negative rcond means the machine's precision.
    rcond = dtypes.finfo(A.dtype).eps if rcond is not None and rcond < 0 else rcond
    inverse, S = linalg_pinv(A, rtol=rcond), linalg_svdvals(A.detach())
    X = inverse @ sides
    # A product with an inverse leaves a residual that grows with the condition number. Refine it.
    X = X + inverse @ (sides - A @ X)
    rank = (~_negligible(A, S, None, rcond)).sum(-1)
    has_residuals = driver != "gelsy" and rows > columns and bool((rank == columns).all())
    return Fit(
        X.squeeze(-1) if is_vectors else X,
        (A @ X - sides).square().sum(-2) if has_residuals else A.new_empty(0),
        rank if driver != "gels" else rank.new_empty(0),
        S if driver in ("gelsd", "gelss") else A.new_empty(0),
    )
