"""The types of a graph's values. They are immutable, and `str` gives their IR text."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ctensor._core import Tensor
from ctensor.devices import Device, as_device
from ctensor.dtypes import ALL, DType
from ctensor.jit._text.spelling import TYPE_NAME, name_text, quoted

__all__ = [
    "BOOL", "DEVICE", "FLOAT", "INT", "NONE", "SCALAR", "STR", "TENSOR", "GenericType", "ListType",
    "NamedType", "OptionalType", "TensorType", "TupleType", "Type",
]  # fmt: skip

Extents = tuple[int | None, ...]

GENERIC_BRACKETS = {
    **dict.fromkeys(["Dict", "Union"], ("(", ")")),
    **dict.fromkeys(["Future", "Await", "RRef"], ("[", "]")),
}
TENSOR_NAMES: dict[str, DType | None] = {
    "Tensor": None,
    **{dtype.scalar_name + suffix: dtype for dtype in ALL for suffix in ("", "Tensor")},
}


def _listed(items: Iterable[object]) -> str:
    return ", ".join("*" if item is None else str(item) for item in items)


@dataclass(frozen=True, slots=True)
class TensorType:
    """What is known of a tensor. None is unknown, for a whole field or for one size or stride."""

    dtype: DType | None = None
    sizes: Extents | None = None
    strides: Extents | None = None
    device: Device | None = None
    requires_grad: bool | None = None

    def __post_init__(self) -> None:
        # One form for each meaning, so that types which say the same are equal.
        sizes = None if self.sizes is None else tuple(self.sizes)
        strides = None if self.strides is None else tuple(self.strides)
        if strides is not None:
            sizes = (None,) * len(strides) if sizes is None else sizes
            if len(sizes) != len(strides):
                raise ValueError(f"a type has {len(sizes)} sizes but {len(strides)} strides")
        if sizes == ():
            strides = ()
        elif strides is not None and strides.count(None) == len(strides):
            strides = None
        object.__setattr__(self, "sizes", sizes)
        object.__setattr__(self, "strides", strides)
        if self.device is not None:
            object.__setattr__(self, "device", as_device(self.device))

    @classmethod
    def of(cls, tensor: Tensor) -> TensorType:
        """The type that states everything about `tensor`."""
        return cls(tensor.dtype, tensor.shape, tensor.stride(), tensor.device, tensor.requires_grad)

    def __str__(self) -> str:
        options = []
        if self.requires_grad is not None:
            options.append(f"requires_grad={self.requires_grad:d}")
        if self.device is not None:
            options.append(f"device={self.device}")
        dtype = "" if self.dtype is None else self.dtype.scalar_name
        if self.sizes is None:
            return f"{dtype}Tensor({_listed(options)})" if options else f"{dtype}Tensor"
        # Without `strides=[]`, `Tensor(device=cpu)` would leave the rank unknown.
        if self.strides or (options and not dtype and not self.sizes):
            options.insert(0, f"strides=[{_listed(self.strides or ())}]")
        return f"{dtype or 'Tensor'}({_listed([*self.sizes, *options])})"


@dataclass(frozen=True, slots=True)
class NamedType:
    """A type that is only a name: `int`, `Device`, or a class such as `__torch__.Net`."""

    name: str

    def __str__(self) -> str:
        if any(self.name in words for words in (TENSOR_NAMES, GENERIC_BRACKETS, TYPE_ALIASES)):
            return quoted(self.name)
        return name_text(self.name, TYPE_NAME)


@dataclass(frozen=True, slots=True)
class ListType:
    item: Type

    def __str__(self) -> str:
        return f"{self.item}[]"


@dataclass(frozen=True, slots=True)
class OptionalType:
    item: Type

    def __str__(self) -> str:
        return f"{self.item}?"


@dataclass(frozen=True, slots=True)
class TupleType:
    items: tuple[Type, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "items", tuple(self.items))

    def __str__(self) -> str:
        return f"({_listed(self.items)})"


@dataclass(frozen=True, slots=True)
class GenericType:
    """Any other type made of types, such as `Dict(str, Tensor)` or `Union(int, str)`."""

    name: str
    items: tuple[Type, ...]

    def __post_init__(self) -> None:
        if self.name not in GENERIC_BRACKETS:
            raise ValueError(f"a generic type is one of {_listed(GENERIC_BRACKETS)}: {self.name!r}")
        object.__setattr__(self, "items", tuple(self.items))

    def __str__(self) -> str:
        opening, closing = GENERIC_BRACKETS[self.name]
        return f"{self.name}{opening}{_listed(self.items)}{closing}"


Type = TensorType | NamedType | ListType | OptionalType | TupleType | GenericType

TENSOR = TensorType()
INT = NamedType("int")
FLOAT = NamedType("float")
BOOL = NamedType("bool")
STR = NamedType("str")
NONE = NamedType("NoneType")
DEVICE = NamedType("Device")
SCALAR = NamedType("Scalar")

# How earlier versions of PyTorch spelled them.
TYPE_ALIASES = {"None": NONE, "string": STR}
