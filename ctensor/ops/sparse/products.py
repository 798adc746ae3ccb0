"""Products of a sparse matrix and a dense tensor, which are dense."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ctensor._backends.kernel import Kernel, refuse_devices
from ctensor._construct import backend_of
from ctensor._core import Tensor
from ctensor._dispatch import Op
from ctensor._interop import from_numpy
from ctensor.devices import CPU
from ctensor.grad_mode import no_grad
from ctensor.ops._declare import BILINEAR, INTERNAL, primitive
from ctensor.ops._sparse import record
from ctensor.ops._types import Number
from ctensor.ops.sparse.elementwise import is_sparse, refuse
from ctensor.ops.sparse.pattern import Pattern
from ctensor.ops.sparse.primitives import picked, take_apart, wants_whole_gradient

_PRODUCT = Kernel("sparse_product", needs_contiguous=True)
_SAMPLED = Kernel("sampled_product", needs_contiguous=True)


@primitive(
    values=lambda grad, pattern, dense, transposed: (
        sampled_product(pattern, dense, grad)
        if transposed
        else sampled_product(pattern, grad, dense)
    ),
    dense=lambda grad, pattern, values, transposed: sparse_product(
        pattern, values, grad, not transposed
    ),
    tangent=BILINEAR,
    forms=INTERNAL,
    node="SparseAddmmBackward0",
)
def sparse_product(pattern: Pattern, values: Tensor, dense: Tensor, transposed: bool) -> Tensor:
    """The matrix with these coalesced entries, or its transpose, times a dense matrix."""
    rows, inner = reversed(pattern.shape) if transposed else pattern.shape
    if values.shape != (pattern.count,) or dense.ndim != 2 or len(dense) != inner:
        raise RuntimeError(
            "mat1 and mat2 shapes cannot be multiplied "
            f"({rows}x{inner} and {'x'.join(map(str, dense.shape))})"
        )
    _require_one_dtype(values, dense)
    if _share_a_gpu(values, dense):
        return sparse_product(pattern, values.cpu(), dense.cpu(), transposed).to(dense.device)
    result = dense.new_empty((rows, dense.shape[1]))
    if result.numel() == 0:
        return result
    if transposed:
        order, starts, columns = pattern.by_columns
        values = picked(values, order)
    else:
        starts, columns = pattern.row_starts, pattern.indices[1]
    _PRODUCT(dense.dtype, (result, from_numpy(starts), from_numpy(columns), values, dense))
    return result


@primitive(
    left=lambda grad, pattern, right: sparse_product(pattern, grad, right, False),
    right=lambda grad, pattern, left: sparse_product(pattern, grad, left, True),
    tangent=BILINEAR,
    forms=INTERNAL,
)
def sampled_product(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """The elements of `left @ right.T` at the pattern's coordinates. No others are computed."""
    rows, columns = pattern.shape
    if left.ndim != 2 or len(left) != rows or right.shape != (columns, left.shape[1]):
        raise RuntimeError(
            f"shapes {list(left.shape)} and {list(right.shape)} do not fit a {rows}x{columns} matrix"
        )
    _require_one_dtype(left, right)
    if _share_a_gpu(left, right):
        return sampled_product(pattern, left.cpu(), right.cpu()).to(left.device)
    result = left.new_empty(pattern.count)
    _SAMPLED(left.dtype, (result, *pattern.index(), left, right))
    return result


def _share_a_gpu(first: Tensor, second: Tensor) -> bool:
    """If so their product goes through the host, where the pattern is."""
    if first.device is not second.device:
        refuse_devices("a sparse product", backend_of(first), backend_of(second))
    return first.device is not CPU


def _require_one_dtype(first: Tensor, second: Tensor) -> None:
    if first.dtype is not second.dtype:
        raise RuntimeError(
            "the sparse and the dense factor must have the same dtype, but got "
            f"{first.dtype.scalar_name} and {second.dtype.scalar_name}"
        )


def _along(dense: Tensor, dim: int, matrix: Tensor, transposed: bool) -> Tensor:
    """Multiply each of the vectors along a dim by the sparse matrix, or by its transpose."""
    pattern, values = take_apart(matrix, 2)
    if dense.ndim == 2 and dim == -2:
        return sparse_product(pattern, values, dense, transposed)
    length, *batch = (moved := dense.movedim(dim, 0)).shape
    product = sparse_product(pattern, values, moved.reshape(length, math.prod(batch)), transposed)
    return product.view(len(product), *batch).movedim(0, dim).contiguous()


def _product(name: str, left: Tensor, right: Tensor) -> Tensor:
    matrix, dense = (left, right) if left.is_sparse else (right, left)
    if dense.is_sparse:
        refuse(name, "for two sparse factors")
    if not matrix.is_sparse:
        return left @ right
    if matrix.ndim != 2 or dense.ndim == 0:
        refuse(name, f"for a sparse {matrix.ndim}-D factor and a dense {dense.ndim}-D one")
    inner = matrix.shape[1 if matrix is left else 0]
    dim = -2 if matrix is left and dense.ndim > 1 else -1
    if dense.shape[dim] != inner:
        shapes = " and ".join("x".join(map(str, factor.shape)) for factor in (left, right))
        raise RuntimeError(f"mat1 and mat2 shapes cannot be multiplied ({shapes})")
    return _along(dense, dim, matrix, matrix is right)


def matmul(input: Tensor, other: Tensor) -> Tensor:
    return _product("matmul", input, other)


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    if input.ndim != 2 or mat2.ndim != 2:
        raise RuntimeError(
            f"mm() expects two matrices, but got shapes {list(input.shape)} and {list(mat2.shape)}"
        )
    return _product("mm", input, mat2)


def _require_addend(name: str, addend: Tensor, product: Tensor) -> Tensor:
    if addend.is_sparse:
        refuse(name, "that adds a sparse tensor to the product")
    if addend.dtype is not product.dtype:
        raise RuntimeError(f"{name}() cannot add {addend.dtype} to a product of {product.dtype}")
    return addend.expand(product.shape)


def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, beta: Number, alpha: Number) -> Tensor:
    product = mm(mat1, mat2)
    input = _require_addend("addmm", input, product)
    # Where beta is 0, not even a NaN in `input` may show.
    input = input.masked_fill(input.isfinite().logical_not(), 0) if beta == 0 else input
    return input.new_zeros(()).add(product, alpha=alpha).add(input, alpha=beta)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if weight.ndim != 2:
        raise RuntimeError(f"linear() expects a matrix as its weight, not {list(weight.shape)}")
    product = _product("linear", input, weight.t())
    return product if bias is None else product + _require_addend("linear", bias, product)


def outer_sum(left: Tensor, right: Tensor) -> Tensor:
    return _product("outer_sum", left.t(), right)


def as_form(product: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """As in PyTorch, a dense op's name for a product gives a sparse leaf the dense op's gradient."""

    def form(op: Op, *args: Any) -> Tensor:
        if not any(map(wants_whole_gradient, filter(is_sparse, args))):
            return product(*args)
        with no_grad():
            result = product(*args)
        return record(op.derivative, args, result.detach())

    return form
