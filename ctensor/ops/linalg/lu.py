"""Gaussian elimination with partial pivoting: `A = P @ L @ U`.

As in LAPACK, one matrix `LU` holds both triangles, without the ones on the diagonal of `L`.
Step `i` swapped row `i` with row `pivots[i]`, counting from 1.
"""

from __future__ import annotations

from typing import NamedTuple

from ctensor import dtypes
from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, LINEAR, composite, primitive
from ctensor.ops._requirements import require_now
from ctensor.ops.linalg._checks import check_info, check_matrices, check_system
from ctensor.ops.linalg._host import from_host, host_copy, host_copy_and_partner
from ctensor.ops.linalg._matrices import identity, with_columns
from ctensor.ops.linalg.triangular import (
    substitute_in_place,
    substitution,
    substitution_from_right,
)

_ELIMINATE, _INTERCHANGE = Kernel("eliminate", writes=3), Kernel("interchange")
_WIDEST_PANEL = 32
_ZERO_PIVOT = "U[{0},{0}] is zero, so lu_solve would divide by zero. lu_factor_ex allows that."


class Factors(NamedTuple):
    P: Tensor
    L: Tensor
    U: Tensor


class Factored(NamedTuple):
    LU: Tensor
    pivots: Tensor


class FactoredWithInfo(NamedTuple):
    LU: Tensor
    pivots: Tensor
    info: Tensor


def _eliminate(LU: Tensor, pivots: Tensor, info: Tensor, first: int, end: int) -> None:
    """Factor the left half of these columns, bring the right half up to date, and factor that."""
    if end - first <= _WIDEST_PANEL or LU.numel() == 0:
        _ELIMINATE(LU.dtype, (LU, pivots, info), (first, end))
        return
    middle = (first + end) // 2
    left, right = slice(first, middle), slice(middle, end)
    _eliminate(LU, pivots, info, first, middle)
    substitute_in_place(LU[..., left, right], LU[..., left, left], upper=False, unit=True)
    LU[..., middle:, right].sub_(LU[..., middle:, left] @ LU[..., left, right])
    _eliminate(LU, pivots, info, middle, end)


@primitive(forms=INTERNAL)
def elimination(A: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`LU`, the pivots, and the first step whose pivot was zero or else 0. All are constants."""
    check_matrices("linalg.lu_factor", A)
    LU, steps = host_copy(A), min(A.shape[-2:])
    pivots = LU.new_empty((*A.shape[:-2], steps), dtype=dtypes.int32)
    info = pivots.new_zeros(A.shape[:-2])
    _eliminate(LU, pivots, info, 0, steps)
    if steps < A.size(-1):
        substitute_in_place(LU[..., steps:], LU[..., :steps], upper=False, unit=True)
    return from_host(LU, A), from_host(pivots, A), from_host(info, A)


@primitive(
    B=lambda grad, pivots, undo: interchange(grad, pivots, not undo), tangent=LINEAR, forms=INTERNAL
)
def interchange(B: Tensor, pivots: Tensor, undo: bool = False) -> Tensor:
    """`P.mT @ B`, which swaps rows as the elimination did. To `undo` that is `P @ B`."""
    check_matrices("interchange", B, "B")
    if pivots.dtype is not dtypes.int32 or pivots.size(-1) > B.size(-2):
        raise RuntimeError("interchange: needs int32 pivots, and no more of them than rows")
    swapped, rows_of_pivots = host_copy_and_partner(B, pivots.unsqueeze(-2))
    _INTERCHANGE(B.dtype, (swapped, rows_of_pivots), (undo,))
    return from_host(swapped, B)


def solve_with_factors(LU: Tensor, pivots: Tensor, B: Tensor, transposed: bool) -> Tensor:
    """The `X` for which `A @ X = B`, or if `transposed`, `A.mT @ X = B`."""
    if transposed:
        halfway = substitution(LU.mT, B, False)
        return interchange(substitution(LU.mT, halfway, True, True), pivots, True)
    return substitution(LU, substitution(LU, interchange(B, pivots), False, True), True)


def _square_factors(LU: Tensor) -> tuple[Tensor, Tensor]:
    """`L` and `U`, each completed from the identity, so that one formula serves every shape."""
    rows, columns = LU.shape[-2:]
    L = with_columns(LU[..., :rows].tril(-1), rows) + identity(LU, rows)
    rest = identity(LU, columns)
    rest[:rows] = 0
    return L, with_columns(LU[..., :columns, :].triu().mT, columns).mT + rest


def _gradient(grad: Tensor, result: Tensor, pivots: Tensor) -> Tensor:
    L, U = _square_factors(result)
    middle = (L.mT @ grad).tril(-1) + (grad @ U.mT).triu()
    swapped = substitution(L.mT, substitution_from_right(U.mT, middle, False), True, True)
    return interchange(swapped, pivots, True)


def _tangent(tangent: Tensor, result: Tensor, pivots: Tensor) -> Tensor:
    L, U = _square_factors(result)
    halfway = substitution(L, interchange(tangent, pivots), False, True)
    middle = substitution_from_right(U, halfway, True)
    return L @ middle.tril(-1) + middle.triu() @ U


@primitive(A=_gradient, tangent={"A": _tangent}, forms=INTERNAL, node="LinalgLuFactorExBackward0")
def tracked_lu(A: Tensor, LU: Tensor, pivots: Tensor) -> Tensor:
    """The `LU` that `elimination` found, as a function of `A`."""
    return LU.clone()


def _factor(op: str, A: Tensor, pivot: bool, check_errors: bool) -> FactoredWithInfo:
    check_matrices(op, A)
    if not pivot:
        raise RuntimeError(f"{op}: pivot=False is not implemented, since it is not stable")
    LU, pivots, info = elimination(A)
    if check_errors:
        check_info(op, info, _ZERO_PIVOT)
    return FactoredWithInfo(tracked_lu(A, LU, pivots), pivots, info)


def _check_pivots(op: str, LU: Tensor, pivots: Tensor) -> None:
    shape, rows = (*LU.shape[:-2], min(LU.shape[-2:])), LU.size(-2)
    if pivots.dtype is not dtypes.int32 or pivots.shape != shape:
        raise RuntimeError(
            f"{op}: pivots must be int32 of shape {list(shape)}, as lu_factor gives them, "
            f"but are {pivots.dtype.name} of shape {list(pivots.shape)}"
        )
    message = f"{op}: pivots count rows from 1, so they must lie between 1 and {rows}"
    require_now((pivots >= 1) & (pivots <= rows), message)


@composite(forms=INTERNAL)
def linalg_lu_factor_ex(
    A: Tensor, *, pivot: bool = True, check_errors: bool = False
) -> FactoredWithInfo:
    """`lu_factor`, with the first step whose pivot was zero as `info`, in place of an error."""
    return _factor("linalg.lu_factor_ex", A, pivot, check_errors)


@composite(forms=INTERNAL)
def linalg_lu_factor(A: Tensor, *, pivot: bool = True) -> Factored:
    """The LU factorisation, in the compact form that `lu_solve` and `lu_unpack` take."""
    return Factored(*_factor("linalg.lu_factor", A, pivot, True)[:2])


@composite(forms=INTERNAL)
def linalg_lu(A: Tensor, *, pivot: bool = True) -> Factors:
    """A permutation, a unit lower triangle and an upper triangle, whose product is `A`."""
    return lu_unpack(*_factor("linalg.lu", A, pivot, False)[:2], True, True)


@composite(forms=INTERNAL)
def linalg_lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    """`solve`, given what `lu_factor` made of `A`. With `adjoint`, the matrix is `A.mT`."""
    check_system("linalg.lu_solve", LU, B, left)
    _check_pivots("linalg.lu_solve", LU, pivots)
    if left:
        return solve_with_factors(LU, pivots, B, adjoint)
    return solve_with_factors(LU, pivots, B.mT, not adjoint).mT


def lu_unpack(LU: Tensor, pivots: Tensor, unpack_data: bool, unpack_pivots: bool) -> Factors:
    check_matrices("lu_unpack", LU, "LU_data")
    rows, steps = LU.size(-2), min(LU.shape[-2:])
    P, L, U = (LU.new_empty(0) for _ in range(3))
    if unpack_pivots:
        _check_pivots("lu_unpack", LU, pivots)
        P = interchange(identity(LU, rows), pivots, True)
    if unpack_data:
        L, U = LU[..., :steps].tril(-1) + identity(LU, rows, steps), LU[..., :steps, :].triu()
    return Factors(P, L, U)
