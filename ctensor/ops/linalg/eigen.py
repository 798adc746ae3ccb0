"""The eigenvalues and eigenvectors of symmetric matrices."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, composite, primitive
from ctensor.ops._requirements import may_be_any
from ctensor.ops._types import Shape
from ctensor.ops.linalg._checks import check_square
from ctensor.ops.linalg._host import pack, unpack, with_numpy
from ctensor.ops.linalg._matrices import diagonal_of, finite_matrices, over_gaps, symmetric_part


class Eigenpairs(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


def _decompose(routine: Callable[..., Any], A: Tensor) -> list[Tensor]:
    """LAPACK promises nothing for a matrix that is not finite, so it sees none: those give NaN."""
    lower = A.tril()
    spoiled = ~finite_matrices(lower)
    parts = with_numpy("linalg.eigh", routine, lower.masked_fill_(spoiled[..., None, None], 0))
    if may_be_any(spoiled):
        for part in parts:
            part.masked_fill_(spoiled[(..., *[None] * (part.ndim - spoiled.ndim))], math.nan)
    return parts


def _pairs(packed: Tensor, shape: Shape) -> Eigenpairs:
    return Eigenpairs(*unpack(packed, shape[:-1], shape))


def _gradient(grad: Tensor, result: Tensor, A_shape: Shape) -> Tensor:
    (values, V), (grad_values, grad_V) = _pairs(result, A_shape), _pairs(grad, A_shape)
    gaps, turn = values.unsqueeze(-2) - values.unsqueeze(-1), V.mT @ grad_V
    middle = over_gaps((turn - turn.mT) / 2, gaps, unused=~grad_V.any(-2))
    return V @ (middle + grad_values.diag_embed()) @ V.mT


def _tangent(tangent: Tensor, result: Tensor) -> Tensor:
    values, V = _pairs(result, tangent.shape)
    gaps, within = values.unsqueeze(-2) - values.unsqueeze(-1), V.mT @ symmetric_part(tangent) @ V
    return pack([diagonal_of(within), V @ over_gaps(within, gaps)])


@primitive(A=_gradient, tangent={"A": _tangent}, forms=INTERNAL, node="LinalgEighBackward0")
def packed_eigh(A: Tensor) -> Tensor:
    """The eigenvalues and eigenvectors, from the lower triangle: see Note [Packed factors]."""
    return pack(_decompose(np.linalg.eigh, A))


def _gradient_of_values(grad: Tensor, A: Tensor) -> Tensor:
    V = linalg_eigh(A).eigenvectors
    return (V * grad.unsqueeze(-2)) @ V.mT


def _tangent_of_values(tangent: Tensor, A: Tensor) -> Tensor:
    V = linalg_eigh(A).eigenvectors
    return (V * (tangent @ V)).sum(-2)


@primitive(
    A=_gradient_of_values,
    tangent={"A": _tangent_of_values},
    forms=INTERNAL,
    node="LinalgEighBackward0",
)
def eigenvalues(A: Tensor) -> Tensor:
    """The eigenvalues alone, which leaves the cost of the vectors to a derivative."""
    return _decompose(np.linalg.eigvalsh, A)[0]


def _with_lower_triangle(op: str, A: Tensor, UPLO: str) -> Tensor:
    check_square(op, A)
    if UPLO not in ("L", "l", "U", "u"):
        raise RuntimeError(f"{op}: Expected UPLO argument to be 'L' or 'U', but got {UPLO!r}")
    return A if UPLO.upper() == "L" else A.mT


@composite(forms=INTERNAL)
def linalg_eigh(A: Tensor, UPLO: str = "L") -> Eigenpairs:
    """The ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns.

    Only the triangle that `UPLO` names is read. Derivatives take `A` to stay symmetric, and those
    of eigenvectors that share an eigenvalue are not finite.
    """
    return _pairs(packed_eigh(_with_lower_triangle("linalg.eigh", A, UPLO)), A.shape)


@composite(forms=INTERNAL)
def linalg_eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues that `eigh` gives."""
    return eigenvalues(_with_lower_triangle("linalg.eigvalsh", A, UPLO))


def _refuse_complex(op: str, symmetric_op: str) -> NoReturn:
    raise NotImplementedError(
        f"linalg.{op} gives complex numbers, which ctensor lacks. "
        f"For a symmetric matrix, use linalg.{symmetric_op}."
    )


def eig(A: Tensor, *, out: Any = None) -> NoReturn:
    """Not provided: the eigenvalues of a general matrix are complex."""
    _refuse_complex("eig", "eigh")


def eigvals(A: Tensor, *, out: Any = None) -> NoReturn:
    """Not provided: the eigenvalues of a general matrix are complex."""
    _refuse_complex("eigvals", "eigvalsh")
