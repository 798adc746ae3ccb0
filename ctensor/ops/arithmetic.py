"""Sums, products, quotients, powers and rounding, element by element."""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor._pointwise import Promotion
from ctensor.ops._declare import (
    EVERY_FORM,
    INTERNAL,
    composite,
    pointwise,
    unchanged,
    zero,
)
from ctensor.ops._types import Number, Operand
from ctensor.ops.copies import widened

TO_FLOAT = Promotion.TO_FLOAT


@pointwise(input=unchanged, other=unchanged, operator="add")
def add(input: Operand, other: Operand) -> Tensor:
    """Add elementwise. With `alpha=`, add `alpha * other`."""


@pointwise(
    input=unchanged,
    other=lambda grad, alpha: grad * alpha,
    overload_of=add,
    node="AddBackward0",
)
def add_scaled(input: Operand, other: Operand, *, alpha: Number) -> Tensor:
    """Add `alpha * other`."""


@pointwise(input=unchanged, other=lambda grad: -grad, operator="sub", aliases=["subtract"])
def sub(input: Operand, other: Operand) -> Tensor:
    """Subtract elementwise. With `alpha=`, subtract `alpha * other`."""


@pointwise(
    input=unchanged,
    other=lambda grad, alpha: grad * -alpha,
    overload_of=sub,
    node="SubBackward0",
)
def sub_scaled(input: Operand, other: Operand, *, alpha: Number) -> Tensor:
    """Subtract `alpha * other`."""


@pointwise(
    input=lambda grad, other: grad * other,
    other=lambda grad, input: grad * input,
    operator="mul",
    aliases=["multiply"],
)
def mul(input: Operand, other: Operand) -> Tensor:
    """Multiply elementwise."""


@pointwise(
    TO_FLOAT,
    input=lambda grad, other: grad / other,
    other=lambda grad, input, other: -grad * (input / other / other),
    operator="truediv",
    aliases=["divide", "true_divide"],
)
def div(input: Operand, other: Operand) -> Tensor:
    """Divide elementwise. `rounding_mode=` may be "floor" or "trunc"."""


@pointwise(input=zero, other=zero, operator="floordiv")
def floor_divide(input: Operand, other: Operand) -> Tensor:
    """Divide, and round towards minus infinity."""


@pointwise(input=zero, other=zero, forms=INTERNAL, node="DivBackward2")
def trunc_divide(input: Operand, other: Operand) -> Tensor:
    """Divide, and round towards zero."""


@composite(overload_of=div)
def div_rounded(input: Operand, other: Operand, *, rounding_mode: str | None) -> Tensor:
    """Divide, and round as `rounding_mode` says."""
    ops = {None: div, "floor": floor_divide, "trunc": trunc_divide}
    if not isinstance(rounding_mode, str | None) or rounding_mode not in ops:
        raise RuntimeError(
            "div expected rounding_mode to be one of None, 'trunc', or 'floor' "
            f"but found {rounding_mode!r}"
        )
    return ops[rounding_mode](input, other)


@pointwise(
    input=unchanged,
    other=lambda grad, input, other: -grad * floor_divide(input, other),
    operator="mod",
)
def remainder(input: Operand, other: Operand) -> Tensor:
    """What `floor_divide` leaves over. It has the sign of `other`."""


@pointwise(input=unchanged, other=lambda grad, input, other: -grad * trunc_divide(input, other))
def fmod(input: Operand, other: Operand) -> Tensor:
    """What dividing towards zero leaves over. It has the sign of `input`."""


@pointwise(input=lambda grad: -grad, operator="neg", aliases=["negative"])
def neg(input: Tensor) -> Tensor:
    """Change the sign."""


@composite(operator="pos")
def positive(input: Tensor) -> Tensor:
    """The tensor itself."""
    return input


@pointwise(input=lambda grad, input: grad * input.sign(), operator="abs", aliases=["absolute"])
def abs(input: Tensor) -> Tensor:
    """The absolute value."""


@pointwise(input=zero, aliases=["sgn"])
def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1."""


@pointwise(TO_FLOAT, input=lambda grad, result: -grad * result * result)
def reciprocal(input: Tensor) -> Tensor:
    """`1 / input`."""


@pointwise(input=lambda grad, input: grad * (2 * input), node="PowBackward0")
def square(input: Tensor) -> Tensor:
    """`input * input`."""


def _power_by_base(grad: Tensor, input: Tensor, exponent: Tensor | float) -> Tensor:
    # x ** 0 is constant, though the formula gives 0 * inf at x = 0.
    if isinstance(exponent, Tensor):
        exponent = exponent.to(grad.dtype)
        lowered = (exponent - 1).masked_fill((exponent == 0) & (input == 0), 0)
        return grad * (exponent * input**lowered)
    if exponent == 0:
        return zero(grad)
    return grad * (exponent * (input if exponent == 2 else input ** (exponent - 1)))


def _power_by_exponent(
    grad: Tensor, input: Tensor | float, exponent: Tensor, result: Tensor
) -> Tensor:
    base = input.to(grad.dtype) if isinstance(input, Tensor) else grad.new_tensor(input)
    # 0 ** y is flat for y > 0, though the formula gives 0 * -inf.
    return grad * result * base.where((base != 0) | (exponent < 0), 1).log()


def _refuse_negative_power(input: Operand, exponent: Operand) -> None:
    if isinstance(exponent, int) and exponent < 0:
        raise RuntimeError("Integers to negative integer powers are not allowed.")


@pointwise(
    input=_power_by_base,
    exponent=_power_by_exponent,
    operator="pow",
    check_integers=_refuse_negative_power,
)
def pow(input: Operand, exponent: Operand) -> Tensor:
    """Raise to a power."""


@pointwise(
    input=unchanged,
    tensor1=lambda grad, tensor2, value: grad * value * tensor2,
    tensor2=lambda grad, tensor1, value: grad * value * tensor1,
)
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """`input + value * tensor1 * tensor2`."""


@pointwise(
    input=unchanged,
    tensor1=lambda grad, tensor2, value: grad * value / tensor2,
    tensor2=lambda grad, tensor1, tensor2, value: grad * -value * (tensor1 / tensor2 / tensor2),
)
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    """`input + value * tensor1 / tensor2`."""


@pointwise(
    input=lambda grad, weight: grad * (1.0 - weight),
    end=lambda grad, weight: grad * weight,
    weight=lambda grad, input, end: grad * (end - input),
)
def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """The point `weight` of the way from `input` to `end`."""


@pointwise(input=zero)
def floor(input: Tensor) -> Tensor:
    """Round towards minus infinity."""


@pointwise(input=zero)
def ceil(input: Tensor) -> Tensor:
    """Round towards infinity."""


@pointwise(input=zero)
def trunc(input: Tensor) -> Tensor:
    """Round towards zero."""


@pointwise(input=zero)
def round(input: Tensor) -> Tensor:
    """Round to the nearest whole number, and a half to the even one. `decimals=` keeps places."""


@composite(overload_of=round)
def round_to_decimals(input: Tensor, *, decimals: int) -> Tensor:
    """Round to a number of decimal places."""
    if not input.is_floating_point():
        raise RuntimeError(f"round(decimals=) needs a floating point dtype, but got {input.dtype}")
    wide, scale = widened(input), math.pow(10, math.fabs(decimals))
    rounded = round(wide * scale) / scale if decimals >= 0 else round(wide / scale) * scale
    return rounded.to(input.dtype)


@composite(forms=EVERY_FORM)
def frac(input: Tensor) -> Tensor:
    """The part after the point, with the sign of `input`."""
    return input - trunc(input)
