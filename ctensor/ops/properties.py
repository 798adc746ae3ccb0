"""What a tensor says about itself: its size, its device and its dtype."""

from __future__ import annotations

import numpy as np

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor._pointwise import result_code
from ctensor.ops._declare import attach, attribute, export, method
from ctensor.options import TensorOptions

attach("nelement", Tensor.numel)
attach("ndimension", Tensor.dim)


@method
def options(self: Tensor) -> TensorOptions:
    """This tensor's dtype, device and layout."""
    return TensorOptions(dtype=self.dtype, device=self.device, layout=self.layout)


@method
def element_size(self: Tensor) -> int:
    """The size of one element in bytes."""
    return self.dtype.itemsize


attach("itemsize", property(element_size))


@attribute
def nbytes(self: Tensor) -> int:
    """The size of all the elements in bytes."""
    if self.is_sparse:
        raise RuntimeError("nbytes has no sparse form: add up those of the indices and the values")
    return self.numel() * self.dtype.itemsize


@method
def pin_memory(self: Tensor) -> Tensor:
    """The tensor itself. Pinning is only a hint, and copies to a GPU do without it."""
    if self.is_cuda or self.is_sparse:
        raise RuntimeError("only dense CPU tensors can be pinned")
    return self


@method
def is_pinned(self: Tensor) -> bool:
    """False: see `pin_memory`."""
    return False


@attribute
def is_meta(self: Tensor) -> bool:
    """Whether the tensor has a shape but no elements, for which there is no back end."""
    return self.device.type == "meta"


@attribute
def is_mps(self: Tensor) -> bool:
    """Whether the tensor is on an Apple GPU, for which there is no back end."""
    return self.device.type == "mps"


@attribute
def is_cuda(self: Tensor) -> bool:
    """Whether the tensor is on a CUDA device."""
    return self.device.type == "cuda"


@attribute
def is_xpu(self: Tensor) -> bool:
    """Whether the tensor is on an Intel GPU, for which there is no back end."""
    return self.device.type == "xpu"


@attribute
def is_nested(self: Tensor) -> bool:
    """False: ctensor has no tensors of this kind."""
    return False


for _name in "is_mkldnn", "is_quantized", "is_sparse_csr":
    attach(_name, property(is_nested))


@attribute
def is_cpu(self: Tensor) -> bool:
    """Whether the tensor is in the CPU's memory."""
    return self.device.type == "cpu"


@method
def get_device(self: Tensor) -> int:
    """The index of the tensor's GPU, or -1 on the CPU."""
    return -1 if self.device.index is None else self.device.index


@export
def is_tensor(obj: object) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


@export
def is_floating_point(input: Tensor) -> bool:
    """Whether the tensor's dtype is a floating-point one."""
    return Tensor.is_floating_point(input)


@export
@method
def is_signed(input: Tensor) -> bool:
    """Whether the tensor's dtype holds negative numbers."""
    return input.dtype.is_signed


@export
def numel(input: Tensor) -> int:
    """The number of elements."""
    return Tensor.numel(input)


@export
def result_type(tensor: Tensor | float, other: Tensor | float) -> dtypes.DType:
    """The dtype of `tensor + other`."""
    operands = [x.item() if isinstance(x, np.generic) else x for x in (tensor, other)]
    for operand in operands:
        if not isinstance(operand, (Tensor, int, float)):
            raise TypeError(
                f"result_type() takes tensors and numbers, not {type(operand).__name__}"
            )
    return dtypes.ALL[result_code(*operands)]


def common_float_dtype(op: str, a: Tensor, b: Tensor) -> dtypes.DType:
    dtype = result_type(a, b)
    if not dtype.is_floating_point:
        raise RuntimeError(f"{op} needs floats, but got {dtype}")
    return dtype
