"""New tensors of a given shape, filled with constants."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypedDict, Unpack

import numpy

from ctensor import dtypes
from ctensor._backends import backend_for, cpu
from ctensor._construct import (
    allocate,
    allocate_like,
    allocate_strided,
    as_shape,
    backend_of,
    forget_writes,
)
from ctensor._core import Tensor
from ctensor._dispatch import write_out
from ctensor._mode import Mode, is_on
from ctensor._storage import Backend
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.layouts import (
    Layout,
    MemoryFormat,
    contiguous_format,
    preserve_format,
    sparse_coo,
    strides_in_format,
)
from ctensor.ops._declare import attach, export, method
from ctensor.ops._sparse import from_entries
from ctensor.ops._types import Ints, Number, Shape
from ctensor.ops.sparse.pattern import Pattern
from ctensor.options import NO_OPTIONS, TensorOptions, guarded

Fill = Callable[[Tensor], object]

_OPTIONS_GUARD = int(Mode.OPTIONS_GUARD)
_PLAIN_KEYWORDS = {"device", "dtype"}


class Options(TypedDict, total=False):
    """The keywords that every factory takes. The single fields win over `options`."""

    dtype: DType | None
    device: Device | str | int | None
    layout: Layout | None
    requires_grad: bool | None
    options: TensorOptions | None
    memory_format: MemoryFormat | None
    pin_memory: bool
    out: Tensor | None


def resolve(
    defaults: TensorOptions,
    *,
    options: TensorOptions | None = None,
    pin_memory: bool = False,
    **fields: Any,
) -> TensorOptions:
    merged = defaults if options is None else defaults.merge(TensorOptions(options))
    return merged.replace(**fields)


def _check_arguments(shape: Any, size: Any, model: object, out: object) -> None:
    if shape is None and not isinstance(model, Tensor):
        raise TypeError(f"argument 'input' must be a Tensor, not {type(model).__name__}")
    if out is not None and not isinstance(out, Tensor):
        raise TypeError(f"argument 'out' must be a Tensor, not {type(out).__name__}")
    if size is None and shape == ():
        raise TypeError("the argument 'size' is missing: pass () for a tensor with no dims")
    if size is not None and shape != ():
        raise TypeError("the size was given twice")


def factory(
    shape: Any,
    fill: Fill | None,
    default_dtype: DType | None = None,
    model: Tensor | None = None,
    /,
    *,
    size: Any = None,
    dtype: DType | None = None,
    device: Device | str | int | None = None,
    requires_grad: bool | None = None,
    out: Tensor | None = None,
    memory_format: MemoryFormat | None = None,
    **rest: Any,
) -> Tensor:
    """Allocate and fill. The defaults come from `model` if there is one, else from any guard.

    A `shape` of None means the model's, with its order of dims in memory.
    """
    if not shape or size is not None or out is not None:
        _check_arguments(shape, size, model, out)
    dtype = None if dtype is None else dtypes.checked(dtype)
    if out is not None:
        if dtype not in (None, out.dtype):
            raise RuntimeError(f"dtype {dtype} does not match dtype of out parameter ({out.dtype})")
        dtype, device = out.dtype, out.device if device is None else device
    is_sparse = model is not None and model.is_sparse
    if rest or (model is None and is_on(_OPTIONS_GUARD)):
        defaults = guarded.options if model is None else NO_OPTIONS
        options = resolve(defaults, dtype=dtype, device=device, requires_grad=requires_grad, **rest)
        dtype, requires_grad = options.dtype if options.has_dtype else None, options.requires_grad
        device = options.device if options.has_device else None
        is_sparse = options.layout is sparse_coo if options.has_layout else is_sparse
    backend = cpu.backend if model is None else backend_of(model)
    backend = backend if device is None else backend_for(device)
    dtype = dtype or default_dtype or (dtypes.get_default_dtype() if model is None else model.dtype)
    if is_sparse:
        tensor = _without_entries(shape if size is None else (size,), fill, model, dtype, backend)
    elif memory_format is not None and memory_format not in (contiguous_format, preserve_format):
        sizes = model.shape if shape is None and model is not None else as_shape(shape or (size,))
        tensor = allocate_strided(sizes, strides_in_format(sizes, memory_format), dtype, backend)
    elif shape is None and model is not None:
        tensor = allocate_like(model, dtype, memory_format is not contiguous_format, backend)
    else:
        tensor = allocate(shape if size is None else (size,), dtype, backend)
    if fill is not None and not is_sparse:
        fill(tensor)
        forget_writes(tensor)
    if out is not None:
        tensor = write_out(out, tensor, "factory")
    if requires_grad:
        tensor.requires_grad = True
    return tensor


def _without_entries(
    size: Any, fill: Fill | None, model: Any, dtype: DType, backend: Backend
) -> Tensor:
    if fill not in (None, _zero):
        raise RuntimeError(
            "layout=sparse_coo is for empty() and zeros() alone, which need no entries: "
            "make this tensor with layout=strided, and call to_sparse() on it"
        )
    shape = model.shape if size is None else as_shape(size)
    sparse_dim = model.sparse_dim() if size is None and model.is_sparse else len(shape)
    pattern = Pattern(numpy.empty((sparse_dim, 0), numpy.int64), shape, True)
    return from_entries(pattern, allocate(pattern.values_shape, dtype, backend))


_zero: Fill = operator.methodcaller("zero_")
_one: Fill = operator.methodcaller("fill_", 1)


def _dtype_of_number(number: Any) -> DType:
    number = number.item() if hasattr(number, "item") else number
    if isinstance(number, int):
        return dtypes.bool if isinstance(number, bool) else dtypes.int64
    return dtypes.get_default_dtype()


def plain_backend(options: Options) -> Backend | None:
    """The back end, if no more than a device and a dtype is asked for. `factory` does the rest."""
    if not options.keys() <= _PLAIN_KEYWORDS or is_on(_OPTIONS_GUARD):
        return None
    device = options.get("device")
    return cpu.backend if device is None else backend_for(device)


def _constant(size: Any, fill: Fill | None, number: int | None, options: Options) -> Tensor:
    if size and (backend := plain_backend(options)):
        dtype = options.get("dtype")
        dtype = dtypes.get_default_dtype() if dtype is None else dtype
        return allocate(size, dtype, backend, number)
    return factory(size, fill, **options)


@export
def empty(*size: Ints, **options: Unpack[Options]) -> Tensor:
    """A tensor whose elements are whatever the memory held."""
    return _constant(size, None, None, options)


@export
def zeros(*size: Ints, **options: Unpack[Options]) -> Tensor:
    """A tensor of zeros."""
    return _constant(size, _zero, 0, options)


@export
def ones(*size: Ints, **options: Unpack[Options]) -> Tensor:
    """A tensor of ones."""
    return _constant(size, _one, 1, options)


@export
def full(size: Shape, fill_value: Number, **options: Unpack[Options]) -> Tensor:
    """A tensor of one value, whose kind decides the dtype unless that is given."""
    return factory((size,), lambda x: x.fill_(fill_value), _dtype_of_number(fill_value), **options)


@export
def empty_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`empty`, with the shape, dtype and device of `input`."""
    return factory(None, None, None, input, **options)


attach("_empty_like", empty_like)


def new_like(model: Tensor) -> Tensor:
    """A row-major `empty_like`, for a kernel to fill."""
    return allocate_like(model, None, False)


@export
def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`zeros`, with the shape, dtype and device of `input`."""
    return factory(None, _zero, None, input, **options)


@export
def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`ones`, with the shape, dtype and device of `input`."""
    return factory(None, _one, None, input, **options)


@export
def full_like(input: Tensor, fill_value: Number, **options: Unpack[Options]) -> Tensor:
    """`full`, with the shape, dtype and device of `input`."""
    return factory(None, lambda x: x.fill_(fill_value), None, input, **options)


@method
def new_empty(self: Tensor, *size: Ints, **options: Unpack[Options]) -> Tensor:
    """`empty`, with this tensor's dtype and device."""
    return factory(size, None, None, self, **options)


@method
def new_zeros(self: Tensor, *size: Ints, **options: Unpack[Options]) -> Tensor:
    """`zeros`, with this tensor's dtype and device."""
    if size and not options and not self.is_sparse:
        return allocate(size, self.dtype, backend_of(self), 0)
    return factory(size, _zero, None, self, **options)


@method
def new_ones(self: Tensor, *size: Ints, **options: Unpack[Options]) -> Tensor:
    """`ones`, with this tensor's dtype and device."""
    return factory(size, _one, None, self, **options)


@method
def new_full(self: Tensor, size: Shape, fill_value: Number, **options: Unpack[Options]) -> Tensor:
    """`full`, with this tensor's dtype and device."""
    return factory((size,), lambda x: x.fill_(fill_value), None, self, **options)


def _strided(size: Shape, stride: Shape, like: Tensor | None, options: Options) -> Tensor:
    for name in "out", "memory_format":
        if options.get(name) is not None:
            raise TypeError(f"a tensor of given strides takes no {name}=")
    model = factory((0,), None, None, like, **options)
    if model.is_sparse:
        raise RuntimeError("a tensor of given strides cannot be sparse: pass layout=strided")
    tensor = allocate_strided((size,), (stride,), model.dtype, backend_of(model))
    return tensor.requires_grad_(model.requires_grad)


@export
def empty_strided(size: Shape, stride: Shape, **options: Unpack[Options]) -> Tensor:
    """`empty`, with the given strides."""
    return _strided(size, stride, None, options)


@method
def new_empty_strided(
    self: Tensor, size: Shape, stride: Shape, **options: Unpack[Options]
) -> Tensor:
    """`new_empty`, with the given strides."""
    if options:
        return _strided(size, stride, self, options)
    return allocate_strided((size,), (stride,), self.dtype, backend_of(self))


@export
def scalar_tensor(s: Number, **options: Unpack[Options]) -> Tensor:
    """A 0-d tensor, of the default dtype whatever the kind of number."""
    return factory(((),), lambda x: x.fill_(s), **options)


@export
def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """An `n` by `m` matrix with ones on its diagonal and zeros elsewhere."""
    return factory((n, n if m is None else m), lambda x: x.zero_().diagonal().fill_(1), **options)
