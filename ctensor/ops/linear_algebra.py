"""Linear algebra as functions of `ctensor` and methods of Tensor: mostly older names for `linalg`.

These only declare the names, which keeps `import ctensor` quick. The work is in ops/linalg/.
"""

from __future__ import annotations

from typing import Any

from ctensor._core import Tensor
from ctensor.ops import linalg
from ctensor.ops._declare import FUNCTION, composite, export, method


@composite()
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """`linalg.cholesky`."""
    return linalg.cholesky.factor("cholesky", input, upper)


@composite()
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """The `X` for which `A @ X = input`, where `input2` is the Cholesky factor of `A`."""
    return linalg.cholesky.cholesky_solve(input, input2, upper)


@composite()
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of the matrix whose Cholesky factor is `input`."""
    return linalg.cholesky.cholesky_inverse(input, upper)


@composite()
def triangular_solve(
    input: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> linalg.triangular.TriangularSolution:
    """The `X` for which `A @ X = input`, or `A.mT @ X = input`, and a copy of the triangle `A`."""
    return linalg.triangular.triangular_solve(input, A, upper, transpose, unitriangular)


@composite()
def inverse(input: Tensor) -> Tensor:
    """`linalg.inv`."""
    return linalg.systems.linalg_inv(input)


@composite()
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """`linalg.pinv`, with `rcond` as its `rtol`."""
    return linalg.least_squares.linalg_pinv(input, rtol=rcond)


@composite()
def det(input: Tensor) -> Tensor:
    """`linalg.det`."""
    return linalg.determinants.linalg_det(input)


@composite()
def slogdet(input: Tensor) -> linalg.determinants.SignAndLog:
    """`linalg.slogdet`."""
    return linalg.determinants.linalg_slogdet(input)


@composite()
def logdet(input: Tensor) -> Tensor:
    """The logarithm of each determinant, which is NaN for a negative one."""
    return linalg.determinants.logdet(input)


@composite()
def matrix_exp(input: Tensor) -> Tensor:
    """`linalg.matrix_exp`."""
    return linalg.powers.linalg_matrix_exp(input)


@composite()
def matrix_power(input: Tensor, n: int) -> Tensor:
    """`linalg.matrix_power`."""
    return linalg.powers.linalg_matrix_power(input, n)


@composite()
def qr(input: Tensor, some: bool = True) -> linalg.qr.QR:
    """`linalg.qr`: reduced if `some`, and otherwise complete."""
    return linalg.qr.linalg_qr(input, "reduced" if some else "complete")


@composite()
def geqrf(input: Tensor) -> linalg.qr.Reflections:
    """LAPACK's compact QR: `R`, above the vectors of the reflections that make up `Q`.

    Reflection `i` is `I - tau[i] * outer(v, v)`, where `v` is column `i` with 1 on the diagonal.
    """
    return linalg.qr.geqrf(input)


@composite()
def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """`linalg.householder_product`."""
    return linalg.qr.linalg_householder_product(input, input2)


@composite()
def ormqr(
    input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    """Multiply `input3` by the square `Q` of `geqrf`'s results, or by its transpose."""
    return linalg.qr.ormqr(input, input2, input3, left, transpose)


@composite()
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> linalg.svd.SVDWithV:
    """`linalg.svd`, but with `V` for `Vh`, and reduced if `some`. Vectors not computed are zero."""
    return linalg.svd.svd(input, some, compute_uv)


@export
@method
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> Any:
    """`linalg.lu_factor_ex`, without its `info` unless `get_infos`."""
    return tuple(linalg.lu.linalg_lu_factor_ex(A, pivot=pivot))[: 3 if get_infos else 2]


@composite()
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """`linalg.lu_solve`, with the right-hand side first."""
    return linalg.lu.linalg_lu_solve(LU_data, LU_pivots, input)


@composite(forms=FUNCTION)
def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> linalg.lu.Factors:
    """What `linalg.lu` gives, from what `linalg.lu_factor` gave. A part not asked for is empty."""
    return linalg.lu.lu_unpack(LU_data, LU_pivots, unpack_data, unpack_pivots)


@export
def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> linalg.svd.SVDWithV:
    """A randomised estimate of the first `q` columns of `svd(A - M)`, refined `niter` times."""
    return linalg.low_rank.svd_lowrank(A, 6 if q is None else q, 2 if niter is None else niter, M)


@export
def pca_lowrank(
    A: Tensor, q: int | None = None, center: bool = True, niter: int = 2
) -> linalg.svd.SVDWithV:
    """`svd_lowrank` of the rows of `A` less their mean. `V` holds the principal directions."""
    return linalg.low_rank.pca_lowrank(A, q, center, niter)


@composite(forms=FUNCTION)
def cdist(
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
) -> Tensor:
    """The `p`-norm of the difference between each row of `x1` and each row of `x2`.

    Beyond 25 rows, Euclidean distances come from a matrix product, which is quick but inexact for
    near points. `compute_mode` may be "use_mm_for_euclid_dist" or "donot_use_mm_for_euclid_dist".
    """
    return linalg.observations.cdist(x1, x2, p, compute_mode)


@composite()
def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """The covariances of the rows. A column occurs `fweights` times, and matters by `aweights`."""
    return linalg.observations.cov(input, correction, fweights, aweights)


@composite()
def corrcoef(input: Tensor) -> Tensor:
    """Pearson's correlation between each pair of rows."""
    return linalg.observations.corrcoef(input)
