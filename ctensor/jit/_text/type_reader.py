"""Reading types."""

import re
from typing import Any

from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.jit._limits import MAX_NESTING, MAX_RANK
from ctensor.jit._text.scanner import Scanner
from ctensor.jit._text.spelling import TYPE_NAME
from ctensor.jit.types import (
    GENERIC_BRACKETS,
    TENSOR_NAMES,
    TYPE_ALIASES,
    GenericType,
    ListType,
    NamedType,
    OptionalType,
    TensorType,
    TupleType,
    Type,
)

_SUFFIX = re.compile(r"\?|\[\s*+\]")
_FIELD_NAME = re.compile(r"\w++\s*+:")
_OPTION = re.compile(r"(\w++)\s*+=")
_UNKNOWN_EXTENT = re.compile(r"\*|SS\(-[0-9]+\)")
_DEVICE = re.compile(r"\w+(?::[0-9]{1,9})?")
_FLAG = re.compile(r"(1|True)|0|False")
_FOREIGN_DTYPE = re.compile(r"(?:Complex|Q?UInt\d|QInt\d|Int\d|Float\d|Bits\d)\w*")


def read_type(scanner: Scanner) -> Type:
    return _read_nested(scanner, 0)[0]


def _read_nested(scanner: Scanner, depth: int) -> tuple[Type, int]:
    """A type that lies inside `depth` others, and the depth of its own innermost part."""
    _check_depth(scanner, depth)
    type, deepest = _read_unsuffixed(scanner, depth)
    while suffix := scanner.match(_SUFFIX):
        type = OptionalType(type) if suffix[0] == "?" else ListType(type)
        deepest += 1
        _check_depth(scanner, deepest)
    return type, deepest


def _check_depth(scanner: Scanner, depth: int) -> None:
    if depth > MAX_NESTING:
        raise scanner.error(f"a type is nested beyond the limit of {MAX_NESTING} levels")


def _read_unsuffixed(scanner: Scanner, depth: int) -> tuple[Type, int]:
    if scanner.sees('"'):
        return NamedType(scanner.string()), depth
    start = scanner.offset
    name = "" if scanner.sees("(") else scanner.name(TYPE_NAME, "a type")
    if name in ("", "NamedTuple") and scanner.accept("("):
        items, deepest = _read_parts(scanner, ")", depth)
        return TupleType(items), deepest
    if name in GENERIC_BRACKETS:
        opening, closing = GENERIC_BRACKETS[name]
        scanner.expect(opening)
        items, deepest = _read_parts(scanner, closing, depth)
        return GenericType(name, items), deepest
    if name in TENSOR_NAMES:
        return _read_tensor(scanner, TENSOR_NAMES[name], name.endswith("Tensor")), depth
    if not scanner.sees("("):
        return TYPE_ALIASES.get(name) or NamedType(name), depth
    if not _FOREIGN_DTYPE.fullmatch(name):
        raise scanner.error(f"{name!r} is not a dtype such as Float, Double or Long", start)
    _read_tensor(scanner, None, True)
    return NamedType(f"{name.removesuffix('Tensor')}Tensor"), depth


def _read_parts(scanner: Scanner, closing: str, depth: int) -> tuple[tuple[Type, ...], int]:
    def read_part() -> tuple[Type, int]:
        scanner.match(_FIELD_NAME)
        return _read_nested(scanner, depth + 1)

    parts = scanner.items(read_part, closing)
    return tuple(type for type, _ in parts), max((deepest for _, deepest in parts), default=depth)


def _read_tensor(scanner: Scanner, dtype: DType | None, any_rank: bool) -> TensorType:
    """With options and no sizes, `Float(...)` has rank 0 and `FloatTensor(...)` has `any_rank`."""
    start = scanner.offset
    if not scanner.accept("("):
        return TensorType(dtype)
    sizes: list[int | None] = []
    strides: list[int | None] = []
    options: dict[str, Any] = {}

    def read_item() -> None:
        if option := scanner.match(_OPTION):
            if option[1] in options:
                raise scanner.error(f"{option[1]} is given twice", option.start())
            options[option[1]] = _read_option(scanner, option)
        elif len(sizes) == MAX_RANK:
            raise scanner.error(f"a tensor type has more than the limit of {MAX_RANK} dims")
        else:
            sizes.append(_read_extent(scanner))
            if scanner.accept(":"):
                strides.append(_read_extent(scanner))

    scanner.items(read_item, ")")
    if strides and "strides" in options:
        raise scanner.error("strides are given twice", start)
    if strides:
        options["strides"] = strides
    ranked = sizes or not (any_rank and options)
    try:
        return TensorType(dtype, tuple(sizes) if ranked else None, **options)
    except ValueError as error:
        raise scanner.error(str(error), start) from None


def _read_extent(scanner: Scanner) -> int | None:
    if scanner.match(_UNKNOWN_EXTENT):
        return None
    start = scanner.offset
    extent = scanner.number()
    if not isinstance(extent, int) or not 0 <= extent < 2**63:
        cause = f"a size or stride is * or an integer from 0 to 2**63 - 1, not {extent}"
        raise scanner.error(cause, start)
    return extent


def _read_option(scanner: Scanner, option: re.Match[str]) -> object:
    if option[1] == "strides":
        scanner.expect("[")
        return scanner.items(lambda: _read_extent(scanner), "]", MAX_RANK)
    if option[1] == "requires_grad":
        if flag := scanner.match(_FLAG):
            return bool(flag[1])
        raise scanner.expected("0 or 1")
    if option[1] == "device":
        start = scanner.offset
        return checked_device(scanner, scanner.name(_DEVICE, "a device"), start)
    cause = f"a tensor type has strides, requires_grad and device, but no {option[1]!r}"
    raise scanner.error(cause, option.start())


def checked_device(scanner: Scanner, name: str, start: int) -> Device:
    try:
        return Device(name)
    except (RuntimeError, ValueError) as error:
        raise scanner.error(str(error), start) from None
