"""New vectors of evenly spaced numbers."""

from __future__ import annotations

import math
import operator
from typing import Any, Unpack

from ctensor import dtypes
from ctensor._backends.kernel import Kernel
from ctensor._construct import allocate, backend_of
from ctensor._core import Tensor
from ctensor.ops._declare import export
from ctensor.ops.factories import Options, factory, plain_backend

_ARANGE = Kernel("arange")


def _count_up(vector: Tensor, count: int) -> Tensor:
    _ARANGE(dtypes.int64, (vector,), (True, 0, 1, count - 1))
    return vector


def positions(count: int, like: Tensor) -> Tensor:
    """0 to `count - 1` as int64, for use inside ops: no guard changes it."""
    return _count_up(allocate((count,), dtypes.int64, backend_of(like)), count)


def _plain(number: Any) -> Any:
    number = number.item() if hasattr(number, "item") else number
    if not isinstance(number, (int, float)):
        raise TypeError(f"expected a number, not {type(number).__name__}")
    return number


def check_fit(vector: Tensor, first: float, last: float) -> None:
    """Filling with a number refuses one that overflows, where the kernel would wrap it."""
    allocate((), vector.dtype).fill_(first).fill_(last)


@export
def arange(start: Any = None, end: Any = None, step: Any = 1, **options: Unpack[Options]) -> Tensor:
    """From `start` up to but not including `end`. One argument is the end, counting from 0.

    With `dtype=int64`, the three numbers are first cut to whole ones.
    """
    counts_up = type(start) is type(step) is int and start >= 0 and end is None and step == 1
    in_int64 = options.get("dtype") in (None, dtypes.int64)
    if counts_up and in_int64 and (backend := plain_backend(options)):
        return _count_up(allocate((start,), dtypes.int64, backend), start)
    start, end = (0, start) if end is None else (0 if start is None else start, end)
    return _arange(_plain(start), _plain(end), _plain(step), options)


def _arange(start: Any, end: Any, step: Any, options: Options) -> Tensor:
    whole = isinstance(start, int) and isinstance(end, int) and isinstance(step, int)
    finite = whole or (math.isfinite(start) and math.isfinite(end) and math.isfinite(step))
    if finite and not whole and options.get("dtype") in (dtypes.int64, int):
        return _arange(int(start), int(end), int(step), options)
    if step == 0 or not finite or (end - start) * step < 0:
        raise RuntimeError(f"arange() cannot get from {start} to {end} in steps of {step}")
    count = -((start - end) // step) if whole else math.ceil((end - start) / step)

    def fill(vector: Tensor) -> None:
        if count == 0:
            return
        dtype, last = vector.dtype, start + (count - 1) * step
        check_fit(vector, start, last)
        if whole and not dtype.is_floating_point and dtype is not dtypes.bool:
            _ARANGE(dtype, (vector,), (True, start, step, last))
        else:
            _ARANGE(dtype, (vector,), (False, float(start), float(step), float(last)))

    return factory((count,), fill, dtypes.int64 if whole else None, **options)


def _ends(start: Any, end: Any, vector: Tensor) -> tuple[float, float]:
    cut = float if vector.is_floating_point() else math.trunc
    return float(cut(_plain(start))), float(cut(_plain(end)))


@export
def linspace(start: Any, end: Any, steps: int, **options: Unpack[Options]) -> Tensor:
    """`steps` evenly spaced values, from `start` to `end` inclusive.

    With an integer dtype, the two ends are first cut to whole numbers.
    """
    start, end, steps = _plain(start), _plain(end), operator.index(steps)

    def fill(vector: Tensor) -> None:
        if steps == 0:
            return
        first, last = _ends(start, end, vector)
        check_fit(vector, first, last)
        step = (last - first) / max(steps - 1, 1)
        _ARANGE(vector.dtype, (vector,), (False, first, step, last if steps > 1 else first))

    return factory((steps,), fill, **options)


@export
def logspace(
    start: Any, end: Any, steps: int, base: float = 10.0, **options: Unpack[Options]
) -> Tensor:
    """`base` to the powers `linspace(start, end, steps)`."""

    def fill(vector: Tensor) -> None:
        ends = _ends(start, end, vector)
        exact: Options = {"dtype": dtypes.float64, "device": vector.device, "requires_grad": False}
        vector.copy_(base ** linspace(*ends, steps, **exact))

    return factory((steps,), fill, **options)
