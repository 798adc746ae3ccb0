"""`where`, `masked_fill`, `maximum` and `clamp`: each element is one of their operands'."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor._pointwise import Promotion
from ctensor.ops._declare import EVERY_FORM, FUNCTION, OUT_OF_PLACE, attach, composite, pointwise
from ctensor.ops._types import Mask, Operand

SELECTING = Promotion.SELECTING


@pointwise(
    SELECTING,
    input=lambda grad, condition: where(condition, grad, 0),
    other=lambda grad, condition: where(condition, 0, grad),
    forms=FUNCTION,
)
def where(condition: Mask, input: Operand, other: Operand) -> Tensor:
    """`input` where `condition` holds, and `other` elsewhere."""


@composite(overload_of=where)
def where_true(condition: Tensor) -> tuple[Tensor, ...]:
    """The coordinates of the nonzero elements, as one tensor for each dim."""
    return tuple(condition.nonzero(as_tuple=True))


def _where(self: Tensor, condition: Mask, other: Operand) -> Tensor:
    """This tensor where `condition` holds, and `other` elsewhere."""
    return where(condition, self, other)


attach("where", _where)


@pointwise(
    Promotion.FIRST,
    input=lambda grad, mask: where(mask, 0, grad),
    value=lambda grad, mask: where(mask, grad, 0),
)
def masked_fill(input: Tensor, mask: Mask, value: Operand) -> Tensor:
    """`input`, with `value` wherever `mask` is true."""


def _share_if_not_less(grad: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return where(a == b, grad / 2, grad).masked_fill(a < b, 0)


@pointwise(
    input=lambda grad, input, other: _share_if_not_less(grad, input, other),
    other=lambda grad, input, other: _share_if_not_less(grad, other, input),
    forms=OUT_OF_PLACE,
)
def maximum(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair, or NaN if either is. Equal elements share the gradient."""


@pointwise(
    input=lambda grad, input, other: _share_if_not_less(grad, other, input),
    other=lambda grad, input, other: _share_if_not_less(grad, input, other),
    forms=OUT_OF_PLACE,
)
def minimum(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair, or NaN if either is. Equal elements share the gradient."""


@pointwise(
    SELECTING,
    kernel="maximum",
    input=lambda grad, input, min: where(input >= min, grad, 0),
    min=lambda grad, input, min: where(input < min, grad, 0),
)
def clamp_min(input: Tensor, min: Operand) -> Tensor:
    """Raise the elements below `min` to it."""


@pointwise(
    SELECTING,
    kernel="minimum",
    input=lambda grad, input, max: where(input <= max, grad, 0),
    max=lambda grad, input, max: where(input > max, grad, 0),
)
def clamp_max(input: Tensor, max: Operand) -> Tensor:
    """Lower the elements above `max` to it."""


@pointwise(
    SELECTING,
    input=lambda grad, input, min, max: where((input >= min) & (input <= max), grad, 0),
    min=lambda grad, input, min, max: where((input < min) & (min <= max), grad, 0),
    max=lambda grad, input, min, max: where((input > max) | (max < min), grad, 0),
    aliases=["clip"],
    node="ClampBackward1",
)
def clamp(input: Tensor, min: Operand, max: Operand) -> Tensor:
    """Bring every element between `min` and `max`. Either may be left out."""


@composite(overload_of=clamp)
def clamp_one_side(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Clamp from below only, or from above only."""
    if min is not None:
        return clamp_min(input, min)
    if max is None:
        raise RuntimeError("clamp: At least one of 'min' or 'max' must not be None")
    return clamp_max(input, max)


@composite()
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair, or the one that is not NaN."""
    return where((input >= other) | other.isnan(), input, other)


@composite()
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair, or the one that is not NaN."""
    return where((input <= other) | other.isnan(), input, other)


@composite(forms=EVERY_FORM)
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """1 where `input` is positive, `values` where it is zero, and otherwise 0."""
    if input.dtype is not values.dtype:
        raise RuntimeError(f"heaviside needs one dtype, but got {input.dtype} and {values.dtype}")
    return where(input == 0, values, (input > 0).to(input.dtype))
