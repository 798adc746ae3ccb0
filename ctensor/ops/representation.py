"""Ops on what a number is made of: its sign, its exponent, its neighbours and its factors."""

from __future__ import annotations

import math
from typing import NamedTuple

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor._pointwise import Promotion
from ctensor.ops._declare import (
    ELEMENTWISE,
    EVERY_FORM,
    INTERNAL,
    composite,
    pointwise,
    primitive,
    zero,
)
from ctensor.ops._types import Operand
from ctensor.ops.arithmetic import pow
from ctensor.ops.copies import floating, widened
from ctensor.ops.properties import common_float_dtype

_SAME_WIDTH = {2: dtypes.int16, 4: dtypes.int32, 8: dtypes.int64}


@pointwise(
    Promotion.TO_FLOAT,
    input=lambda grad, input, result: grad * (input.sign() * result.sign()),
    other=zero,
)
def copysign(input: Tensor, other: Operand) -> Tensor:
    """The size of `input` with the sign of `other`."""


@composite()
def signbit(input: Tensor) -> Tensor:
    """Whether the sign is minus, as it is for -0.0 too."""
    if input.is_floating_point():
        input = input.view(_SAME_WIDTH[input.itemsize])
    return input < 0


@pointwise(
    input=lambda grad, input: grad.where(input.isfinite(), 0),
    kernel="nan_to_num",
    forms=INTERNAL,
    node="NanToNumBackward0",
)
def finite_or(input: Tensor, nan: float, posinf: float, neginf: float) -> Tensor:
    """`input` where it is finite, and elsewhere the number given for its kind."""


@composite(forms=EVERY_FORM)
def nan_to_num(
    input: Tensor,
    nan: float | None = None,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """Replace NaN, by default with 0, and the infinities, by default with the dtype's extremes."""
    if not input.is_floating_point():
        return input.clone()
    largest = dtypes.finfo(input.dtype).max
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return finite_or(input, 0.0 if nan is None else nan, high, low)


@primitive(
    input=lambda grad, input, other: grad.where(input != other, 0),
    other=zero,
    tangent=ELEMENTWISE,
    forms=EVERY_FORM,
)
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The next number after `input` in the direction of `other`."""
    dtype = common_float_dtype("nextafter", input, other)
    start, goal = input.to(dtype), other.to(dtype)
    # Floats of one sign are in the order of their bits, and a step from zero takes the goal's sign.
    bits = start.where(start != 0, copysign(start, goal)).view(_SAME_WIDTH[dtype.itemsize])
    outward = (start == 0) | ((goal > start) == (start > 0))
    stepped = (bits + 1).where(outward, bits - 1).view(dtype)
    return goal.where(start == goal, stepped).masked_fill(start.isnan() | goal.isnan(), math.nan)


@composite(forms=EVERY_FORM)
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """`input * 2 ** other`."""
    if other.is_floating_point():
        return input * other.exp2()
    input = floating(input)
    wide = widened(input)
    # The power may be out of range when the result is not, but a third of it never is.
    limit = 3 * (math.frexp(dtypes.finfo(wide.dtype).max)[1] - 3)
    exponent = other.to(wide.dtype).clamp(-limit, limit)
    third = (exponent / 3).trunc()
    factor = third.exp2()
    return (wide * factor * factor * (exponent - 2 * third).exp2()).to(input.dtype)


class Frexp(NamedTuple):
    mantissa: Tensor
    exponent: Tensor


@composite()
def frexp(input: Tensor) -> Frexp:
    """A mantissa of a size from 1/2 up to 1, and the int32 exponent with which `ldexp` undoes this."""
    if not input.is_floating_point():
        raise RuntimeError(f"frexp needs floats, but got {input.dtype}")
    size = widened(input.detach()).abs()
    size = size.where((size > 0) & (size < math.inf), 0.5)
    nearest = size.log2().round().int()
    exponent = nearest + (ldexp(size, -nearest) >= 1)
    return Frexp(ldexp(input, -exponent), exponent)


@composite(forms=EVERY_FORM)
def float_power(input: Operand, exponent: Operand) -> Tensor:
    """`input ** exponent`, in float64."""
    if not isinstance(input, Tensor) and not isinstance(exponent, Tensor):
        raise TypeError("float_power needs a Tensor for its base or for its exponent")
    return pow(*[x.double() if isinstance(x, Tensor) else x for x in (input, exponent)])


@pointwise()
def gcd(input: Tensor, other: Tensor) -> Tensor:
    """The greatest common divisor of integers."""


@composite(forms=EVERY_FORM)
def lcm(input: Tensor, other: Tensor) -> Tensor:
    """The least common multiple of integers."""
    divisor = gcd(input, other)
    return (input // divisor.masked_fill(divisor == 0, 1) * other).abs()
