"""The dtype, device, layout and `requires_grad` of a tensor to be made, as one value."""

from __future__ import annotations

import enum
import threading
from typing import Any, NamedTuple

from ctensor import dtypes
from ctensor._guard import Guard
from ctensor._mode import Mode, switch
from ctensor.devices import CPU, Device, DeviceType
from ctensor.dtypes import DType
from ctensor.layouts import Layout, sparse_coo, strided

__all__ = [
    "Backend", "OptionsGuard", "TensorOptions", "TensorType", "get_default_device", "get_type",
    "set_default_device",
]  # fmt: skip


class Backend(enum.Enum):
    """A kind of device together with a layout."""

    CPU = ("cpu", strided)
    CUDA = ("cuda", strided)
    HIP = ("hip", strided)
    SparseCPU = ("cpu", sparse_coo)
    SparseCUDA = ("cuda", sparse_coo)
    SparseHIP = ("hip", sparse_coo)


class TensorType(NamedTuple):
    """A back end together with a dtype."""

    backend: Backend
    dtype: DType


def get_type(backend: Backend, dtype: DType) -> TensorType:
    """The type of tensors of `dtype` on `backend`."""
    return TensorType(Backend(backend), dtypes.checked(dtype))


def _fields_of(source: object) -> dict[str, Any]:
    if isinstance(source, TensorOptions):
        return dict(source._fields)
    if isinstance(source, TensorType):
        device, layout = source.backend.value
        return {"dtype": source.dtype, "device": Device(device), "layout": layout}
    if isinstance(source, (Device, DeviceType, str)):
        return {"device": Device(source)}
    if isinstance(source, DType):
        return {"dtype": source}
    if isinstance(source, Layout):
        return {"layout": source}
    raise TypeError(f"cannot make TensorOptions from {source!r}")


class TensorOptions:
    """An immutable set of options. A field that is not set reads as its default.

    The one positional argument is a dtype, a device, a layout, a `TensorType` or other options.
    `device_index` alone means that CUDA device.
    """

    __slots__ = ("_fields",)

    def __init__(
        self,
        source: TensorOptions
        | TensorType
        | DType
        | Device
        | DeviceType
        | Layout
        | str
        | None = None,
        /,
        *,
        dtype: DType | None = None,
        device: Device | DeviceType | str | int | None = None,
        device_index: int | None = None,
        layout: Layout | None = None,
        requires_grad: bool | None = None,
    ) -> None:
        fields = {} if source is None else _fields_of(source)
        if dtype is not None:
            fields["dtype"] = dtypes.checked(dtype)
        if device is not None:
            fields["device"] = Device(device)
        if device_index is not None:
            fields["device"] = Device(fields.get("device", Device("cuda")).type, device_index)
        if layout is not None:
            fields["layout"] = Layout(layout)
        if requires_grad is not None:
            fields["requires_grad"] = bool(requires_grad)
        self._fields = fields

    def replace(self, **fields: Any) -> TensorOptions:
        """A copy with some fields changed. It takes the constructor's keywords."""
        return TensorOptions(self, **fields)

    def merge(self, other: TensorOptions) -> TensorOptions:
        """A copy in which the fields that are set in `other` win."""
        return self.replace(**other._fields)

    @property
    def dtype(self) -> DType:
        return self._fields.get("dtype") or dtypes.get_default_dtype()

    @property
    def device(self) -> Device:
        return self._fields.get("device") or CPU

    @property
    def layout(self) -> Layout:
        return self._fields.get("layout") or strided

    @property
    def requires_grad(self) -> bool:
        return self._fields.get("requires_grad") or False

    @property
    def has_dtype(self) -> bool:
        return "dtype" in self._fields

    @property
    def has_device(self) -> bool:
        return "device" in self._fields

    @property
    def has_layout(self) -> bool:
        return "layout" in self._fields

    @property
    def has_requires_grad(self) -> bool:
        return "requires_grad" in self._fields

    def type(self) -> TensorType:
        """The back end and dtype that these options select."""
        return TensorType(Backend((self.device.type, self.layout)), self.dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorOptions) and self._fields == other._fields

    def __hash__(self) -> int:
        return hash(frozenset(self._fields.items()))

    def __repr__(self) -> str:
        return f"TensorOptions({', '.join(f'{k}={v!r}' for k, v in self._fields.items())})"


NO_OPTIONS = TensorOptions()


class _Guarded(threading.local):
    options = NO_OPTIONS

    def __init__(self) -> None:
        self.outside_devices: list[TensorOptions] = []

    def use(self, options: TensorOptions) -> None:
        self.options = options
        switch(Mode.OPTIONS_GUARD, bool(options._fields))


guarded = _Guarded()


class OptionsGuard(Guard[TensorOptions]):
    """Give this thread's factories (`empty`, `zeros`, `rand`, ...) other defaults.

    A factory's own arguments win over a guard, and an inner guard over an outer one.
    """

    def __init__(self, options: TensorOptions) -> None:
        super().__init__()
        self.options = TensorOptions(options)

    def _apply(self) -> TensorOptions:
        before = guarded.options
        self._restore(before.merge(self.options))
        return before

    def _restore(self, state: TensorOptions) -> None:
        guarded.use(state)


def get_default_device() -> Device:
    """Where this thread's factories put a tensor, if they are not told."""
    return guarded.options.device


def set_default_device(device: Device | str | int | None) -> None:
    """Change `get_default_device()`, until any `OptionsGuard` that is now in force ends."""
    guarded.use(TensorOptions(**{**guarded.options._fields, "device": device}))


def _enter_device(device: Device) -> Device:
    """`with device:` makes it the default device."""
    guarded.outside_devices.append(guarded.options)
    set_default_device(device)
    return device


def _exit_device(device: Device, *exception: object) -> None:
    # A generator can leave its `with` block in another thread, which has nothing to undo.
    if guarded.outside_devices:
        guarded.use(guarded.outside_devices.pop())


Device.__enter__, Device.__exit__ = _enter_device, _exit_device  # type: ignore[attr-defined]
