"""Reading the values of attributes."""

import itertools
import re
from collections.abc import Iterable, Iterator

from ctensor import dtypes
from ctensor.jit._limits import MAX_NESTING
from ctensor.jit._text import tensors
from ctensor.jit._text.scanner import Scanner
from ctensor.jit._text.spelling import NUMBER, WORD
from ctensor.jit._text.type_reader import checked_device, read_type
from ctensor.jit.ir import Opaque
from ctensor.jit.types import (
    BOOL,
    DEVICE,
    FLOAT,
    GenericType,
    ListType,
    OptionalType,
    TupleType,
    Type,
)

_LITERALS = {"True": True, "False": False, "None": None} | {repr(d): d for d in dtypes.ALL}
_OPAQUE = re.compile(r"<([^<>\n]*+)>|(object|torch\.Generator)\([^()\n]*+\)")
_COMPLEX = re.compile(rf"(?:{NUMBER.pattern})[-+][\w.+-]*j|\{{\([\w.+-]++,[\w.+-]++\)\}}")
_SINGLE_ELEMENT = re.compile(rf"\{{\s*+(?:{NUMBER.pattern})\s*+\}}")
_ANNOTATION = re.compile(r"\w+\[[\w.\[\](), ]{0,1000}?\],\s*+(?=[\[{])")


def read_attribute(scanner: Scanner, type: Type | None, depth: int = 0) -> object:
    """A value. The `type` of a constant tells what PyTorch's text omits: `1` may be True or 1.0."""
    if depth > MAX_NESTING:
        raise scanner.error(f"an attribute is nested beyond the limit of {MAX_NESTING} levels")
    while isinstance(type, OptionalType):
        type = type.item
    start = scanner.offset
    if (table := tensors.read_table(scanner, type)) is not None:
        return table
    if scanner.match(_COMPLEX):
        return Opaque("complex")
    if NUMBER.match(scanner.text, start):
        number = scanner.number()
        if type == BOOL and number in (0, 1):
            return bool(number)
        return float(number) if type == FLOAT else number
    if scanner.sees('"'):
        text = scanner.string()
        return checked_device(scanner, text, start) if type == DEVICE else text
    if opaque := scanner.match(_OPAQUE):
        return Opaque(opaque[2] or opaque[1])
    if _SINGLE_ELEMENT.match(scanner.text, start):
        return tensors.read_single(scanner, type)
    if word := scanner.match(WORD):
        return _read_after_word(scanner, word, type, depth)
    return _read_container(scanner, type, depth)


def _read_after_word(
    scanner: Scanner, word: re.Match[str], type: Type | None, depth: int
) -> object:
    if word[0] in _LITERALS:
        return _LITERALS[word[0]]
    if word[0] == "tensor":
        return tensors.read_exact(scanner)
    value: object
    if word[0] == "annotate" and scanner.accept("("):
        if not scanner.match(_ANNOTATION):
            raise scanner.expected("a type such as List[int], and then a list")
        value = _read_container(scanner, type, depth)
    elif word[0] == "torch.device" and scanner.accept("("):
        value = checked_device(scanner, scanner.string(), word.start())
    elif word[0] == "type" and scanner.accept("("):
        value = read_type(scanner)
    elif "." in word[0]:
        return Opaque(word[0])  # a member of an enum
    else:
        scanner.move_to(word.start())
        return read_type(scanner)
    scanner.expect(")")
    return value


def _part_types(type: Type | None) -> Iterator[Type | None]:
    """The types of a container's parts, in the order of the text."""
    if isinstance(type, ListType):
        return itertools.repeat(type.item)
    if isinstance(type, TupleType) or (isinstance(type, GenericType) and type.name == "Dict"):
        return itertools.cycle(type.items or [None])
    return itertools.repeat(None)


def _read_container(scanner: Scanner, type: Type | None, depth: int) -> object:
    part_types = _part_types(type)

    def read_part() -> object:
        return read_attribute(scanner, next(part_types), depth + 1)

    def read_entry() -> tuple[object, object]:
        start = scanner.offset
        key = read_part()
        if not isinstance(key, int | float | str | Opaque):
            raise scanner.error("a key of a dict is a number or a string", start)
        scanner.expect(":")
        return key, read_part()

    if scanner.accept("{"):
        entries = scanner.items(read_entry, "}")
        return _opaque_among(itertools.chain(*entries)) or dict(entries)
    if scanner.accept("["):
        items = scanner.items(read_part, "]")
        return _opaque_among(items) or items
    if scanner.accept("("):
        items = scanner.items(read_part, ")")
        return _opaque_among(items) or tuple(items)
    raise scanner.expected("a value")


def _opaque_among(parts: Iterable[object]) -> Opaque | None:
    """A container that lacks a part is opaque as a whole, so that no one need look inside."""
    return next((part for part in parts if isinstance(part, Opaque)), None)
