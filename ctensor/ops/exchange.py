"""Sharing memory with other array libraries: NumPy, DLPack, and the CUDA array interface."""

from __future__ import annotations

from typing import Any

import numpy as np

from ctensor import _dlpack, _interop
from ctensor._backends import cuda
from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.grad_mode import is_grad_enabled
from ctensor.ops._declare import attach, attribute, export, method

# How both protocols name the stream to which all of ctensor's work goes.
_DEFAULT_STREAM = 1
_NO_WAITING = -1


@method
def numpy(self: Tensor, *, force: bool = False) -> np.ndarray[Any, Any]:
    """The NumPy array that shares this tensor's memory. `force` detaches it and moves it to the CPU."""
    if self.requires_grad and is_grad_enabled() and not force:
        raise RuntimeError(
            "Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead."
        )
    array: np.ndarray[Any, Any] = _interop.as_array(self.detach().cpu() if force else self)
    return array


@method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    array = numpy(self)
    converts = dtype is not None and dtype != array.dtype
    if converts and copy is False:
        raise ValueError(f"copy=False, but a tensor of {self.dtype} needs a copy to be {dtype}")
    return np.array(array, dtype) if copy or converts else array


@method
def __array_wrap__(
    self: Tensor, array: np.ndarray[Any, Any], context: object = None, return_scalar: bool = False
) -> Tensor:
    """Makes `numpy.sin(tensor)` a tensor."""
    return _interop.from_numpy(_interop.shareable(array))


# Makes `numpy.float64(2) * tensor` come to the tensor's own operator.
attach("__array_priority__", 1000)


@method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    kind, index = _dlpack.device_pair(self.device)
    return kind, index


@method
def __dlpack__(
    self: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    if self.requires_grad:
        raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
    if self.is_sparse:
        raise BufferError("Can't export a sparse tensor: call to_dense() first")
    device = self.device if dl_device is None else _dlpack.device_from_pair(*dl_device)
    if device.type == "cpu" and stream not in (None, _NO_WAITING):
        raise BufferError(f"a tensor on the CPU has no streams, but stream is {stream!r}")
    if copy is False and device != self.device:
        raise BufferError(f"copy=False, but a tensor on {self.device} was asked for on {device}")
    shared = self.to(device, copy=bool(copy))
    if stream not in (None, _NO_WAITING, _DEFAULT_STREAM):
        cuda.backend_for(device.index).synchronize()
    versioned = max_version is not None and max_version[0] >= 1
    return _dlpack.to_capsule(shared, versioned, shared is not self)


def _capsule_of(producer: Any) -> Any:
    device = _dlpack.device_from_pair(*producer.__dlpack_device__())
    keywords = {"stream": _DEFAULT_STREAM} if device.type == "cuda" else {}
    try:
        return producer.__dlpack__(max_version=(1, 0), **keywords)
    except TypeError:  # The standard's way to find a producer from before version 1.0.
        return producer.__dlpack__(**keywords)


@export
def from_dlpack(
    ext_tensor: Any, *, device: Device | str | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor that shares the memory of another library's array, or of a DLPack capsule.

    It is a copy if `copy` is True, or if it is None and `device` is not where the array is.
    """
    is_array = hasattr(ext_tensor, "__dlpack__")
    shared = _dlpack.from_capsule(_capsule_of(ext_tensor) if is_array else ext_tensor)
    result = shared.to(device, copy=bool(copy))
    if copy is False and result is not shared:
        raise ValueError(f"copy=False, but an array on {shared.device} was asked for on {device}")
    return result


@attribute
def __cuda_array_interface__(self: Tensor) -> dict[str, Any]:
    if not self.is_cuda or self.is_sparse or self.dtype not in _interop.NUMPY_DTYPES:
        raise AttributeError(
            "only a strided CUDA tensor of one of NumPy's dtypes has __cuda_array_interface__"
        )
    if self.requires_grad:
        raise RuntimeError("Can't export tensors that require gradient, use tensor.detach()")
    strides = tuple(stride * self.dtype.itemsize for stride in self.stride())
    return {
        "version": 3,
        "shape": tuple(self.shape),
        "strides": None if self.is_contiguous() else strides,
        "typestr": _interop.NUMPY_DTYPES[self.dtype].str,
        "data": (self.data_ptr() if self.numel() else 0, _interop.is_read_only(self)),
        "stream": _DEFAULT_STREAM,
    }


def from_cuda_array(array: Any) -> Tensor:
    """A tensor that shares the memory of an object with `__cuda_array_interface__`."""
    interface = array.__cuda_array_interface__
    dtype = _interop.DTYPES_FROM_NUMPY.get(np.dtype(interface["typestr"]))
    if dtype is None or interface.get("mask") is not None:
        raise TypeError(f"a tensor cannot be masked, or of a type such as {interface['typestr']}")
    strides = interface.get("strides")
    if strides is not None:
        if any(stride % dtype.itemsize for stride in strides):
            raise ValueError(f"the strides {strides} are not multiples of the element size")
        strides = tuple(stride // dtype.itemsize for stride in strides)
    address, read_only = interface["data"]
    backend = cuda.backend_for(None)
    if address:
        backend = cuda.backend_for(backend.context.index_of_device_at(address))
    if interface.get("stream") not in (None, _DEFAULT_STREAM):
        backend.synchronize()
    shape = tuple(interface["shape"])
    return _interop.over_address(address, shape, strides, dtype, backend.device, array, read_only)
