"""PyTorch's older ways to make and convert tensors, in which a class stands for a dtype."""

from __future__ import annotations

from typing import Any

import numpy

from ctensor import dtypes
from ctensor._construct import allocate, from_data
from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.ops._declare import attach, method

__all__ = [
    "BFloat16Tensor", "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor",
    "HalfTensor", "IntTensor", "LongTensor", "ShortTensor",
]  # fmt: skip


def _from_sizes_or_data(args: tuple[Any, ...], dtype: DType, device: Device | str | None) -> Tensor:
    if len(args) != 1 or isinstance(args[0], (Size, int, float, numpy.generic)):
        return allocate(args or (0,), dtype).to(device)
    if not isinstance(args[0], Tensor):
        return from_data(args[0], dtype).to(device)
    if args[0].dtype is not dtype:
        raise TypeError(
            f"expected a tensor of {dtype}, not of {args[0].dtype}: convert it with to()"
        )
    return args[0]._alias().to(device)


def _new_instance(cls: type[Tensor], *args: Any, device: Device | str | None = None) -> Tensor:
    """`Tensor(2, 3)` allocates and `Tensor([2, 3])` holds data, both of the default dtype."""
    wraps_a_tensor = len(args) == 1 and isinstance(args[0], Tensor)
    dtype = args[0].dtype if wraps_a_tensor else dtypes.get_default_dtype()
    tensor = _from_sizes_or_data(args, dtype, device)
    tensor.__class__ = cls
    return tensor


Tensor.__new__ = staticmethod(_new_instance)  # type: ignore[assignment, method-assign]


@method
def new(self: Tensor, *args: Any, device: Device | str | None = None) -> Tensor:
    """`Tensor(*args)`, with this tensor's dtype and device."""
    return _from_sizes_or_data(args, self.dtype, device or self.device)


class TypedTensor(type):
    """A class such as `FloatTensor`, whose instances are the strided tensors of one dtype and kind of device."""

    dtype: DType
    device: str
    type_name: str

    def __call__(cls, *args: Any, device: Device | str | None = None) -> Tensor:
        return _from_sizes_or_data(args, cls.dtype, device or cls.device)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and _type_name(instance) == cls.type_name


_BY_TYPE_NAME: dict[str, TypedTensor] = {}


def _typed_tensor(dtype: DType, device: str = "cpu") -> TypedTensor:
    name, is_cuda = f"{dtype.scalar_name}Tensor", device == "cuda"
    type_name, module = f"torch.{'cuda.' * is_cuda}{name}", "ctensor.cuda" if is_cuda else __name__
    fields = {"dtype": dtype, "device": device, "type_name": type_name, "__module__": module}
    _BY_TYPE_NAME[type_name] = TypedTensor(name, (), fields)
    return _BY_TYPE_NAME[type_name]


BoolTensor = _typed_tensor(dtypes.bool)
ByteTensor = _typed_tensor(dtypes.uint8)
CharTensor = _typed_tensor(dtypes.int8)
ShortTensor = _typed_tensor(dtypes.int16)
IntTensor = _typed_tensor(dtypes.int32)
LongTensor = _typed_tensor(dtypes.int64)
HalfTensor = _typed_tensor(dtypes.float16)
BFloat16Tensor = _typed_tensor(dtypes.bfloat16)
FloatTensor = _typed_tensor(dtypes.float32)
DoubleTensor = _typed_tensor(dtypes.float64)

CUDA_TENSOR_TYPES = {
    f"{dtype.scalar_name}Tensor": _typed_tensor(dtype, "cuda") for dtype in dtypes.ALL
}


def typed_tensor(kind: TypedTensor | str) -> TypedTensor:
    """A class such as `FloatTensor`, given itself or its name."""
    if isinstance(kind, TypedTensor):
        return kind
    if kind not in _BY_TYPE_NAME:
        raise ValueError(f"invalid type: {kind!r}. A type is written as 'torch.FloatTensor'")
    return _BY_TYPE_NAME[kind]


def _type_name(tensor: Tensor) -> str:
    return f"torch.{'cuda.' * tensor.is_cuda}{'sparse.' * tensor.is_sparse}{tensor.dtype.scalar_name}Tensor"


def _type(self: Tensor, dtype: DType | type | str | None = None, non_blocking: bool = False) -> Any:
    """The type's name, such as "torch.FloatTensor", or this tensor as a dtype, class or name."""
    if dtype is None:
        return _type_name(self)
    if dtype is Tensor:
        dtype = dtypes.get_default_dtype()
    elif isinstance(dtype, str):
        dtype = typed_tensor(dtype)
    if not isinstance(dtype, TypedTensor):
        return self.to(dtypes.checked(dtype))
    return self.to(None if self.device.type == dtype.device else dtype.device, dtype.dtype)


attach("type", _type)
Tensor._grad = Tensor.grad  # type: ignore[attr-defined]
