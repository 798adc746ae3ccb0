"""A tensor's memory as plain bytes, for programs that read and write files themselves."""

from __future__ import annotations

import mmap
import os
from typing import Any, Self

import numpy

from ctensor import dtypes
from ctensor._construct import allocate
from ctensor._core import Tensor
from ctensor._interop import from_numpy
from ctensor.devices import Device, cuda_device
from ctensor.dtypes import DType
from ctensor.ops import _bytes, _views
from ctensor.ops._declare import export, method, primitive
from ctensor.ops.construction import as_tensor, from_blob
from ctensor.ops.views import view

_WIDEST_ELEMENT = max(dtype.itemsize for dtype in dtypes.ALL)


@primitive(_bytes.reinterpret, overload_of=view)
def view_dtype(input: Tensor, dtype: DType) -> Tensor:
    """The same bytes as another dtype, with no history. The last dim grows or shrinks to fit."""


class UntypedStorage:
    """The block of bytes that a tensor and its views share."""

    dtype = dtypes.uint8

    def __init__(self, size: int = 0) -> None:
        self._bytes = allocate((size,), dtypes.uint8)

    @classmethod
    def _over(cls, flat: Tensor) -> Self:
        storage = cls.__new__(cls)
        storage._bytes = view_dtype(flat, dtypes.uint8)
        return storage

    @classmethod
    def from_file(
        cls, filename: str | os.PathLike[str], shared: bool = False, nbytes: int = 0
    ) -> Self:
        """Map the first `nbytes` of a file. Writes reach the file only if it is `shared`."""
        if nbytes == 0:
            return cls()
        with open(os.fspath(filename), "r+b" if shared else "rb") as file:
            access = mmap.ACCESS_WRITE if shared else mmap.ACCESS_COPY
            mapped = mmap.mmap(file.fileno(), nbytes, access=access)
        return cls._over(frombuffer(mapped, dtype=dtypes.uint8))

    @property
    def device(self) -> Device:
        return self._bytes.device

    def nbytes(self) -> int:
        return len(self._bytes)

    size = __len__ = nbytes

    def data_ptr(self) -> int:
        return self._bytes.data_ptr()

    def untyped(self) -> Self:
        return self

    def to(self, *, device: Device | str, non_blocking: bool = False) -> Self:
        return self._over(self._bytes.to(device))

    def cpu(self) -> Self:
        return self.to(device="cpu")

    def cuda(self, device: Device | str | int | None = None, non_blocking: bool = False) -> Self:
        return self.to(device=cuda_device(device))

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self._bytes[index].item()
        if index.step not in (None, 1):
            raise RuntimeError("a storage cannot be sliced with a step")
        # Through NumPy, so that tensors over the slice do not count the rest as their storage.
        return self._over(from_numpy(self._bytes.numpy()[index]))


@method
def untyped_storage(self: Tensor) -> UntypedStorage:
    """All of the memory that this tensor is a view of."""
    if self.is_sparse:
        raise RuntimeError("a sparse tensor has no one storage: use its indices and values")
    return UntypedStorage._over(_views.whole_storage(self))


@export
def frombuffer(
    buffer: Any, *, dtype: DType, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    """A vector over a buffer's memory: `count` elements, or all, from byte `offset` on."""
    memory, itemsize = numpy.frombuffer(buffer, numpy.uint8, offset=offset), dtype.itemsize
    if count < 0 and len(memory) % itemsize:
        raise ValueError(f"{len(memory)} bytes are not a whole number of {dtype} elements")
    size = len(memory) // itemsize if count < 0 else count
    return from_blob(memory, (size,), dtype=dtype, requires_grad=requires_grad)


def _shares_memory(result: Tensor, obj: Any) -> bool:
    if isinstance(obj, numpy.ndarray):
        return obj.size == 0 or result.data_ptr() == obj.ctypes.data
    if isinstance(obj, Tensor) or not hasattr(obj, "__cuda_array_interface__"):
        return result is obj
    return bool(result.data_ptr() == obj.__cuda_array_interface__["data"][0])


@export
def asarray(
    obj: Any,
    *,
    dtype: DType | None = None,
    device: Device | str | int | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """`obj` as a tensor, sharing its memory if that can be done and `copy` is not True.

    A storage or a buffer of bytes is read as `dtype`; any other value is converted to it.
    """
    if isinstance(obj, (bytes, bytearray, memoryview, mmap.mmap)):
        obj = frombuffer(obj, dtype=dtype or dtypes.get_default_dtype())
    elif isinstance(obj, UntypedStorage):
        # Bytes from the middle of a file are often viewed next as a wider dtype.
        realign = copy is None and obj.data_ptr() % _WIDEST_ELEMENT
        obj = view_dtype(obj._bytes.clone() if realign else obj._bytes, dtype or obj.dtype)
    result = as_tensor(obj, dtype, None if device is None else Device(device))
    is_shared = _shares_memory(result, obj)
    if copy is False and not is_shared:
        raise ValueError("asarray() was given copy=False, but this conversion needs a copy")
    if copy and is_shared:
        result = result.clone()
    if requires_grad is None or requires_grad == result.requires_grad:
        return result
    return result.detach().requires_grad_(requires_grad)
