"""How a tensor behaves as a Python object, and what it says about itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ctensor import _interop, dtypes
from ctensor._core import Tensor
from ctensor._pointwise import result_code
from ctensor._printing import format_tensor
from ctensor.grad_mode import is_grad_enabled
from ctensor.ops._declare import attach, attribute, export, method
from ctensor.options import TensorOptions

attach("item", _interop.item)
attach("tolist", _interop.tolist)
attach("__repr__", format_tensor)
attach("nelement", Tensor.numel)
attach("ndimension", Tensor.dim)
# Makes `numpy.float64(2) * tensor` come to the tensor's own operator.
attach("__array_priority__", 1000)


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


@method
def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each element with a Python function of it. This is slow, and is not recorded."""
    if self.requires_grad:
        raise RuntimeError("Can't call apply_() on a tensor that requires grad: detach() it first")
    values = [callable(element) for element in self.flatten().tolist()]
    return self.copy_(self.new_tensor(values).view(self.shape))


@method
def as_subclass(self: Tensor, cls: type[Tensor]) -> Tensor:
    """The same memory and history, as an instance of `cls`."""
    if not issubclass(cls, Tensor):
        raise TypeError(f"{cls.__name__} is not a subclass of Tensor")
    instance = self._alias()
    instance.__class__ = cls
    return instance


@method
def __delitem__(self: Tensor, index: object) -> None:
    raise TypeError("a tensor does not support deleting items")


@method
def __bool__(self: Tensor) -> bool:
    if self.numel() != 1:
        amount = "more than one value" if self.numel() else "no values"
        raise RuntimeError(f"Boolean value of Tensor with {amount} is ambiguous")
    return bool(self.item())


@export
@method
def is_nonzero(input: Tensor) -> bool:
    """Whether the tensor's one element is not zero."""
    return bool(input)


def _only_element(tensor: Tensor) -> Any:
    if tensor.numel() != 1:
        raise ValueError("only one element tensors can be converted to Python scalars")
    return tensor.item()


@method
def __float__(self: Tensor) -> float:
    return float(_only_element(self))


@method
def __int__(self: Tensor) -> int:
    return int(_only_element(self))


@method
def __index__(self: Tensor) -> int:
    if self.is_floating_point() or self.numel() != 1:
        raise TypeError("only integer tensors of a single element can be converted to an index")
    return int(self.item())


@method
def __format__(self: Tensor, spec: str) -> str:
    is_number = self.ndim == 0 and not self.is_sparse
    return format(self.item(), spec) if is_number else object.__format__(self, spec)


@method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if self.ndim == 0:
        raise TypeError("iteration over a 0-d tensor")
    return iter(self.unbind())


@method
def __reversed__(self: Tensor) -> Tensor:
    return self.flip((0,))


@method
def __contains__(self: Tensor, element: Any) -> bool:
    return bool(self.eq(element).any())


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
