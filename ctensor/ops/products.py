"""Matrix products."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor._derivative import Factors
from ctensor.ops import _products
from ctensor.ops._declare import BILINEAR, EVERY_FORM, INTERNAL, composite, primitive, unchanged
from ctensor.ops._types import Number, Shape

_NODES_BY_RANK = {(1, 1): "DotBackward0", (2, 1): "MvBackward0", (2, 2): "MmBackward0"}


def _weight_gradient(left: Tensor, right: Tensor) -> Tensor | Factors:
    if _products.is_shallow(left, right):
        return Factors(outer_sum, left, right)
    return outer_sum(left, right)


def _matmul_by_input(grad: Tensor, other: Tensor, input_shape: Shape) -> Tensor:
    if other.ndim == 1:
        return grad.unsqueeze(-1) * other
    if other.ndim == 2:
        return linear(grad, other)
    return (grad.unsqueeze(-2) if len(input_shape) == 1 else grad) @ other.mT


def _matmul_by_other(grad: Tensor, input: Tensor, other_shape: Shape) -> Tensor | Factors:
    if len(other_shape) == 1:
        return outer_sum(input, grad.unsqueeze(-1)).squeeze(1)
    if len(other_shape) == 2:
        return _weight_gradient(input, grad)
    return input.unsqueeze(1) * grad.unsqueeze(-2) if input.ndim == 1 else input.mT @ grad


@primitive(
    _products.matmul,
    input=_matmul_by_input,
    other=_matmul_by_other,
    operator="matmul",
    node=lambda input_shape, other_shape: _NODES_BY_RANK.get(
        (len(input_shape), len(other_shape)), "MatmulBackward0"
    ),
    tangent=BILINEAR,
)
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The product of vectors, matrices or batches of matrices. Batch dims broadcast."""


@primitive(
    _products.mm,
    input=lambda grad, mat2: mm(grad, mat2.t()),
    mat2=lambda grad, input: mm(input.t(), grad),
    tangent=BILINEAR,
)
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices."""


@primitive(
    _products.bmm,
    input=lambda grad, mat2: bmm(grad, mat2.mT),
    mat2=lambda grad, input: bmm(input.mT, grad),
    tangent=BILINEAR,
)
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """The products of two equally long batches of matrices."""


@primitive(
    _products.addmm,
    input=lambda grad, beta: grad * beta,
    mat1=lambda grad, mat2, alpha: mm(grad, mat2.t()) * alpha,
    mat2=lambda grad, mat1, alpha: mm(mat1.t(), grad) * alpha,
    forms=EVERY_FORM,
    tangent={
        "input": lambda tangent, beta: tangent * beta,
        "mat1": lambda tangent, mat2, alpha: mm(tangent, mat2) * alpha,
        "mat2": lambda tangent, mat1, alpha: mm(mat1, tangent) * alpha,
    },
)
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * mat1 @ mat2`. If `beta` is 0, `input` is not read."""


@primitive(
    _products.linear,
    input=lambda grad, weight: matmul(grad, weight),
    weight=lambda grad, input: _weight_gradient(grad, input),
    bias=unchanged,
    forms=INTERNAL,
    node="AddmmBackward0",
    tangent={
        "input": lambda tangent, weight: linear(tangent, weight),
        "weight": lambda tangent, input: linear(input, tangent),
        "bias": unchanged,
    },
)
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`, over the last dim of `input`."""


@primitive(
    _products.outer_sum,
    left=lambda grad, right: linear(right, grad),
    right=lambda grad, left: matmul(left, grad),
    forms=INTERNAL,
    node="MmBackward0",
    tangent=BILINEAR,
)
def outer_sum(left: Tensor, right: Tensor) -> Tensor:
    """The sum of the outer products of two batches of vectors: `left.T @ right`, for matrices."""


def check_ranks(op: str, a: Tensor, b: Tensor, ranks: tuple[int, int]) -> None:
    if (a.ndim, b.ndim) != ranks:
        raise RuntimeError(
            f"{op}() expects a {ranks[0]}-D and a {ranks[1]}-D tensor, but got {a.ndim}-D and {b.ndim}-D"
        )


@composite()
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector."""
    check_ranks("mv", input, vec, (2, 1))
    return input @ vec


@composite()
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The inner product of two vectors."""
    check_ranks("dot", input, tensor, (1, 1))
    return input @ tensor


@composite(aliases=["ger"])
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """The matrix of products of two vectors' elements."""
    check_ranks("outer", input, vec2, (1, 1))
    return input.unsqueeze(1) * vec2
