"""Tensors from data that already exists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Unpack

import numpy

from ctensor import _interop, dtypes
from ctensor._construct import as_shape, from_data
from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.layouts import contiguous_format, strided
from ctensor.ops._declare import export, method
from ctensor.ops._types import Ints, Shape
from ctensor.ops.exchange import from_cuda_array
from ctensor.ops.factories import Options, resolve
from ctensor.options import NO_OPTIONS, TensorOptions, guarded

from_numpy = export(_interop.from_numpy)

_USUAL_KEYWORDS = {"dtype", "device", "requires_grad"}


def _copied(data: Any, dtype: DType | None, device: Any, strict: bool = False) -> Tensor:
    """With no `device`, a tensor's copy stays where that tensor is."""
    if isinstance(data, Tensor) and data.is_cuda and not data.is_sparse:
        return data.detach().to(device, dtype, copy=True, memory_format=contiguous_format)
    made = from_data(data, dtype, strict)
    return made if device is None else made.to(device)


def _placed(data: Any, dtype: DType | None, strict: bool, options: TensorOptions) -> Tensor:
    if options.layout is not strided:
        raise RuntimeError(
            f"tensor() cannot make a tensor of layout {options.layout}: "
            "use sparse_coo_tensor(), or call to_sparse() on a strided one"
        )
    made = _copied(data, dtype, options.device if options.has_device else None, strict)
    return made.requires_grad_(options.requires_grad)


def _build(data: Any, strict: bool, defaults: TensorOptions, keywords: Options) -> Tensor:
    if defaults is NO_OPTIONS and keywords.keys() <= _USUAL_KEYWORDS:
        made = _copied(data, keywords.get("dtype"), keywords.get("device"), strict)
        return made.requires_grad_() if keywords.get("requires_grad") else made
    # The data decides the dtype, so a guard's is not applied: it could truncate without a word.
    own = resolve(NO_OPTIONS, **keywords)
    return _placed(data, own.dtype if own.has_dtype else None, strict, defaults.merge(own))


@export
def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """A new tensor from a number, an array or nested lists. It copies the data.

    Without `dtype=`, the data's own type is kept: a Python float is a float64, an int an int64,
    and a list that mixes bools, ints and floats is refused.
    """
    return _build(data, True, guarded.options, options)


def tensor_as_pytorch(data: Any, **options: Unpack[Options]) -> Tensor:
    """A new tensor from a number, an array or nested lists. It copies the data.

    Without `dtype=`, a Python float takes the default dtype, and a mixture of types is promoted.
    """
    return _build(data, False, guarded.options, options)


@export
def as_tensor(data: Any, dtype: DType | None = None, device: Device | str | None = None) -> Tensor:
    """`data` as a tensor, sharing its memory and history if it is a tensor or an array.

    A Python float takes the default dtype, and a mixture of types is promoted.
    """
    dtype = None if dtype is None else dtypes.checked(dtype)
    if device is None and not isinstance(data, Tensor) and guarded.options.has_device:
        device = guarded.options.device
    if isinstance(data, numpy.ndarray):
        data = from_numpy(_interop.shareable(data))
    elif not isinstance(data, Tensor) and hasattr(data, "__cuda_array_interface__"):
        data = from_cuda_array(data)
    return (data if isinstance(data, Tensor) else from_data(data, dtype)).to(device, dtype)


@method
def new_tensor(self: Tensor, data: Any, **options: Unpack[Options]) -> Tensor:
    """`tensor(data)`, with this tensor's dtype and device."""
    resolved = resolve(TensorOptions(dtype=self.dtype, device=self.device), **options)
    return _placed(data, resolved.dtype, False, resolved)


@export
def from_blob(
    data: Any,
    sizes: Ints,
    strides: Shape | None = None,
    deleter: Callable[[Any], object] | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """A tensor over memory that it does not own: a buffer, or an address as an int.

    `deleter(data)` is called once, when the last tensor that uses the memory is gone. A buffer is
    checked to be large enough. An address cannot be checked, and a wrong one crashes the process.
    """
    resolved = resolve(NO_OPTIONS, **options)
    if deleter is not None and not callable(deleter):
        raise TypeError(f"the deleter must be callable, but is a {type(deleter).__name__}")
    if resolved.device.type != "cpu" or resolved.layout is not strided:
        raise RuntimeError(
            f"from_blob makes only strided tensors on the CPU, but was given {resolved}"
        )
    return _interop.over_memory(
        data,
        as_shape((sizes,)),
        None if strides is None else as_shape((strides,)),
        resolved.dtype,
        deleter,
        lambda x: x.requires_grad_(resolved.requires_grad),
    )
