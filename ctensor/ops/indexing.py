"""Reading and writing at positions that tensors give."""

from __future__ import annotations

from typing import Any

from ctensor import _indexing
from ctensor._core import Tensor
from ctensor._derivative import Deposit
from ctensor.ops import _gather
from ctensor.ops._declare import (
    INTERNAL,
    LINEAR,
    METHOD,
    attach,
    composite,
    primitive,
    unchanged,
    update,
)
from ctensor.ops._types import Indices, Mask, Number, Shape
from ctensor.ops.shapes import broadcast_shapes

attach("__getitem__", _indexing.getitem)
attach("__setitem__", _indexing.setitem)


@primitive(
    _gather.take,
    input=lambda grad, indices: Deposit(lambda total: total.index_put_(indices, grad, True)),
    tangent=LINEAR,
    forms=METHOD,
)
def _index(input: Tensor, indices: Indices) -> Tensor:
    """`input[indices]`, where None stands for `:`."""


def _fit_to(grad: Tensor, shape: Shape) -> Tensor:
    """A value may have leading dims of size 1 that its destination lacks."""
    return grad.view((1,) * (len(shape) - grad.ndim) + tuple(grad.shape))


@update(
    _gather.put,
    input=lambda grad, indices, accumulate: (
        grad if accumulate else index_put(grad, indices, grad.new_zeros(()))
    ),
    values=lambda grad, indices, values_shape: _fit_to(_index(grad, indices), values_shape),
    tangent=LINEAR,
)
def index_put(input: Tensor, indices: Indices, values: Tensor, accumulate: bool = False) -> Tensor:
    """`input[indices] = values`. With `accumulate` it adds, once for each time an index appears."""


def index_along(input: Tensor, dim: int, index: Tensor) -> tuple[Tensor | None, ...]:
    if index.ndim > 1 or index.dtype.name not in ("int32", "int64"):
        raise IndexError(
            f"the index must be a vector of int32 or int64, but it has {index.ndim} dims and {index.dtype}"
        )
    input.size(dim)  # Refuses a dim that is out of range.
    return (None,) * (dim % input.ndim) + (index.view(-1),)


def check_slices(op: str, input: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    """`source` must hold a slice of `input` for each position in `index`."""
    expected = list(input.shape or [1])
    expected[dim] = index.numel()
    if list(source.shape or [1]) != expected:
        raise RuntimeError(f"{op}() needs a source of shape {expected}, not {list(source.shape)}")


@primitive(
    input=lambda grad, dim, index: Deposit(lambda total: total.index_add_(dim, index, grad)),
    tangent=LINEAR,
)
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along a dim at the given positions."""
    if input.ndim == 0:
        return index_select(input.view(1), dim, index).view(()).detach()
    return _gather.take(input, index_along(input, dim, index), False)


@update(
    input=unchanged,
    source=lambda grad, dim, index, alpha: index_select(grad, dim, index) * alpha,
    tangent=LINEAR,
)
def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1
) -> Tensor:
    """Add `alpha` times each slice of `source` to the slice along `dim` that `index` names."""
    target = input if input.ndim else input.view(1)
    indices = index_along(target, dim, index)
    check_slices("index_add", input, dim, index, source)
    if source.ndim != input.ndim:
        raise RuntimeError(
            f"index_add() cannot add a source of shape {list(source.shape)} to {input.ndim} dims"
        )
    scaled = source if alpha == 1 else source * alpha
    if scaled.dtype is not source.dtype:
        raise RuntimeError(f"index_add() cannot scale a source of {source.dtype} by alpha={alpha}")
    _gather.put(target, indices, scaled, True, False)
    return input


def _embedding_gradient(grad: Tensor, indices: Tensor, padding_idx: int | None) -> Deposit:
    if padding_idx is not None:
        grad = grad.masked_fill((indices == padding_idx).unsqueeze(-1), 0)
    return Deposit(lambda total: total.index_put_([indices], grad, True))


@primitive(weight=_embedding_gradient, forms=INTERNAL, tangent=LINEAR)
def embedding(weight: Tensor, indices: Tensor, padding_idx: int | None) -> Tensor:
    """The rows of `weight` at `indices`. The row `padding_idx` gets no gradient."""
    if weight.ndim != 2:
        raise RuntimeError(f"an embedding's weight must be 2-D, not {weight.ndim}-D")
    if indices.dtype.name not in ("int32", "int64"):
        raise RuntimeError(f"an embedding's indices must be int32 or int64, not {indices.dtype}")
    return _gather.take(weight, (indices,), False)


@primitive(
    _gather.gather,
    input=lambda grad, dim, index: Deposit(lambda total: total.scatter_add_(dim, index, grad)),
    tangent=LINEAR,
)
def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """For each position in `index`, the element at that position with `index`'s value along `dim`."""


@composite(overload_of=gather)
def gather_densely(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool) -> Tensor:
    """`gather`, whose gradient is never sparse."""
    if sparse_grad:
        raise NotImplementedError("gather() does not support sparse_grad=True")
    return gather(input, dim, index)


def _gather_from_source(
    grad: Tensor, dim: int, index: Tensor, src_shape: Shape
) -> Tensor | Deposit:
    if index.numel() == 0:
        return grad.new_zeros(src_shape)
    used = gather(grad, dim, index)
    if used.ndim == 0 or not src_shape:
        return used.sum() if not src_shape else Deposit(lambda total: total[0].add_(used))
    return Deposit(lambda total: total[tuple(map(slice, index.shape))].add_(used))


@update(
    input=lambda grad, dim, index: scatter_value(grad, dim, index, 0),
    src=_gather_from_source,
    tangent=LINEAR,
)
def scatter(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Write `src`, or one number, to the places that `gather` would read."""
    _gather.scatter(input, dim, index, src, False)
    return input


@composite(overload_of=scatter)
def scatter_value(input: Tensor, dim: int, index: Tensor, value: Number) -> Tensor:
    """Write one number to the places that `gather` would read."""
    return scatter(input, dim, index, input.new_full((), value).expand(index.shape))


@update(input=unchanged, src=_gather_from_source, tangent=LINEAR)
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Add `src` to the places that `gather` would read."""
    _gather.scatter(input, dim, index, src, True)
    return input


@primitive(_gather.nonzero, forms=INTERNAL)
def coordinates(input: Tensor) -> Tensor:
    """One row of coordinates for each nonzero element."""


@composite()
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """The coordinates of the nonzero elements: a row for each, or a tuple with a tensor for each dim."""
    if as_tuple:
        return coordinates(input if input.ndim else input.view(1)).unbind(1)
    return coordinates(input)


@composite()
def masked_select(input: Tensor, mask: Mask) -> Tensor:
    """The elements where `mask` is true, as a vector. The two broadcast together."""
    shape = broadcast_shapes(input.shape, mask.shape, (1,))
    return _index(input.expand(shape), [mask.expand(shape)])
