"""Products beyond products.py: `baddbmm` and its kin, `tensordot`, `kron`, `cross`, `bilinear`."""

from __future__ import annotations

import math
import warnings
from typing import Any

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.ops import _products
from ctensor.ops._declare import EVERY_FORM, FUNCTION, composite, primitive
from ctensor.ops._types import Number
from ctensor.ops.copies import narrowed, stack, widened
from ctensor.ops.products import addmm, bmm, check_ranks, dot, mm, outer
from ctensor.ops.ranges import positions
from ctensor.ops.shapes import distinct_dims


def _factors(input: Tensor, beta: Any, alpha: Any) -> dict[str, Any]:
    """As in PyTorch, a product of integers cuts its factors to whole numbers."""
    if not input.is_floating_point() and (beta % 1 or alpha % 1):
        warnings.warn(
            f"beta={beta} and alpha={alpha} are cut to whole numbers for {input.dtype}",
            stacklevel=3,
        )
        beta, alpha = int(beta), int(alpha)
    return {"beta": beta, "alpha": alpha}


@primitive(
    input=lambda grad, beta: grad * beta,
    batch1=lambda grad, batch2, alpha: bmm(grad, batch2.mT) * alpha,
    batch2=lambda grad, batch1, alpha: bmm(batch1.mT, grad) * alpha,
    forms=EVERY_FORM,
    tangent={
        "input": lambda tangent, beta: tangent * beta,
        "batch1": lambda tangent, batch2, alpha: bmm(tangent, batch2) * alpha,
        "batch2": lambda tangent, batch1, alpha: bmm(batch1, tangent) * alpha,
    },
)
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * bmm(batch1, batch2)`. If `beta` is 0, `input` is not read."""
    return _products.baddbmm(input, batch1, batch2, **_factors(input, beta, alpha))


@composite(forms=EVERY_FORM)
def addmv(
    input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * mat @ vec`. If `beta` is 0, `input` is not read."""
    check_ranks("addmv", mat, vec, (2, 1))
    factors = _factors(input, beta, alpha)
    return addmm(input.unsqueeze(-1), mat, vec.unsqueeze(1), **factors).squeeze(1)


@composite(forms=EVERY_FORM)
def addr(
    input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`. If `beta` is 0, `input` is not read."""
    products = outer(widened(vec1), widened(vec2))
    input = input.expand(products.shape)
    if beta == 0:
        input = input.masked_fill(input.new_ones((), dtype=dtypes.bool), 0)
    dtype = dtypes.promote_types(input.dtype, products.dtype)
    scaled = input if beta in (0, 1) else input.new_zeros(1, 1, dtype=dtype).add(input, alpha=beta)
    return narrowed(scaled.add(products, alpha=alpha), input, vec1, vec2)


@composite(forms=EVERY_FORM)
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    """`beta * input + alpha * bmm(batch1, batch2).sum(0)`. If `beta` is 0, `input` is not read."""
    check_ranks("addbmm", batch1, batch2, (3, 3))
    if batch1.shape[::2] != batch2.shape[:2]:
        raise RuntimeError(
            f"addbmm() cannot multiply batches of shapes {list(batch1.shape)} and {list(batch2.shape)}"
        )
    side_by_side, stacked = batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1)
    return addmm(input, side_by_side, stacked, **_factors(input, beta, alpha))


def _paired_dims(a: Tensor, b: Tensor, dims: Any) -> tuple[list[int], list[int]]:
    dims = dims.tolist() if hasattr(dims, "tolist") else dims
    if isinstance(dims, (tuple, list)) and len(dims) == 1 and isinstance(dims[0], int):
        dims = dims[0]
    if isinstance(dims, int) and 0 <= dims <= min(a.ndim, b.ndim):
        return list(range(a.ndim - dims, a.ndim)), list(range(dims))
    if not isinstance(dims, (tuple, list)) or len(dims) != 2:
        raise RuntimeError(
            f"tensordot() expects a count up to {min(a.ndim, b.ndim)}, or two lists of dims, not {dims!r}"
        )
    of_a, of_b = ([side] if isinstance(side, int) else side for side in dims)
    return distinct_dims(a, of_a), distinct_dims(b, of_b)


@composite(forms=FUNCTION)
def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Sum products over the last `dims` dims of `a` and the first of `b`, or over two lists of dims."""
    of_a, of_b = _paired_dims(a, b, dims)
    if len(of_a) != len(of_b):
        raise RuntimeError(f"tensordot() needs two equally long lists of dims, not {dims}")
    for dim_a, dim_b in zip(of_a, of_b, strict=True):
        if a.size(dim_a) != b.size(dim_b) and 1 not in (a.size(dim_a), b.size(dim_b)):
            raise RuntimeError(
                f"contracted dimensions need to match, but first has size {a.size(dim_a)} in dim "
                f"{dim_a} and second has size {b.size(dim_b)} in dim {dim_b}"
            )
        if a.size(dim_a) == 1 != b.size(dim_b):
            b = b.sum(dim_b, True, dtype=b.dtype)
        elif b.size(dim_b) == 1 != a.size(dim_a):
            a = a.sum(dim_a, True, dtype=a.dtype)
    rows = [dim for dim in range(a.ndim) if dim not in of_a]
    columns = [dim for dim in range(b.ndim) if dim not in of_b]
    height, width = [a.size(dim) for dim in rows], [b.size(dim) for dim in columns]
    depth = math.prod(a.size(dim) for dim in of_a)
    left = a.permute(rows + of_a).reshape(math.prod(height), depth)
    right = b.permute(of_b + columns).reshape(depth, math.prod(width))
    return mm(left, right).view(height + width)


@composite()
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Sum products over the last dim of each. A 0-d tensor just multiplies."""
    if input.ndim == 0 or other.ndim == 0:
        return input * other
    if input.size(-1) != other.size(-1):
        raise RuntimeError(
            f"inner() needs equal last sizes, but got shapes {list(input.shape)} and {list(other.shape)}"
        )
    return tensordot(input, other, ([-1], [-1]))


@composite()
def vdot(input: Tensor, other: Tensor) -> Tensor:
    """The inner product of two vectors."""
    return dot(input, other)


@composite()
def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: a block that is `other` times each element of `input`."""
    rank = max(input.ndim, other.ndim)
    blocks, within = ((1,) * (rank - x.ndim) + tuple(x.shape) for x in (input, other))
    left = input.view([n for size in blocks for n in (size, 1)])
    right = other.view([n for size in within for n in (1, size)])
    return (left * right).reshape([m * n for m, n in zip(blocks, within, strict=True)])


@composite()
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross products of the vectors along `dim`, which by default is the first of size 3."""
    if dim is None:
        dim = input.shape.index(3) if 3 in input.shape else -1
    if input.ndim != other.ndim or input.size(dim) != 3 or other.size(dim) != 3:
        raise RuntimeError(
            f"cross() needs as many dims in each tensor, and size 3 in dim {dim}, "
            f"but got shapes {list(input.shape)} and {list(other.shape)}"
        )
    (ax, ay, az), (bx, by, bz) = widened(input).unbind(dim), widened(other).unbind(dim)
    crossed = stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], dim)
    return narrowed(crossed, input, other)


@composite(forms=FUNCTION)
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """A row for each element of a vector, with its first `N` powers. By default they decrease."""
    if x.ndim != 1 or (N is not None and N < 0):
        raise RuntimeError(f"vander() needs a vector and N >= 0, but got {x.ndim} dims and N = {N}")
    exponents = positions(len(x) if N is None else N, x)
    return x.unsqueeze(1) ** (exponents if increasing else exponents.flip((0,)))


@composite(forms=FUNCTION)
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output k, with the vectors in the last dim."""
    if (
        weight.ndim != 3
        or input1.shape != (*input2.shape[:-1], weight.size(1))
        or input2.shape[-1:] != weight.shape[2:]
        or (bias is not None and bias.shape != weight.shape[:1])
    ):
        shapes = [list(x.shape) for x in (input1, input2, weight, bias) if x is not None]
        raise RuntimeError(
            f"bilinear needs the shapes [..., m], [..., n], [k, m, n] and [k], but got {shapes}"
        )
    halfway = (input2 @ weight.flatten(0, 1).T).unflatten(-1, weight.shape[:2])
    terms = halfway * input1.unsqueeze(-2)
    result = terms.sum(-1, dtype=None if terms.is_floating_point() else terms.dtype)
    return result if bias is None else result + bias
