"""Sums, products and extremes along dims. Given no `dim`, they take every element."""

from __future__ import annotations

from ctensor import return_types
from ctensor._core import Tensor
from ctensor._derivative import Deposit
from ctensor.dtypes import DType
from ctensor.ops import _reductions
from ctensor.ops._declare import INTERNAL, LINEAR, METHOD, REDUCING, composite, primitive
from ctensor.ops._types import Ints, Shape
from ctensor.ops.copies import cat, stack, widened
from ctensor.ops.views import spread
from ctensor.return_types import Extremes


@primitive(
    _reductions.sum,
    input=lambda grad, input_shape, dim, keepdim: spread(grad, input_shape, dim, keepdim),
    tangent=LINEAR,
    node=lambda dim: "SumBackward0" if dim is None else "SumBackward1",
)
def sum(
    input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """Add up. Bools and integers add up as int64."""


@primitive(
    _reductions.sum_to,
    input=lambda grad, input_shape: grad.expand(input_shape),
    tangent=LINEAR,
    forms=INTERNAL,
    node="SumBackward1",
)
def sum_to(input: Tensor, size: Shape) -> Tensor:
    """Add up the dims along which a tensor of shape `size` would have been broadcast."""


@composite(forms=METHOD)
def sum_to_size(input: Tensor, size: Shape) -> Tensor:
    """Undo broadcasting from `size`, by adding up."""
    return input if input.shape == size else sum_to(input, size)


@primitive(
    _reductions.mean,
    input=lambda grad, input_shape, dim, keepdim: spread(
        grad / _reductions.count(input_shape, dim), input_shape, dim, keepdim
    ),
    tangent=LINEAR,
    node=lambda dim: "MeanBackward0" if dim is None else "MeanBackward1",
)
def mean(
    input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The average."""


def _product_of_others(input: Tensor, dims: Shape | None) -> Tensor:
    """Dividing the product by each element would fail at a zero, so pair the elements off instead."""
    if input.numel() == 0 or input.ndim == 0:
        return input.new_ones(input.shape)
    input, dims = widened(input), dims or range(input.ndim)
    front = range(len(dims))
    moved = input.movedim(list(dims), list(front))
    others = _others_along_first_dim(moved.flatten(0, len(dims) - 1))
    return others.reshape(moved.shape).movedim(list(front), list(dims))


def _others_along_first_dim(factors: Tensor) -> Tensor:
    count, one = len(factors), factors.new_ones((1, *factors.shape[1:]))
    if count == 1:
        return one
    padded = cat([factors, one]) if count % 2 else factors
    even, odd = padded[::2], padded[1::2]
    other_pairs = _others_along_first_dim(even * odd)
    return stack([other_pairs * odd, other_pairs * even], 1).flatten(0, 1)[:count]


@primitive(
    _reductions.prod,
    input=lambda grad, input, dim, keepdim: (
        spread(grad, input.shape, dim, keepdim) * _product_of_others(input.to(grad.dtype), dim)
    ),
    node=lambda dim: "ProdBackward0" if dim is None else "ProdBackward1",
    tangent=REDUCING,
)
def prod(
    input: Tensor, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """Multiply together. Bools and integers multiply as int64."""


def _share_among_ties(
    grad: Tensor, input: Tensor, result: Tensor, dim: Ints | None, keepdim: bool
) -> Tensor:
    tied = (input == spread(result, input.shape, dim, keepdim)) | input.isnan()
    return spread(grad / sum(tied, dim, keepdim), input.shape, dim, keepdim).where(tied, 0)


@primitive(_reductions.amax, input=_share_among_ties, tangent=REDUCING)
def amax(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    """The largest element, or NaN if there is one. Ties share the gradient."""


@primitive(_reductions.amin, input=_share_among_ties, tangent=REDUCING)
def amin(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    """The smallest element, or NaN if there is one. Ties share the gradient."""


@primitive(_reductions.argmax)
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first NaN, or else of the first largest element."""


@primitive(_reductions.argmin)
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The position of the first NaN, or else of the first smallest element."""


@primitive(
    input=lambda grad, dim, indices: Deposit(
        lambda total: total.scatter_add_(dim, indices, grad.reshape(indices.shape))
    ),
    tangent=LINEAR,
    forms=INTERNAL,
    node=lambda extreme: f"{extreme.title()}Backward0",
)
def pick(input: Tensor, dim: int, keepdim: bool, indices: Tensor, extreme: str) -> Tensor:
    """`gather`, which without `keepdim` drops its dim, of size 1. `extreme` names the node."""
    values = input.gather(dim, indices)
    return values if keepdim else values.squeeze(dim).detach()


def chosen(
    kind: type[Extremes], input: Tensor, dim: int, indices: Tensor, keepdim: bool = True
) -> Extremes:
    """The elements at `indices` along a dim, beside those, as the result of the op `kind`."""
    values = pick(input, dim, keepdim, indices, kind.__name__)
    return kind(values, indices if keepdim else indices.squeeze(dim))


@primitive(
    _reductions.amax,
    input=lambda grad, input, result: _share_among_ties(grad, input, result, None, False),
    node="MaxBackward1",
    tangent=REDUCING,
)
def max(input: Tensor) -> Tensor:
    """The largest element. `max(input, dim)` gives positions too, and `max(a, b)` is `maximum`."""


@composite(overload_of=max)
def max_of_pair(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair."""
    return input.maximum(other)


@composite(overload_of=max)
def max_along(input: Tensor, dim: int, keepdim: bool = False) -> Extremes:
    """The largest elements along a dim, and their positions."""
    return chosen(return_types.max, input, dim, argmax(input, dim, True), keepdim)


@primitive(
    _reductions.amin,
    input=lambda grad, input, result: _share_among_ties(grad, input, result, None, False),
    node="MinBackward1",
    tangent=REDUCING,
)
def min(input: Tensor) -> Tensor:
    """The smallest element. `min(input, dim)` gives positions too, and `min(a, b)` is `minimum`."""


@composite(overload_of=min)
def min_of_pair(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair."""
    return input.minimum(other)


@composite(overload_of=min)
def min_along(input: Tensor, dim: int, keepdim: bool = False) -> Extremes:
    """The smallest elements along a dim, and their positions."""
    return chosen(return_types.min, input, dim, argmin(input, dim, True), keepdim)


@primitive(_reductions.any)
def any(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    """Whether some element is nonzero."""


@primitive(_reductions.all)
def all(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    """Whether every element is nonzero."""


@composite()
def count_nonzero(input: Tensor, dim: Ints | None = None) -> Tensor:
    """How many elements are not zero."""
    return sum(input != 0, dim)
