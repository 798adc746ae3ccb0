"""The singular value decomposition: `A = U @ diag(S) @ Vh`."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, composite, primitive
from ctensor.ops._types import Shape
from ctensor.ops.linalg._checks import check_info, check_matrices
from ctensor.ops.linalg._host import pack, unpack, with_numpy
from ctensor.ops.linalg._matrices import diagonal_of, finite_matrices, over_gaps, with_columns

_NOT_FINITE = (
    "The algorithm failed to converge because the input matrix contained non-finite values."
)


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class SVDWithV(NamedTuple):
    U: Tensor
    S: Tensor
    V: Tensor


def _decompose(A: Tensor, **options: bool) -> list[Tensor]:
    # LAPACK may never return from a matrix that holds an infinity.
    check_info("linalg.svd", ~finite_matrices(A), _NOT_FINITE)
    return with_numpy("linalg.svd", np.linalg.svd, A, **options)


def _factors(packed: Tensor, shape: Shape, full: bool) -> SVD:
    *batch, rows, columns = shape
    count = min(rows, columns)
    left, right = (rows, columns) if full else (count, count)
    return SVD(*unpack(packed, (*batch, rows, left), (*batch, count), (*batch, right, columns)))


def _paired_vectors(packed: Tensor, shape: Shape, full: bool) -> SVDWithV:
    """Without the vectors that have no singular value, which are arbitrary."""
    U, S, Vh = _factors(packed, shape, full)
    return SVDWithV(U[..., : S.size(-1)], S, Vh.mT[..., : S.size(-1)])


def _gaps_and_sums(S: Tensor) -> tuple[Tensor, Tensor]:
    across, down = S.unsqueeze(-2), S.unsqueeze(-1)
    return 2 * (across - down), 2 * (across + down)


def _outside(vectors: Tensor, change: Tensor, S: Tensor) -> Tensor:
    """The part of `change` that lies outside the span of `vectors`, over the singular values."""
    if vectors.size(-2) == vectors.size(-1):
        return change.new_zeros(change.shape)
    divisors = S.masked_fill((S == 0) & ~change.any(-2), math.inf).unsqueeze(-2)
    return (change - vectors @ (vectors.mT @ change)) / divisors


def _gradient(grad: Tensor, result: Tensor, A_shape: Shape, full: bool) -> Tensor:
    U, S, V = _paired_vectors(result, A_shape, full)
    grad_U, grad_S, grad_V = _paired_vectors(grad, A_shape, full)
    unused, (gaps, sums) = ~(grad_U.any(-2) | grad_V.any(-2)), _gaps_and_sums(S)
    turn_U, turn_V = U.mT @ grad_U, V.mT @ grad_V
    together, against = turn_U + turn_V, turn_U - turn_V
    middle = over_gaps(together - together.mT, gaps, unused) + grad_S.diag_embed()
    middle = middle + over_gaps(against - against.mT, sums, unused)
    return (U @ middle + _outside(U, grad_U, S)) @ V.mT + U @ _outside(V, grad_V, S).mT


def _tangent(tangent: Tensor, result: Tensor, full: bool) -> Tensor:
    U, S, V = _paired_vectors(result, tangent.shape, full)
    within, (gaps, sums) = U.mT @ tangent @ V, _gaps_and_sums(S)
    together, against = over_gaps(within + within.mT, gaps), over_gaps(within - within.mT, sums)
    of_U = U @ (together + against) + _outside(U, tangent @ V, S)
    of_V = V @ (together - against) + _outside(V, tangent.mT @ U, S)
    if full:
        of_U, of_V = with_columns(of_U, U.size(-2)), with_columns(of_V, V.size(-2))
    return pack([of_U, diagonal_of(within), of_V.mT])


@primitive(A=_gradient, tangent={"A": _tangent}, forms=INTERNAL, node="LinalgSvdBackward0")
def packed_svd(A: Tensor, full: bool) -> Tensor:
    """`U`, `S` and `Vh`: see Note [Packed factors]."""
    if A.numel() == 0 and not full:
        return A.new_empty(0)
    return pack(_decompose(A, full_matrices=full))


def _gradient_of_values(grad: Tensor, A: Tensor) -> Tensor:
    U, _, Vh = linalg_svd(A, False)
    return (U * grad.unsqueeze(-2)) @ Vh


def _tangent_of_values(tangent: Tensor, A: Tensor) -> Tensor:
    U, _, Vh = linalg_svd(A, False)
    return (U * (tangent @ Vh.mT)).sum(-2)


@primitive(
    A=_gradient_of_values,
    tangent={"A": _tangent_of_values},
    forms=INTERNAL,
    node="LinalgSvdBackward0",
)
def singular_values(A: Tensor) -> Tensor:
    """`S` alone, which leaves the cost of the vectors to a derivative."""
    if A.numel() == 0:
        return A.new_empty((*A.shape[:-2], min(A.shape[-2:])))
    return _decompose(A, compute_uv=False)[0]


def _check(op: str, A: Tensor, driver: str | None) -> None:
    check_matrices(op, A)
    if driver is not None:
        raise RuntimeError(f"{op}: driver= chooses among cuSOLVER's methods, which ctensor lacks")


@composite(forms=INTERNAL)
def linalg_svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> SVD:
    """The descending singular values `S`, with their vectors as columns of `U` and rows of `Vh`.

    `full_matrices` adds the vectors that make both square, which derivatives take to be constant.
    The derivatives of vectors that share a singular value are not finite.
    """
    _check("linalg.svd", A, driver)
    return _factors(packed_svd(A, full_matrices), A.shape, full_matrices)


@composite(forms=INTERNAL)
def linalg_svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """The singular values, in descending order."""
    _check("linalg.svdvals", A, driver)
    return singular_values(A)


def svd(A: Tensor, some: bool, compute_uv: bool) -> SVDWithV:
    if compute_uv:
        U, S, Vh = linalg_svd(A, not some)
        return SVDWithV(U, S, Vh.mT)
    S = linalg_svdvals(A)
    U, V = (A.new_zeros((*A.shape[:-2], size, size)) for size in A.shape[-2:])
    return SVDWithV(U, S, V)
