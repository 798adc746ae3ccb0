"""The QR factorisation, and the Householder reflections of which `Q` is made."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, composite, primitive
from ctensor.ops._types import Shape
from ctensor.ops.copies import cat
from ctensor.ops.linalg._checks import check_alike, check_matrices, check_rank
from ctensor.ops.linalg._host import pack, unpack, with_numpy
from ctensor.ops.linalg._matrices import identity, lower_half
from ctensor.ops.linalg.triangular import substitution, substitution_from_right

_WHY_NO_DERIVATIVE = {
    "complete": "linalg.qr is not differentiable when mode='complete' and nrows > ncols.",
    "r": "The derivative of linalg.qr needs Q, which mode='r' leaves out. Use mode='reduced'.",
    "raw": "geqrf has no derivative. Use linalg.qr.",
}


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class Reflections(NamedTuple):
    a: Tensor
    tau: Tensor


def _factors(packed: Tensor, shape: Shape, mode: str) -> list[Tensor]:
    *batch, rows, columns = shape
    inner = rows if mode == "complete" else min(rows, columns)
    return unpack(packed, (*batch, rows, inner), (*batch, inner, columns))


def _check_differentiable(mode: str) -> None:
    if mode != "reduced":
        raise RuntimeError(_WHY_NO_DERIVATIVE[mode])


def _gradient(grad: Tensor, result: Tensor, A_shape: Shape, mode: str) -> Tensor:
    _check_differentiable(mode)
    (Q, R), (grad_Q, grad_R) = _factors(result, A_shape, mode), _factors(grad, A_shape, mode)
    half = lower_half(R @ grad_R.mT - grad_Q.mT @ Q)
    return substitution_from_right(R.mT, grad_Q + Q @ (half + half.mT), False)


def _tangent(tangent: Tensor, result: Tensor, mode: str) -> Tensor:
    _check_differentiable(mode)
    Q, R = _factors(result, tangent.shape, mode)
    scaled = substitution_from_right(R, tangent, True)
    within = Q.mT @ scaled
    stretch = lower_half(within + within.mT).mT
    return pack([scaled - Q @ stretch, stretch @ R])


@primitive(A=_gradient, tangent={"A": _tangent}, forms=INTERNAL, node="LinalgQrBackward0")
def packed_qr(A: Tensor, mode: str) -> Tensor:
    """What NumPy's `qr` gives: see Note [Packed factors]. The rules are not for a wide matrix."""
    if A.numel() == 0 and mode != "complete":  # NumPy would visit each empty matrix of a batch.
        return A.new_empty(0)
    return pack(with_numpy("linalg.qr", np.linalg.qr, A, mode=mode))


@composite(forms=INTERNAL)
def linalg_qr(A: Tensor, mode: str = "reduced") -> QR:
    """A `Q` with orthonormal columns and an upper triangular `R`, whose product is `A`.

    `Q` is square if `mode` is "complete", no wider than `A` if it is "reduced", and empty if "r".
    """
    check_matrices("linalg.qr", A)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(
            f"qr received unrecognized mode {mode!r} but expected one of 'reduced' (default), "
            "'r', or 'complete'"
        )
    *batch, rows, columns = A.shape
    if mode == "r":
        return QR(
            A.new_empty(0), *unpack(packed_qr(A, mode), (*batch, min(rows, columns), columns))
        )
    if rows < columns:
        Q, R = linalg_qr(A[..., :rows])
        return QR(Q, cat([R, Q.mT @ A[..., rows:]], -1))
    mode = "reduced" if rows == columns else mode
    return QR(*_factors(packed_qr(A, mode), A.shape, mode))


def geqrf(A: Tensor) -> Reflections:
    check_matrices("geqrf", A, "input")
    transposed, tau = unpack(packed_qr(A, "raw"), A.mT.shape, (*A.shape[:-2], min(A.shape[-2:])))
    return Reflections(transposed.mT, tau)


def _check_reflections(op: str, A: Tensor, tau: Tensor) -> None:
    check_matrices(op, A)
    check_alike(op, A, tau, "tau")
    if tau.ndim == 0 or tau.shape[:-1] != A.shape[:-2] or tau.size(-1) > min(A.shape[-2:]):
        raise RuntimeError(
            f"{op}: tau must have the batch dims of A, and at most one factor for each element of "
            f"the diagonal, but A has shape {list(A.shape)} and tau {list(tau.shape)}"
        )


def _reflect(A: Tensor, tau: Tensor, B: Tensor, transpose: bool) -> Tensor:
    """`Q @ B` or `Q.mT @ B`. One triangular system gives how far each reflection moves `B`."""
    count, factors = tau.size(-1), tau.unsqueeze(-1)
    V = A[..., :count].tril(-1) + identity(A, A.size(-2), count)
    return B - V @ substitution(factors * (V.mT @ V), factors * (V.mT @ B), not transpose, True)


@composite(forms=INTERNAL)
def linalg_householder_product(A: Tensor, tau: Tensor) -> Tensor:
    """The first columns of the `Q` that `geqrf` describes: as many as `A` has."""
    _check_reflections("linalg.householder_product", A, tau)
    if A.size(-2) < A.size(-1):
        raise RuntimeError("linalg.householder_product: A must have no fewer rows than columns")
    return _reflect(A, tau, identity(A, *A.shape[-2:]), False)


def ormqr(A: Tensor, tau: Tensor, other: Tensor, left: bool, transpose: bool) -> Tensor:
    _check_reflections("ormqr", A, tau)
    check_rank("ormqr", other, "other")
    check_alike("ormqr", A, other, "other")
    if left:
        return _reflect(A, tau, other, transpose)
    return _reflect(A, tau, other.mT, not transpose).mT
