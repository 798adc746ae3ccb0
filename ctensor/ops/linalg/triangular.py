"""Triangular systems, on which the other solvers and most of the derivatives rest."""

from __future__ import annotations

from typing import NamedTuple

from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, composite, primitive
from ctensor.ops.linalg._checks import check_system
from ctensor.ops.linalg._host import from_host, host_copy_and_partner

_SUBSTITUTE = Kernel("substitute")
_LARGEST_BLOCK = 64


class TriangularSolution(NamedTuple):
    solution: Tensor
    cloned_coefficient: Tensor


def substitute_in_place(X: Tensor, A: Tensor, upper: bool, unit: bool) -> None:
    """Solve for one half of the unknowns, take them out of the other half, and solve for that."""
    size = A.size(-1)
    if size <= _LARGEST_BLOCK or X.numel() == 0:
        _SUBSTITUTE(X.dtype, (X, A), (upper, unit))
        return
    top, bottom = slice(size // 2), slice(size // 2, None)
    early, late = (bottom, top) if upper else (top, bottom)
    substitute_in_place(X[..., early, :], A[..., early, early], upper, unit)
    X[..., late, :].sub_(A[..., late, early] @ X[..., early, :])
    substitute_in_place(X[..., late, :], A[..., late, late], upper, unit)


def _part_read(A: Tensor, upper: bool, unit: bool) -> Tensor:
    return A.triu(int(unit)) if upper else A.tril(-int(unit))


@primitive(
    A=lambda grad, A, result, upper, unit: _part_read(
        -substitution(A.mT, grad, not upper, unit) @ result.mT, upper, unit
    ),
    B=lambda grad, A, upper, unit: substitution(A.mT, grad, not upper, unit),
    tangent={
        "A": lambda tangent, A, result, upper, unit: substitution(
            A, -(_part_read(tangent, upper, unit) @ result), upper, unit
        ),
        "B": lambda tangent, A, upper, unit: substitution(A, tangent, upper, unit),
    },
    forms=INTERNAL,
    node="LinalgSolveTriangularBackward0",
)
def substitution(A: Tensor, B: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """The `X` for which `A @ X = B`, reading one triangle of `A`, whose diagonal may be `unit`."""
    check_system("linalg.solve_triangular", A, B)
    X, triangle = host_copy_and_partner(B, A)
    substitute_in_place(X, triangle, upper, unit)
    return from_host(X, B)


def substitution_from_right(A: Tensor, B: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """The `X` for which `X @ A = B`."""
    return substitution(A.mT, B.mT, not upper, unit).mT


@composite(forms=INTERNAL)
def linalg_solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """The `X` for which `A @ X = B`, or unless `left`, `X @ A = B`, where `A` is triangular.

    The other triangle is not read, nor is the diagonal if `unitriangular` says that it holds ones.
    """
    check_system("linalg.solve_triangular", A, B, left)
    return (substitution if left else substitution_from_right)(A, B, upper, unitriangular)


def triangular_solve(
    B: Tensor, A: Tensor, upper: bool, transpose: bool, unitriangular: bool
) -> TriangularSolution:
    check_system("triangular_solve", A, B)
    X = substitution(A.mT if transpose else A, B, upper != transpose, unitriangular)
    return TriangularSolution(X, A.expand(*X.shape[:-2], -1, -1).clone())
