"""The sizes that a function sees while it is traced.

A `TracedNumber` is not a subclass of int, so nothing can use its value without calling one of its
methods. Arithmetic becomes part of the graph. Any other use, such as a comparison or `range(size)`,
makes the graph check that each later call would have done the same.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy

from ctensor import _signature
from ctensor._size import Size
from ctensor.jit._operators.calls import RELATIONS
from ctensor.jit.ir import Value

if TYPE_CHECKING:
    from ctensor.jit._tracing.tracer import Tracer

Method = Callable[..., Any]


class TracedNumber:
    """`value` in the graph, which came out as `example`. After the trace it is just that number."""

    __slots__ = ("example", "tracer", "value")

    def __init__(self, tracer: Tracer, value: Value, example: float) -> None:
        self.tracer, self.value, self.example = tracer, value, example

    def fixed(self) -> Any:
        """The plain number, which the graph will insist on."""
        if self.tracer.is_open:
            self.tracer.assume(self, "==", self.example)
        return self.example

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance(size, int)`."""
        return type(self.example)

    def __getattr__(self, name: str) -> Any:
        if not hasattr(self.example, name):
            raise AttributeError(f"{type(self.example).__name__!r} has no attribute {name!r}")
        return getattr(self.fixed(), name)

    def __bool__(self) -> bool:
        return bool(operator.ne(self, 0))

    def __neg__(self) -> Any:
        return operator.mul(self, -1)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self.example), (self.fixed(),)

    def __repr__(self) -> str:
        # Printing a shape should not restrict the trace.
        return repr(self.example)


def plain(number: Any) -> Any:
    return number.example if type(number) is TracedNumber else number


def _binary(function: Method, record: Method | None, reflected: bool = False) -> Method:
    """`record(tracer, a, b, result)` is for two numbers. Without it, they are fixed."""

    def method(self: TracedNumber, other: Any) -> Any:
        if isinstance(other, numpy.generic):
            other = other.item()
        if not isinstance(other, (int, float)):
            return NotImplemented
        a, b = (other, self) if reflected else (self, other)
        traced = [x for x in (a, b) if type(x) is TracedNumber and x.tracer.is_open]
        result = function(plain(a), plain(b))
        # A graph rounds the quotient of floats otherwise than Python does.
        rounds = function in (operator.floordiv, operator.mod) and type(result) is float
        if traced and record is not None and not rounds:
            return record(traced[0].tracer, a, b, result)
        for number in traced:
            number.fixed()
        return result

    return method


def _arithmetic(kind: str) -> Method:
    return lambda tracer, a, b, result: tracer.compute(kind, (a, b), result)


def _comparison(relation: str, opposite: str) -> Method:
    def record(tracer: Tracer, a: Any, b: Any, holds: bool) -> bool:
        tracer.assume(a, relation if holds else opposite, b)
        return holds

    return _binary(RELATIONS[relation], record)


def _conversion(function: Method) -> Method:
    return lambda self, *args, **kwargs: function(self.fixed(), *args, **kwargs)


def _define_methods() -> None:
    kinds = {
        "add": "add", "sub": "sub", "mul": "mul", "truediv": "div", "floordiv": "floordiv",
        "mod": "remainder",
    }  # fmt: skip
    methods = {"divmod": _binary(divmod, None), "rdivmod": _binary(divmod, None, True)}
    for name in (*kinds, "pow", "and", "or", "xor", "lshift", "rshift"):
        record = _arithmetic(f"aten::{kinds[name]}") if name in kinds else None
        function = getattr(operator, f"__{name}__")
        methods |= {name: _binary(function, record), f"r{name}": _binary(function, record, True)}
    for name, relation, opposite in (
        ("eq", "==", "!="), ("ne", "!=", "=="), ("lt", "<", ">="), ("le", "<=", ">"),
        ("gt", ">", "<="), ("ge", ">=", "<"),
    ):  # fmt: skip
        methods[name] = _comparison(relation, opposite)
    conversions: tuple[Method, ...] = (
        abs, float, format, hash, int, round, str, math.ceil, math.floor, math.trunc, numpy.array,
        operator.index, operator.invert, operator.pos,
    )  # fmt: skip
    methods |= {function.__name__: _conversion(function) for function in conversions}
    for name, method in methods.items():
        setattr(TracedNumber, f"__{name}__", method)


_define_methods()
_signature.traced_number = TracedNumber


def traced_shape(sizes: Iterable[Any]) -> Size:
    """`Size(sizes)`, except that traced numbers stay what they are."""
    return tuple.__new__(Size, [x if type(x) is TracedNumber else operator.index(x) for x in sizes])
