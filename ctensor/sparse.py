"""Ops whose gradient with respect to a sparse tensor is sparse too, with entries where it has them.

`matrix @ dense` and `matrix.sum()` give the same results, but a sparse leaf gets a dense gradient.
"""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.dtypes import DType
from ctensor.ops._types import Ints, Number
from ctensor.ops.sparse import construction, products, structure

__all__ = ["DoubleTensor", "FloatTensor", "LongTensor", "addmm", "mm", "sum"]

# How older programs make a sparse tensor from its indices, values and size.
FloatTensor = DoubleTensor = LongTensor = construction.sparse_coo_tensor


def _require_tensors(name: str, *operands: object) -> None:
    for operand in operands:
        if not isinstance(operand, Tensor):
            raise TypeError(f"sparse.{name}() takes Tensors, not {type(operand).__name__}")


def mm(sparse: Tensor, dense: Tensor) -> Tensor:
    """The product of a sparse matrix and a dense one, which is dense."""
    _require_tensors("mm", sparse, dense)
    return products.mm(sparse, dense)


def addmm(
    mat: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * mat + alpha * mm(mat1, mat2)`."""
    _require_tensors("addmm", mat, mat1, mat2)
    return products.addmm(mat, mat1, mat2, beta, alpha)


def sum(input: Tensor, dim: Ints | None = None, dtype: DType | None = None) -> Tensor:
    """Add up along some dims, or all. The result is sparse unless no sparse dim is left."""
    _require_tensors("sum", input)
    return structure.sum_entries(input, dim, False, dtype)
