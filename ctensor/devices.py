"""Where a tensor's memory is."""

from __future__ import annotations

import enum
import functools
import operator

__all__ = ["Device", "DeviceType", "device"]


class DeviceType(enum.Enum):
    """The kinds of device that have a name. Not all of them have a back end."""

    CPU = "cpu"
    CUDA = "cuda"
    MKLDNN = "mkldnn"
    OPENGL = "opengl"
    OPENCL = "opencl"
    IDEEP = "ideep"
    HIP = "hip"
    META = "meta"
    MPS = "mps"
    XPU = "xpu"


_TYPE_NAMES = [kind.value for kind in DeviceType]


def _parse(text: str) -> tuple[str, int | None]:
    name, colon, digits = text.partition(":")
    if name not in _TYPE_NAMES:
        raise RuntimeError(
            f"Expected one of {', '.join(_TYPE_NAMES)} device type at start of device string: {text!r}"
        )
    if colon and not (digits.isascii() and digits.isdigit()):
        raise RuntimeError(f"Invalid device string: {text!r}. An index is written as in 'cuda:0'")
    return name, int(digits) if colon else None


class Device:
    """A kind of device and, optionally, which one: `Device("cuda:1")` or `Device("cuda", 1)`."""

    __slots__ = ("_index", "_type")
    _type: str
    _index: int | None

    def __init__(self, type: Device | DeviceType | str | int, index: int | None = None) -> None:
        if isinstance(type, DeviceType):
            type = type.value
        elif isinstance(type, int):
            type = f"cuda:{type}"
        elif not isinstance(type, (str, Device)):
            raise TypeError(f"a device is a string, a DeviceType or a Device, not {type!r}")
        self._type, self._index = _parse(str(type))
        if index is None:
            return
        if self._index is not None:
            raise RuntimeError(f"the device '{type}' already has an index, so give no other")
        self._index = operator.index(index)
        if self._index < 0:
            raise RuntimeError(f"Device index must not be negative, but is {index}")

    @property
    def type(self) -> str:
        return self._type

    @property
    def index(self) -> int | None:
        return self._index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and (self.type, self.index) == (other.type, other.index)

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __reduce__(self) -> tuple[object, ...]:
        return Device, (str(self),)


device = Device
CPU = Device("cpu")
_named = functools.lru_cache(Device)


def as_device(value: Device | DeviceType | str | int) -> Device:
    """`Device(value)`, without parsing the same text again."""
    if type(value) is Device:
        return value
    return _named(value) if type(value) is str else Device(value)


def cuda_device(value: Device | str | int | None) -> Device:
    """For an argument that can only name a GPU. None is "cuda", which is the current one."""
    device = as_device("cuda" if value is None else value)
    if device.type != "cuda":
        raise ValueError(f"Expected a cuda device, but got: {device}")
    return device
