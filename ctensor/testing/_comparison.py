"""Comparing tensors, and saying where they differ most."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy
from numpy.typing import NDArray

from ctensor import dtypes
from ctensor._construct import from_data
from ctensor._core import Tensor
from ctensor.dtypes import DType
from ctensor.ops.construction import as_tensor

# rtol and atol. Other dtypes are compared exactly.
_TOLERANCES = {
    dtypes.float16: (1e-3, 1e-5),
    dtypes.bfloat16: (1.6e-2, 1e-5),
    dtypes.float32: (1.3e-6, 1e-5),
    dtypes.float64: (1e-7, 1e-7),
}
_NUMBERS = (bool, int, float, numpy.generic)


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise `AssertionError` unless `|actual - expected| <= atol + rtol * |expected|` everywhere.

    Both may be tensors, arrays, numbers, or sequences or mappings of them. The tolerances default
    to ones that suit the dtype. `msg` replaces the message, or is a function that edits it.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    if (rtol is None) != (atol is None):
        raise ValueError("give both rtol and atol, or neither")
    given = None if rtol is None or atol is None else (rtol, atol)
    checks = {"layout": check_layout, "device": check_device, "dtype": check_dtype}
    attributes = ["shape", *(name for name, wanted in checks.items() if wanted)]

    def problems(left: Any, right: Any, path: str) -> Iterator[tuple[str, str]]:
        if isinstance(left, Mapping) and isinstance(right, Mapping):
            if left.keys() != right.keys():
                yield f"The keys of the mappings do not match: {list(left)} != {list(right)}", path
            for key in left:
                yield from problems(left[key], right[key], f"{path}[{key!r}]")
        elif _is_sequence(left) and _is_sequence(right):
            if len(left) != len(right):
                yield f"The length of the sequences mismatch: {len(left)} != {len(right)}", path
            for index, pair in enumerate(zip(left, right, strict=True)):
                yield from problems(pair[0], pair[1], f"{path}[{index}]")
        elif left is None or right is None:
            if left is not right:
                yield f"None mismatch: {left} is not {right}", path
        else:
            a, b = _as_tensors(left, right, allow_subclasses, path)
            problem = _attribute_problem(a, b, attributes, check_stride)
            tolerances = given or _tolerances(a.dtype, b.dtype)
            if _exceeds_int64(left) or _exceeds_int64(right):
                problem = problem or _number_problem(_plain(left), _plain(right), *tolerances)
            elif not problem:
                problem = _value_problem(a, b, *tolerances, equal_nan)
            if problem:
                yield problem, path

    for problem, path in problems(actual, expected, ""):
        text = f"{problem}\n\nThe failure occurred for item {path}" if path else problem
        raise AssertionError(text if msg is None else msg(text) if callable(msg) else msg)


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _plain(number: Any) -> Any:
    return number.item() if isinstance(number, numpy.generic) else number


def _exceeds_int64(value: object) -> bool:
    return isinstance(value, int | numpy.integer) and not -(2**63) <= int(value) < 2**63


def _as_tensors(left: Any, right: Any, allow_subclasses: bool, path: str) -> list[Tensor]:
    """An integer that no tensor can hold gives a zero, whose attributes stand in for its own."""
    pair = left, right
    if allow_subclasses or type(left) is type(right):
        if all(isinstance(value, _NUMBERS) for value in pair):
            numbers = [0 if _exceeds_int64(value) else _plain(value) for value in pair]
            return [from_data(number, strict=True) for number in numbers]
        if any(all(isinstance(value, kind) for value in pair) for kind in (Tensor, numpy.ndarray)):
            return [as_tensor(value).detach() for value in pair]
    where = f" at item {path}" if path else ""
    raise TypeError(f"cannot compare a {type(left).__name__} with a {type(right).__name__}{where}")


def _attribute_problem(a: Tensor, b: Tensor, names: list[str], check_stride: bool) -> str | None:
    values = {name: (getattr(a, name), getattr(b, name)) for name in names}
    if check_stride and not (a.is_sparse or b.is_sparse):
        values["stride()"] = a.stride(), b.stride()
    for name, (left, right) in values.items():
        if left != right:
            return f"The values for attribute {name!r} do not match: {left} != {right}."
    return None


def _tolerances(*kinds: DType) -> tuple[float, float]:
    rtols, atols = zip(*(_TOLERANCES.get(kind, (0.0, 0.0)) for kind in kinds), strict=True)
    return max(rtols), max(atols)


def _heading(kind: str, rtol: float, atol: float) -> str:
    return f"{kind} are not {'close' if rtol or atol else 'equal'}!\n"


def _number_problem(actual: float, expected: float, rtol: float, atol: float) -> str | None:
    """In decimals, since floats would round a long integer, or overflow."""
    gap = abs(Decimal(actual) - Decimal(expected))
    if gap.is_finite() and gap <= Decimal(float(atol)) + Decimal(float(rtol)) * abs(
        Decimal(expected)
    ):
        return None
    return f"{_heading('Scalars', rtol, atol)}\nExpected {expected} but got {actual}."


def _value_problem(a: Tensor, b: Tensor, rtol: float, atol: float, equal_nan: bool) -> str | None:
    actual, expected, places = _elements(a, b)
    with numpy.errstate(all="ignore"):
        gap, scale = _distance(actual, expected), numpy.abs(expected.astype(float))
        close = (actual == expected) | (numpy.isfinite(gap) & (gap <= atol + rtol * scale))
        if equal_nan:
            close |= numpy.isnan(actual) & numpy.isnan(expected)
        wrong = numpy.flatnonzero(~close)
        gaps = {"absolute": (gap[wrong], atol), "relative": (gap[wrong] / scale[wrong], rtol)}
    if not len(wrong):
        return None
    lines = [_heading("Scalars" if a.ndim == 0 else "Tensor-likes", rtol, atol)]
    if a.ndim == 0:
        lines.append(f"Expected {expected[0]} but got {actual[0]}.")
    else:
        share = len(wrong) / a.numel()
        lines.append(f"Mismatched elements: {len(wrong)} / {a.numel()} ({share:.1%})")
    for name, (differences, allowed) in gaps.items():
        worst = differences.argmax()
        index = tuple(map(int, numpy.unravel_index(places[wrong[worst]], a.shape)))
        lines.append(
            f"Greatest {name} difference: {differences[worst]} at index {index} "
            f"(up to {allowed} allowed)"
        )
    return "\n".join(lines)


def _elements(a: Tensor, b: Tensor) -> tuple[NDArray[Any], NDArray[Any], Any]:
    """Those that may differ, as two vectors of a wide dtype, and the flat index of each pair."""
    wide = dtypes.float64 if a.is_floating_point() or b.is_floating_point() else dtypes.int64
    if not (a.is_sparse and b.is_sparse):
        actual, expected = (x.cpu().to_dense().to(wide).numpy().ravel() for x in (a, b))
        return actual, expected, range(a.numel())
    # Their dense forms may not fit in memory.
    entries = [_entries(x.cpu().coalesce().to(wide)) for x in (a, b)]
    places = numpy.union1d(entries[0][0], entries[1][0])
    vectors = numpy.zeros((2, len(places)), entries[0][1].dtype)
    for vector, (own_places, values) in zip(vectors, entries, strict=True):
        vector[places.searchsorted(own_places)] = values
    return vectors[0], vectors[1], places


def _entries(sparse: Tensor) -> tuple[NDArray[Any], NDArray[Any]]:
    """The flat indices and the values of the elements that a coalesced tensor stores."""
    indices, values = sparse.indices().numpy(), sparse.values().numpy()
    strides = [math.prod(sparse.shape[dim + 1 :]) for dim in range(len(indices))]
    starts = numpy.array(strides, numpy.int64) @ indices
    return (starts[:, None] + numpy.arange(math.prod(values.shape[1:]))).ravel(), values.ravel()


def _distance(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[Any]:
    """Exact for integers too: their difference can wrap as an int64, but fits a uint64."""
    gap: NDArray[Any] = numpy.maximum(actual, expected) - numpy.minimum(actual, expected)
    return gap if gap.dtype.kind == "f" else gap.view(numpy.uint64)
