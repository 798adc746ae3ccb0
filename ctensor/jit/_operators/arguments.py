"""The way into a graph. Only tensors and plain values pass, so no node can reach another object."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from ctensor._core import Tensor
from ctensor._generator import Generator
from ctensor.devices import Device, as_device
from ctensor.dtypes import DType
from ctensor.jit._operators.enumerations import DTYPES
from ctensor.jit.types import (
    GenericType,
    ListType,
    NamedType,
    OptionalType,
    TensorType,
    TupleType,
    Type,
)
from ctensor.nn.modules.module import Module

_ANY = NamedType("Any")
_CLASSES: dict[str, tuple[type, ...]] = {
    "NoneType": (type(None),),
    "bool": (bool,),
    "int": (int,),
    "float": (float,),
    "Scalar": (bool, int, float),
    "str": (str,),
    "Device": (Device,),
    "Generator": (Generator,),
}


class Attributes:
    """A module or a mapping, of which a graph can do nothing but read the members."""

    __slots__ = ("_owner",)

    def __init__(self, owner: Module | Mapping[str, Any]) -> None:
        self._owner = owner

    def __repr__(self) -> str:
        return f"<{type(self._owner).__name__}>"

    def _member(self, name: str) -> Any:
        owner = self._owner
        if isinstance(owner, Module):
            for table in (owner._parameters, owner._modules, owner._buffers):
                if name in table:
                    return table[name]
        members = vars(owner) if isinstance(owner, Module) else owner
        if name not in members:
            raise AttributeError(f"this {type(owner).__name__} has no member '{name}'")
        return members[name]


def tensor_method(name: str) -> Callable[..., Any]:
    """A compiled method that is called through its class would read any object as a tensor."""
    method = getattr(Tensor, name)

    @functools.wraps(method)
    def checked(input: object, /, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(input, Tensor):
            raise TypeError(f"{name}() is a method of Tensor, not of {type(input).__name__}")
        return method(input, *args, **kwargs)

    return checked


def get_attribute(owner: object, name: str, wanted: Type) -> Any:
    if not isinstance(owner, Attributes):
        raise TypeError(f"prim::GetAttr reads a module or a mapping, not {type(owner).__name__}")
    return admit(owner._member(name), wanted, f"the member '{name}'")


def plain_classes(wanted: Type) -> tuple[type, ...]:
    """The classes whose instances `admit` passes as they are. Only Tensor's subclasses count."""
    if isinstance(wanted, TensorType):
        return (Tensor,)
    return _CLASSES.get(wanted.name, ()) if isinstance(wanted, NamedType) else ()


def admit(value: Any, wanted: Type, what: str) -> Any:
    """`value` as a graph holds it. Lists and dicts are copied, and a tensor's sizes are not compared."""
    if isinstance(value, Tensor) and (isinstance(wanted, TensorType) or wanted == _ANY):
        return value
    if type(value) in plain_classes(wanted):
        return value
    match wanted, value:
        case OptionalType(item), _:
            return None if value is None else admit(value, item, what)
        case ListType(item), list() | tuple():
            return [admit(part, item, f"each item of {what}") for part in value]
        case TupleType(items), list() | tuple() if len(items) == len(value):
            return tuple(
                admit(part, item, f"item {place} of {what}")
                for place, (part, item) in enumerate(zip(value, items, strict=True))
            )
        case GenericType("Dict", (key_type, item)), Mapping():
            return {
                admit(key, key_type, f"each key of {what}"): admit(
                    part, item, f"each value of {what}"
                )
                for key, part in value.items()
            }
        case GenericType("Union", items), _:
            for item in items:
                if is_instance(value, item):
                    return admit(value, item, what)
        case NamedType("float"), int() | float() if not isinstance(value, bool):
            return float(value)
        case NamedType("int"), DType():
            return DTYPES.numbers[value]
        case NamedType("Device"), str():
            return as_device(value)
        case NamedType("Any"), _ if any(type(value) in classes for classes in _CLASSES.values()):
            return value
        case NamedType(name), Module() | Mapping() if name not in _CLASSES:
            return Attributes(value)
    length = f" of length {len(value)}" if isinstance(value, list | tuple) else ""
    raise TypeError(f"{what} must be {_described(wanted)}, not {type(value).__name__}{length}")


def is_instance(value: Any, wanted: Type) -> bool:
    try:
        return type(admit(value, wanted, "")) is type(value)
    except TypeError:
        return False


def _described(wanted: Type) -> str:
    if isinstance(wanted, TensorType):
        return "a Tensor"
    if isinstance(wanted, NamedType) and wanted.name not in _CLASSES:
        return "a tensor or a plain value" if wanted == _ANY else "a module or a mapping"
    return f"of type {wanted}"
