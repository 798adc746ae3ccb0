"""The norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

import math

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.dtypes import DType
from ctensor.ops._declare import INTERNAL, composite
from ctensor.ops._types import Ints
from ctensor.ops.linalg._checks import check_floating, check_matrices, check_rank, check_square
from ctensor.ops.linalg.svd import linalg_svdvals
from ctensor.ops.linalg.systems import linalg_inv_ex

_MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _in_dtype(op: str, x: Tensor, dtype: DType | None) -> Tensor:
    check_floating(op, x)
    if dtype is None:
        return x
    if dtypes.promote_types(x.dtype, dtype) is not dtype:
        raise RuntimeError(
            f"{op}: the dtype of the input ({x.dtype.scalar_name}) should be convertible without "
            f"narrowing to the specified dtype ({dtype.scalar_name})"
        )
    return x.to(dtype)


@composite(forms=INTERNAL)
def linalg_vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """`sum(abs(x) ** ord) ** (1 / ord)` over `dim`, or its limit. Order 0 counts the nonzeros."""
    return _in_dtype("linalg.vector_norm", x, dtype).norm(ord, dim, keepdim)


def _extreme(sizes: Tensor, ord: float) -> Tensor:
    if ord < 0:
        return sizes.amin(-1)
    return sizes.amax(-1) if sizes.size(-1) else sizes.sum(-1)


def _norm_of_last_dims(A: Tensor, ord: float | str) -> Tensor:
    if isinstance(ord, str):
        return A.norm(2, (-2, -1)) if ord == "fro" else linalg_svdvals(A).sum(-1)
    if abs(ord) == 2:
        return _extreme(linalg_svdvals(A), ord)
    return _extreme(A.abs().sum(-2 if abs(ord) == 1 else -1), ord)


@composite(forms=INTERNAL)
def linalg_matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Ints = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """A norm of the matrices whose rows and columns lie along `dim`.

    "fro" is the length of the elements, and "nuc" the sum of the singular values. 1, inf and 2 are
    the largest column sum, row sum and singular value, and their negatives the smallest.
    """
    check_rank("linalg.matrix_norm", A)
    if ord not in _MATRIX_ORDERS:
        raise RuntimeError(f"linalg.matrix_norm: Order {ord!r} not supported.")
    if not isinstance(dim, tuple) or len(dim) != 2:
        raise RuntimeError(f"linalg.matrix_norm: dim must be a 2-tuple. Got {dim}")
    matrices = _in_dtype("linalg.matrix_norm", A, dtype).movedim(dim, (-2, -1))
    norms = _norm_of_last_dims(matrices, ord)
    return norms[..., None, None].movedim((-2, -1), dim) if keepdim else norms


@composite(forms=INTERNAL)
def linalg_norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """`vector_norm` along one dim, or `matrix_norm` along two.

    Without `ord`, it is the length of the elements. With `ord` alone, `input` has one dim or two.
    """
    count = len(dim) if isinstance(dim, tuple) else input.ndim
    if count not in (1, 2) and dim is not None:
        raise RuntimeError(
            f"linalg.norm: If dim is specified, it must be of length 1 or 2. Got {dim}"
        )
    if ord is None:
        return linalg_vector_norm(input, 2, dim, keepdim, dtype=dtype)
    if count not in (1, 2):
        raise RuntimeError(
            "linalg.norm: If dim is not specified but ord is, the input must be 1D or 2D. "
            f"Got {count}D."
        )
    if count == 2 or isinstance(ord, str):
        return linalg_matrix_norm(input, ord, dim or (-2, -1), keepdim, dtype=dtype)
    return linalg_vector_norm(input, ord, dim, keepdim, dtype=dtype)


@composite(forms=INTERNAL)
def linalg_cond(A: Tensor, p: float | str | None = None) -> Tensor:
    """The `p`-norm of each matrix times that of its inverse. The default, 2, takes any shape."""
    p = 2 if p is None else p
    (check_matrices if p in (2, -2) else check_square)("linalg.cond", A)
    if p not in _MATRIX_ORDERS:
        raise RuntimeError(f"linalg.cond got an invalid norm type: {p!r}")
    if A.numel() == 0:
        return A.sum((-2, -1))
    if p in (2, -2):
        S = linalg_svdvals(A)
        return S[..., 0] / S[..., -1] if p == 2 else S[..., -1] / S[..., 0]
    inverse, info = linalg_inv_ex(A)
    singular = info != 0
    inverse = inverse.masked_fill(singular[..., None, None], 0)
    products = _norm_of_last_dims(A, p) * _norm_of_last_dims(inverse, p)
    return products.masked_fill(singular, math.inf)
