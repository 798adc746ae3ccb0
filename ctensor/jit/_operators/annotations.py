"""What a parameter's annotation means in a graph: the types that it takes, and how it reads them."""

import functools
from collections.abc import Callable
from typing import Any

from ctensor.devices import as_device
from ctensor.jit._operators.enumerations import DTYPES, LAYOUTS, MEMORY_FORMATS, REDUCTIONS
from ctensor.jit.types import (
    BOOL,
    DEVICE,
    FLOAT,
    INT,
    NONE,
    SCALAR,
    STR,
    GenericType,
    ListType,
    OptionalType,
    TensorType,
    TupleType,
    Type,
)

# Annotations that stand for others. One that is not known here takes every type.
_MEANINGS = {
    "Mask": "Tensor",
    "Number": "float",
    "Operand": "Tensor | float",
    "Tensors": "Sequence[Tensor]",
    "Indices": "Sequence[Tensor?]",
    "Tensor?": "Tensor | None",
    "Ints": "int | Sequence[int]",
    "Shape": "Sequence[int]",
    "DType": "int",
    "Layout": "int",
    "MemoryFormat": "int",
    "Reduction": "int | str",
}
_NAMED_TYPES: dict[str, tuple[Type, ...]] = {
    "None": (NONE,),
    "bool": (BOOL,),
    "int": (INT, SCALAR),
    "float": (BOOL, INT, FLOAT, SCALAR),
    "str": (STR,),
    "Device": (DEVICE, STR),
}


def takes(annotation: str, type: Type) -> bool:
    if isinstance(type, OptionalType):
        return takes(annotation, NONE) and takes(annotation, type.item)
    return any(_option_takes(option, type) for option in annotation.split(" | "))


def _option_takes(option: str, type: Type) -> bool:
    if option in _MEANINGS:
        return takes(_MEANINGS[option], type)
    if option in _NAMED_TYPES:
        return type in _NAMED_TYPES[option]
    if option == "Tensor":
        return isinstance(type, TensorType)
    if option == "Generator":
        return str(type) == option
    container, _, item = option.removesuffix("]").partition("[")
    if container == "dict":
        return isinstance(type, GenericType) and type.name == "Dict"
    if container == "Sequence" and isinstance(type, TupleType):
        return all(takes(item, part) for part in type.items)
    if container in ("Sequence", "list"):
        return isinstance(type, ListType) and takes(item, type.item)
    return True


def device(value: Any) -> Any:
    return as_device(value) if isinstance(value, str) else value


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "DType": DTYPES,
    "Device": device,
    "Layout": LAYOUTS,
    "MemoryFormat": MEMORY_FORMATS,
    "Reduction": REDUCTIONS,
}


@functools.cache
def decoder(annotation: str) -> Callable[[Any], Any] | None:
    """What turns a graph's int or string into the object that such a parameter takes."""
    return _DECODERS.get(annotation.removesuffix(" | None"))
