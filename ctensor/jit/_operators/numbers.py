"""Arithmetic on numbers, as in TorchScript: ints have 64 bits, and floats never raise."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy

from ctensor.jit._operators.forms import adapter, builtin

_LIMIT = 2**63
_FUNCTIONS = (
    "acos acosh asin asinh atan atanh cos cosh degrees exp expm1 fabs log log10 log1p radians sin "
    "sinh sqrt tan tanh"
)


def _named_like(model: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    function.__name__ = model.__name__
    return function


def _wrapping(function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapped(*numbers: Any) -> Any:
        result = function(*numbers)
        if -_LIMIT <= result < _LIMIT or type(result) is not int:
            return result
        return (result + _LIMIT) % (2 * _LIMIT) - _LIMIT

    return _named_like(function, wrapped)


def _never_raising(function: Callable[..., float], ufunc: numpy.ufunc) -> Callable[..., float]:
    """Where Python raises, NumPy gives the infinity or the NaN that C does."""

    def real(*numbers: float) -> float:
        try:
            return function(*numbers)
        except (ValueError, ArithmeticError):
            with numpy.errstate(all="ignore"):
                return float(ufunc(*map(float, numbers)))

    return _named_like(function, real)


_divide = _never_raising(operator.truediv, numpy.divide)
_fmod = _never_raising(math.fmod, numpy.fmod)

for _name in ("add", "sub", "mul"):
    builtin(_name, _wrapping(getattr(operator, _name)), "Number, Number -> Number")
builtin("neg", _wrapping(operator.neg), "Number -> Number")
builtin("prim::abs", _wrapping(abs), "Number -> Number")
builtin("div", _divide, "Number, Number -> Number")
builtin("floordiv", _wrapping(operator.floordiv), "int, int -> int")
builtin("remainder", operator.mod, "int, int -> int")
builtin("divmod", divmod, "Number, Number -> Any")
builtin("fmod", _fmod, "Number, Number -> Number")


@adapter("floordiv")
def floor_of_quotient(a: float, b: float) -> float:
    return float(numpy.floor(_divide(a, b)))


@adapter("remainder")
def real_remainder(a: float, b: float) -> float:
    return _fmod(b + _fmod(a, b), b)


def _whole_power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise RuntimeError("Exponent must be greater than or equal to 0")
    return pow(base, exponent, 2 * _LIMIT)


def _shifted_left(number: int, places: int) -> int:
    return number << min(places, 64)


builtin("pow", _wrapping(_whole_power), "int, int -> int")
builtin("pow", _never_raising(math.pow, numpy.power), "Number, Number -> Number")
builtin("__lshift__", _wrapping(_shifted_left), "int, int -> int")
builtin("__rshift__", operator.rshift, "int, int -> int")
for _name in ("__and__", "__or__", "__xor__"):
    builtin(_name, getattr(operator, _name), "bool, bool -> bool", "int, int -> int")
builtin("__not__", operator.not_, "bool -> bool")

for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    builtin(_name, getattr(operator, _name), "Number, Number -> bool")


@adapter("prim::min")
def least(a: float, b: float) -> float:
    return _in_common_type(a if a < b else b, a, b)


@adapter("prim::max")
def greatest(a: float, b: float) -> float:
    return _in_common_type(a if a > b else b, a, b)


def _in_common_type(chosen: float, a: float, b: float) -> float:
    return float(chosen) if isinstance(a, float) or isinstance(b, float) else chosen


for _name in _FUNCTIONS.split():
    _ufunc = getattr(numpy, f"arc{_name[1:]}" if _name.startswith("a") else _name)
    builtin(_name, _never_raising(getattr(math, _name), _ufunc), "Number -> Number")
for _name in ("ceil", "erf", "erfc", "floor", "isfinite", "isinf", "isnan", "lgamma"):
    builtin(_name, getattr(math, _name), "Number -> Number")
builtin("atan2", math.atan2, "Number, Number -> Number")
builtin("copysign", math.copysign, "Number, Number -> Number")
builtin("gcd", math.gcd, "int, int -> int")


@adapter("round")
def nearest_whole(number: float) -> float:
    return round(float(number), 0)


builtin("Int IntImplicit", int, "Operand | str -> int")
builtin("Float FloatImplicit", float, "Operand | str -> Number")
builtin("Bool", bool, "Operand -> bool")


@adapter("__range_length")
def range_length(start: int, stop: int, step: int) -> int:
    return len(range(start, stop, step))


@adapter("__derive_index")
def derive_index(index: int, start: int, step: int) -> int:
    return start + index * step
