"""Copying, converting, filling and joining."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ctensor import dtypes
from ctensor._backends import backend_for
from ctensor._core import Tensor
from ctensor.devices import Device, as_device, cuda_device
from ctensor.dtypes import DType
from ctensor.layouts import MemoryFormat, contiguous_format, preserve_format
from ctensor.ops import _copies
from ctensor.ops._declare import (
    FUNCTION,
    IN_PLACE,
    INTERNAL,
    LINEAR,
    attach,
    composite,
    filling,
    method,
    primitive,
    unchanged,
    update,
    zero,
)
from ctensor.ops._types import Number, Operand, Tensors
from ctensor.options import TensorOptions


@primitive(input=unchanged, tangent=LINEAR)
def clone(input: Tensor, *, memory_format: MemoryFormat = preserve_format) -> Tensor:
    """A copy in new memory."""
    return _copies.to_copy(input, None, memory_format)


@primitive(_copies.to_copy, input=unchanged, tangent=LINEAR, forms=INTERNAL)
def to_copy(
    input: Tensor,
    dtype: DType,
    memory_format: MemoryFormat = preserve_format,
    device: Device | None = None,
) -> Tensor:
    """A copy of another dtype, or on another device."""


@method
def contiguous(self: Tensor, memory_format: MemoryFormat = contiguous_format) -> Tensor:
    """This tensor if its elements lie in row-major order with no gaps, else a copy whose do."""
    return self if self.is_contiguous(memory_format) else clone(self, memory_format=memory_format)


def _given_once(name: str, earlier: Any, value: Any) -> Any:
    parse: Any = dtypes.checked if name == "dtype" else as_device
    if earlier is not None and value is not None and parse(value) != parse(earlier):
        raise TypeError(f"to() was given its {name} twice: {earlier} and {value}")
    return earlier if value is None else value


def parse_to(
    *args: Any, device: Any = None, dtype: DType | None = None, non_blocking: bool = False
) -> tuple[Device | None, DType | None]:
    """The device and dtype that the arguments of a `to` call ask for."""
    for arg in args:
        if isinstance(arg, (DType, type)):
            dtype = _given_once("dtype", dtype, arg)
        elif isinstance(arg, Tensor):
            device = _given_once("device", device, arg.device)
            dtype = _given_once("dtype", dtype, arg.dtype)
        elif isinstance(arg, TensorOptions):
            if arg.has_requires_grad:
                raise RuntimeError(
                    "to() cannot set requires_grad: call requires_grad_() on its result"
                )
            device = _given_once("device", device, arg.device if arg.has_device else None)
            dtype = _given_once("dtype", dtype, arg.dtype if arg.has_dtype else None)
        elif not isinstance(arg, bool):
            device = _given_once("device", device, arg)
    dtype = None if dtype is None else dtypes.checked(dtype)
    return None if device is None else as_device(device), dtype


@method
def to(
    self: Tensor,
    *args: Any,
    copy: bool = False,
    memory_format: MemoryFormat = preserve_format,
    **kwargs: Any,
) -> Tensor:
    """This tensor on a device, of a dtype, or like another tensor or some `TensorOptions`.

    It is the same object unless something has to change, or `copy` is set.
    """
    kind = type(args[0]) if len(args) == 1 and not kwargs else None
    dtype: DType | None = None
    device: Device | None = None
    if kind is DType:
        dtype = args[0]
    elif kind is str or kind is Device:
        device = args[0]
    else:
        device, dtype = parse_to(*args, **kwargs)
        # Positionally, the flags are `non_blocking` and then `copy`.
        copy = copy or [arg for arg in args if isinstance(arg, bool)][1:] == [True]
        for options in args:
            if (
                isinstance(options, TensorOptions)
                and options.has_layout
                and options.layout is not self.layout
            ):
                raise RuntimeError(
                    f"to() cannot change the layout from {self.layout} to {options.layout}"
                )
    # Each back end has one Device object, which all of its tensors give.
    if device is not None and (device := backend_for(device).device) is self.device:
        device = None
    reorder = memory_format is not preserve_format and not self.is_contiguous(memory_format)
    if copy or reorder or device or (dtype is not None and dtype is not self.dtype):
        return to_copy(self, dtype or self.dtype, memory_format, device)
    return self


def _attach_cast(name: str, dtype: DType) -> None:
    def cast(self: Tensor, memory_format: MemoryFormat = preserve_format) -> Tensor:
        if memory_format is preserve_format:
            return self if self.dtype is dtype else to_copy(self, dtype)
        return to(self, dtype, memory_format=memory_format)

    cast.__name__, cast.__doc__ = name, f"`to({dtype.name})`."
    attach(name, cast)


for _dtype in dtypes.ALL:
    _attach_cast(_dtype.scalar_name.lower(), _dtype)


HALVES = (dtypes.float16, dtypes.bfloat16)


def widened(input: Tensor) -> Tensor:
    """16-bit floats as float32, for a composite whose intermediate values they cannot hold."""
    return to(input, dtypes.float32) if input.dtype in HALVES else input


def roomy(input: Tensor) -> Tensor:
    """`widened`, and integers as int64, since sums and differences of narrow ones wrap around."""
    return widened(input) if input.is_floating_point() else to(input, dtypes.int64)


def narrowed(result: Tensor, *operands: Tensor) -> Tensor:
    """A result found from `widened` operands, in the dtype that they would have given."""
    if result.dtype is operands[0].dtype and operands[0].ndim:
        return result
    floats = [x for x in operands if x.is_floating_point()]
    deciding = {x.dtype for x in floats if x.ndim} or {x.dtype for x in floats}
    return to(result, deciding.pop()) if len(deciding) == 1 else result


def floating(input: Tensor) -> Tensor:
    """Bools and integers in the default dtype, for a composite whose result is never whole."""
    return input if input.is_floating_point() else to(input, dtypes.get_default_dtype())


@method
def type_as(self: Tensor, other: Tensor) -> Tensor:
    """This tensor with the dtype and device of `other`."""
    return to(self, other)


@method
def cpu(self: Tensor, memory_format: MemoryFormat = preserve_format) -> Tensor:
    """This tensor in the CPU's memory."""
    return to(self, "cpu", memory_format=memory_format)


@method
def cuda(
    self: Tensor,
    device: Device | str | int | None = None,
    non_blocking: bool = False,
    memory_format: MemoryFormat = preserve_format,
) -> Tensor:
    """This tensor in the memory of a GPU, by default the current one."""
    return to(self, cuda_device(device), memory_format=memory_format)


@update(
    _copies.copy,
    input=zero,
    src=unchanged,
    tangent=LINEAR,
    forms=IN_PLACE,
    node="torch::autograd::CopyBackwards",
)
def copy(input: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    """Overwrite with `src`, broadcast and converted."""


@composite(overload_of=copy)
def copy_number(input: Tensor, src: Number, non_blocking: bool = False) -> Tensor:
    """Overwrite with one number."""
    return input.clone().fill_(src)


@filling(_copies.fill, input=zero, value=unchanged, node="FillBackward2")
def fill(input: Tensor, value: Operand) -> Tensor:
    """Set every element to a number or a 0-d tensor."""


@filling(_copies.fill, input=zero)
def zero_(input: Tensor) -> Tensor:
    """Set every element to 0."""


def _uncat(grad: Tensor, tensors_shape: Sequence[tuple[int, ...]], dim: int) -> list[Tensor]:
    sizes = [0 if shape == (0,) else shape[dim] for shape in tensors_shape]
    parts = grad.split(sizes, dim) if any(sizes) else [grad] * len(sizes)
    return [
        part if size else grad.new_zeros(shape)
        for part, size, shape in zip(parts, sizes, tensors_shape, strict=True)
    ]


@primitive(
    _copies.cat, tensors=_uncat, tangent=LINEAR, forms=FUNCTION, aliases=["concat", "concatenate"]
)
def cat(tensors: Tensors, dim: int = 0) -> Tensor:
    """Join tensors along a dim that they have."""


@primitive(
    _copies.stack, tensors=lambda grad, dim: grad.unbind(dim), tangent=LINEAR, forms=FUNCTION
)
def stack(tensors: Tensors, dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dim."""
