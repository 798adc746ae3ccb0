"""The blocks of bytes that a pickle refers to: each is read once, and put on a device."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from ctensor import dtypes
from ctensor._backends import backend_for
from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.ops.raw_memory import UntypedStorage
from ctensor.serialization._diagnosis import CheckpointError, damaged

Place: TypeAlias = Callable[[UntypedStorage, str], UntypedStorage]
MapLocation: TypeAlias = (
    Device | str | int | Mapping[str, Any] | Callable[[UntypedStorage, str], Any] | None
)


@dataclass(frozen=True)
class StorageType:
    """Stands for a class such as `torch.FloatStorage`, by which a pickle names a dtype."""

    dtype: DType

    def __reduce__(self) -> str:
        return f"{self.dtype.scalar_name}Storage"


STORAGE_TYPES = {dtype: StorageType(dtype) for dtype in dtypes.ALL}


class Reference(NamedTuple):
    key: str
    dtype: DType
    nbytes: int


class TypedStorage(UntypedStorage):
    """A storage that knows the dtype with which it is saved."""

    @classmethod
    def of(cls, storage: UntypedStorage, dtype: DType) -> TypedStorage:
        typed = cls._over(storage._bytes)
        typed.dtype = dtype
        return typed

    @property
    def elements(self) -> Tensor:
        return self._bytes.view(self.dtype)


class Storages:
    def __init__(self, bytes_of: Callable[[Reference], Tensor], place: Place) -> None:
        self._bytes_of, self._place = bytes_of, place
        self.loaded: dict[str, TypedStorage] = {}

    def fetch(self, saved: object) -> TypedStorage:
        match saved:
            case ("storage", StorageType(dtype), str(key), str(location), int(count)) if count >= 0:
                reference = Reference(key, dtype, count * dtype.itemsize)
            case _:
                raise damaged("a reference to a storage is malformed")
        if key not in self.loaded:
            storage = self._place(UntypedStorage._over(self._bytes_of(reference)), location)
            self.loaded[key] = TypedStorage.of(storage, dtype)
        known = self.loaded[key]
        if known.nbytes() != reference.nbytes or (count and known.dtype is not dtype):
            raise damaged(f"the storage {key!r} is given two sizes or two dtypes")
        return known if count else TypedStorage.of(known, dtype)


def normalize_bools(data: Tensor, dtype: DType) -> None:
    """Kernels count on every bool being 0 or 1, but a storage's unwritten parts hold any bytes."""
    # Looking first spares a mapped file's pages from being copied.
    if dtype is dtypes.bool and len(data) and data.max() > 1:
        data.clamp_(max=1)


def placer(map_location: MapLocation) -> Place:
    """Each form of `map_location` as a function of a storage and the place where it was saved."""
    if isinstance(map_location, (Device, str, int)):
        device = Device(map_location)
        backend_for(device)
        return lambda storage, location: storage.to(device=device)
    if isinstance(map_location, Mapping):
        moves = {str(old): new for old, new in map_location.items()}
        return lambda storage, location: _restore(storage, moves.get(location, location))
    if map_location is None:
        return _restore
    if not callable(map_location):
        raise TypeError(
            f"map_location is a device, a dict or a function, not a {type(map_location).__name__}"
        )

    def place(storage: UntypedStorage, location: str) -> UntypedStorage:
        placed = map_location(storage, location)
        if placed is not None and not isinstance(placed, UntypedStorage):
            raise TypeError(f"map_location must return a storage or None, not {type(placed)}")
        return _restore(storage, location) if placed is None else placed

    return place


def _restore(storage: UntypedStorage, location: Device | str) -> UntypedStorage:
    try:
        backend_for(location)
    except RuntimeError as error:
        raise CheckpointError(
            f"its tensors belong on {location}, which cannot be used here. "
            f"Pass map_location='cpu' to load them on the CPU. ({error})"
        ) from None
    return storage.to(device=location)
