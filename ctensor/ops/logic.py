"""Comparisons, truth values and bits. None of these has a gradient."""

from __future__ import annotations

import math

from ctensor._core import Tensor
from ctensor._pointwise import Promotion
from ctensor.ops._declare import composite, pointwise
from ctensor.ops._types import Operand
from ctensor.ops.copies import widened

PREDICATE, LOGICAL = Promotion.PREDICATE, Promotion.LOGICAL


@pointwise(PREDICATE, operator="eq")
def eq(input: Operand, other: Operand) -> Tensor:
    """`input == other`."""


@pointwise(PREDICATE, operator="ne", aliases=["not_equal"])
def ne(input: Operand, other: Operand) -> Tensor:
    """`input != other`."""


@pointwise(PREDICATE, operator="lt", aliases=["less"])
def lt(input: Operand, other: Operand) -> Tensor:
    """`input < other`."""


@pointwise(PREDICATE, operator="le", aliases=["less_equal"])
def le(input: Operand, other: Operand) -> Tensor:
    """`input <= other`."""


@pointwise(PREDICATE, operator="gt", aliases=["greater"])
def gt(input: Operand, other: Operand) -> Tensor:
    """`input > other`."""


@pointwise(PREDICATE, operator="ge", aliases=["greater_equal"])
def ge(input: Operand, other: Operand) -> Tensor:
    """`input >= other`."""


@pointwise(LOGICAL, kernel="bitwise_and")
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """Whether both are nonzero."""


@pointwise(LOGICAL, kernel="bitwise_or")
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """Whether either is nonzero."""


@pointwise(LOGICAL, kernel="bitwise_xor")
def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    """Whether exactly one is nonzero."""


@pointwise(LOGICAL, kernel="bitwise_not")
def logical_not(input: Tensor) -> Tensor:
    """Whether it is zero."""


@pointwise(operator="and")
def bitwise_and(input: Operand, other: Operand) -> Tensor:
    """The bits that are set in both."""


@pointwise(operator="or")
def bitwise_or(input: Operand, other: Operand) -> Tensor:
    """The bits that are set in either."""


@pointwise(operator="xor")
def bitwise_xor(input: Operand, other: Operand) -> Tensor:
    """The bits that are set in exactly one."""


@pointwise(operator="invert")
def bitwise_not(input: Tensor) -> Tensor:
    """Flip every bit, or a bool."""


@pointwise(operator="lshift")
def bitwise_left_shift(input: Operand, other: Operand) -> Tensor:
    """Shift left by `other` bits."""


@pointwise(operator="rshift")
def bitwise_right_shift(input: Operand, other: Operand) -> Tensor:
    """Shift right by `other` bits, keeping the sign."""


@composite()
def isnan(input: Tensor) -> Tensor:
    """Whether each element is NaN."""
    return input != input


@composite()
def isinf(input: Tensor) -> Tensor:
    """Whether each element is infinite."""
    return (input == math.inf) | (input == -math.inf)


@composite()
def isposinf(input: Tensor) -> Tensor:
    """Whether each element is plus infinity."""
    return input == math.inf


@composite()
def isneginf(input: Tensor) -> Tensor:
    """Whether each element is minus infinity."""
    return input == -math.inf


@composite()
def isfinite(input: Tensor) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return (input < math.inf) & (input > -math.inf)


@composite()
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Whether `|input - other| <= atol + rtol * |other|`, or the two are equal."""
    if input.dtype is not other.dtype:
        raise RuntimeError(f"{input.dtype.scalar_name} did not match {other.dtype.scalar_name}")
    if not (rtol >= 0 and atol >= 0):
        raise RuntimeError(f"rtol and atol must be at least zero, but are {rtol} and {atol}")
    a, b = (widened(x.detach()) if x.is_floating_point() else x.double() for x in (input, other))
    error = (a - b).abs()
    close = (input == other) | (isfinite(error) & (error <= atol + rtol * b.abs()))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


@composite()
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@composite()
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and the same elements."""
    return input.shape == other.shape and bool((input == other).all())
