"""Leading singular vectors by random projection, after Halko, Martinsson and Tropp."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.layouts import strided
from ctensor.ops.linalg._checks import check_floating, check_rank
from ctensor.ops.linalg.qr import linalg_qr
from ctensor.ops.linalg.svd import SVDWithV, linalg_svd


def _dense(like: Tensor, rows: int, columns: int) -> Tensor:
    return like.new_empty((rows, columns), layout=strided)


def svd_lowrank(A: Tensor, q: int, niter: int, M: Tensor | None) -> SVDWithV:
    check_rank("svd_lowrank", A)
    check_floating("svd_lowrank", A)
    if q < 0 or niter < 0:
        raise ValueError(f"q and niter must not be negative, but are {q} and {niter}")
    M = None if M is None else M.expand(A.shape)
    if A.size(-2) < A.size(-1):
        V, S, U = svd_lowrank(A.mT, q, niter, None if M is None else M.mT)
        return SVDWithV(U, S, V)

    # `A - M` is never formed, so that a sparse `A` stays sparse.
    def times(X: Tensor) -> Tensor:
        return A @ X if M is None else A @ X - M @ X

    def transposed_times(X: Tensor) -> Tensor:
        return A.mT @ X if M is None else A.mT @ X - M.mT @ X

    Q = linalg_qr(times(_dense(A, A.size(-1), q).normal_())).Q
    for _ in range(niter):
        Q = linalg_qr(times(linalg_qr(transposed_times(Q)).Q)).Q
    U, S, Vh = linalg_svd(transposed_times(Q).mT, False)
    return SVDWithV(Q @ U, S, Vh.mT)


def pca_lowrank(A: Tensor, q: int | None, center: bool, niter: int) -> SVDWithV:
    check_rank("pca_lowrank", A)
    check_floating("pca_lowrank", A)
    most = min(A.shape[-2:])
    q = min(6, most) if q is None else q
    if not 0 <= q <= most:
        raise ValueError(f"pca_lowrank: q must lie between 0 and {most}, but is {q}")
    if not center:
        return svd_lowrank(A, q, niter, None)
    if not A.is_sparse:
        return svd_lowrank(A - A.mean(-2, True), q, niter, None)
    sums = A.mT @ _dense(A, A.size(-2), 1).fill_(1)
    return svd_lowrank(A, q, niter, sums.mT / A.size(-2))
