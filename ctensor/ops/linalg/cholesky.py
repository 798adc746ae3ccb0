"""The Cholesky factorisation of a positive definite matrix, `A = L @ L.mT`, and its uses."""

from __future__ import annotations

from typing import NamedTuple

from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, composite, primitive
from ctensor.ops._requirements import may_fail
from ctensor.ops.linalg._checks import check_info, check_square, check_system
from ctensor.ops.linalg._host import from_host, host_copy
from ctensor.ops.linalg._matrices import (
    diagonal_of,
    first_place,
    identity,
    lower_half,
    symmetric_part,
)
from ctensor.ops.linalg.systems import NO_INVERSE
from ctensor.ops.linalg.triangular import substitute_in_place, substitution, substitution_from_right

_CHOLESKY = Kernel("cholesky")
_LARGEST_BLOCK = 64
_NOT_DEFINITE = (
    "The factorization could not be completed because the input is not positive-definite "
    "(the leading minor of order {0} is not positive-definite)."
)


class FactorWithInfo(NamedTuple):
    L: Tensor
    info: Tensor


def _factor_in_place(U: Tensor) -> None:
    """Factor the leading half, solve for the rest of its rows, and factor what they leave."""
    size = U.size(-1)
    if size <= _LARGEST_BLOCK or U.numel() == 0:
        _CHOLESKY(U.dtype, (U,))
        return
    top, bottom = slice(size // 2), slice(size // 2, None)
    leading, beside, trailing = U[..., top, top], U[..., top, bottom], U[..., bottom, bottom]
    _factor_in_place(leading)
    substitute_in_place(beside, leading.mT, upper=False, unit=False)
    _factor_in_place(trailing.sub_(beside.mT @ beside))


def _gradient(grad: Tensor, result: Tensor) -> Tensor:
    halfway = substitution(result.mT, lower_half(result.mT @ grad), True)
    return symmetric_part(substitution_from_right(result, halfway, False))


def _tangent(tangent: Tensor, result: Tensor) -> Tensor:
    halfway = substitution(result, symmetric_part(tangent), False)
    return result @ lower_half(substitution_from_right(result.mT, halfway, True))


@primitive(A=_gradient, tangent={"A": _tangent}, forms=INTERNAL, node="LinalgCholeskyExBackward0")
def cholesky_factor(A: Tensor) -> Tensor:
    """`L`, from the lower triangle of `A`. Its diagonal is not positive where the method fails."""
    check_square("linalg.cholesky", A)
    U = host_copy(A.mT)
    _factor_in_place(U)
    return from_host(U.mT.tril(), A)


def factor(op: str, A: Tensor, upper: bool) -> Tensor:
    """Raises unless every matrix is positive definite."""
    check_square(op, A)
    L = cholesky_factor(A.mT if upper else A)
    positive = diagonal_of(L) > 0
    if may_fail(positive):
        check_info(op, first_place(~positive), _NOT_DEFINITE)
    return L.mT if upper else L


@composite(forms=INTERNAL)
def linalg_cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular `L` for which `L @ L.mT = A`, or if `upper`, its transpose.

    Only that triangle of `A` is read. Derivatives take `A` to be symmetric, and to stay so.
    """
    return factor("linalg.cholesky", A, upper)


@composite(forms=INTERNAL)
def linalg_cholesky_ex(
    A: Tensor, *, upper: bool = False, check_errors: bool = False
) -> FactorWithInfo:
    """`cholesky`, with an `info` in place of an error.

    It is 0, or the size of the first leading block that is not positive definite. The factor is
    then valid only before that row.
    """
    check_square("linalg.cholesky_ex", A)
    L = cholesky_factor(A.mT if upper else A)
    info = first_place(~(diagonal_of(L) > 0))
    if check_errors:
        check_info("linalg.cholesky_ex", info, _NOT_DEFINITE)
    return FactorWithInfo(L.mT if upper else L, info)


def _gradient_of_factor(grad: Tensor, L: Tensor, result: Tensor) -> Tensor:
    by_matrix = -cholesky_solution(grad, L) @ result.mT
    return (by_matrix + by_matrix.mT) @ L.tril()


def _tangent_from_factor(tangent: Tensor, L: Tensor, result: Tensor) -> Tensor:
    half = tangent @ L.tril().mT
    return cholesky_solution(-(half + half.mT) @ result, L)


@primitive(
    B=lambda grad, L: cholesky_solution(grad, L),
    L=_gradient_of_factor,
    tangent={"B": lambda tangent, L: cholesky_solution(tangent, L), "L": _tangent_from_factor},
    forms=INTERNAL,
    node="CholeskySolveBackward0",
)
def cholesky_solution(B: Tensor, L: Tensor) -> Tensor:
    """The `X` for which `L @ L.mT @ X = B`.

    The upper triangle of `L` is taken to be zero, but as in PyTorch, derivatives let it vary.
    """
    check_system("cholesky_solve", L, B)
    return substitution(L.mT, substitution(L, B, False), True)


def cholesky_solve(B: Tensor, triangle: Tensor, upper: bool) -> Tensor:
    check_square("cholesky_solve", triangle)
    return cholesky_solution(B, triangle.mT if upper else triangle)


def cholesky_inverse(triangle: Tensor, upper: bool) -> Tensor:
    check_square("cholesky_inverse", triangle)
    check_info("cholesky_inverse", first_place(diagonal_of(triangle) == 0), NO_INVERSE)
    return symmetric_part(cholesky_solve(identity(triangle, triangle.size(-1)), triangle, upper))
