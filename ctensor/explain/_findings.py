"""What `why` finds out, and how an op comes to give a NaN or an infinity."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ctensor._core import Tensor
from ctensor._source_lines import Line
from ctensor.autograd._sequences import flattened


class Finding(NamedTuple):
    """A cause, and the op that is to blame for it."""

    cause: str
    op: str | None = None
    line: Line | None = None
    behind: Finding | None = None  # a second thing to mention


def anywhere(values: Any, test: Callable[[Any], Any]) -> bool:
    """Whether `test` holds for an element of a tensor or a number, or of any in a list."""
    for value in flattened([values]):
        if isinstance(value, Tensor) and value.is_floating_point():
            if test(value._values() if value.is_sparse else value.detach()).any():
                return True
        elif type(value) in (int, float) and test(value):
            return True
    return False


def has_nan(values: Any) -> bool:
    return anywhere(values, lambda x: x != x)


def is_finite(values: Any) -> bool:
    return not anywhere(values, lambda x: (x != x) | (abs(x) == math.inf))


def is_zero(values: Any) -> bool:
    return not anywhere(values, lambda x: x != 0)


# Where each op, or its slope, is infinite.
POLES = {
    **dict.fromkeys(["div", "log", "log10", "log2", "pow", "reciprocal", "rsqrt", "sqrt"], "0"),
    **dict.fromkeys(["acos", "asin", "atanh", "erfinv"], "1 or -1"),
    "acosh": "1",
    "log1p": "-1",
}
_GROWING = {
    "add", "addmm", "bmm", "cosh", "cumprod", "cumsum", "div", "exp", "exp2", "expm1", "linear",
    "matmul", "mean", "mm", "mul", "pow", "prod", "sinh", "square", "sub", "sum", "to_copy",
}  # fmt: skip


def cause_of_fault(op: str, inputs: Sequence[Any], result: Any) -> str:
    """Why `result`, the value or the slope of `op`, is not finite. An input may be unknown: None."""
    op = op.rstrip("_")
    if not is_finite(inputs):
        return "bad_input"
    needed = 2 if op in ("deviation", "variance") else 1
    if any(isinstance(x, Tensor) and x.numel() < needed for x in inputs):
        return "too_few"
    if op in ("div", "pow"):
        if anywhere(inputs[op == "div"], lambda x: x == 0):
            return "singular"
        if op == "pow" and has_nan(result):
            return "domain"
    elif op in POLES:
        return "domain" if has_nan(result) else "singular"
    return "overflow" if op in _GROWING else "not_finite"
