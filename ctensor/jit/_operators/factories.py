"""Kinds that make a tensor, or convert one. Their options arrive as inputs, in a fixed order."""

from __future__ import annotations

from typing import Any

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.jit._operators.forms import adapt, adapter
from ctensor.layouts import Layout, MemoryFormat, contiguous_format, preserve_format
from ctensor.ops._types import Number

_OPTIONS = "dtype layout device pin_memory"

# For each factory, what may come before its options.
_FACTORIES = {
    "arange": ["end", "start end", "start end step"],
    "empty_strided": ["size stride"],
    "eye": ["n", "n m"],
    "full": ["size fill_value"],
    "linspace": ["start end steps"],
    "logspace": ["start end steps base"],
    "normal": ["mean std size generator"],
    "ones": ["size"],
    "rand": ["size", "size generator"],
    "randint": ["high size", "high size generator", "low high size", "low high size generator"],
    "randn": ["size", "size generator"],
    "randperm": ["n", "n generator"],
    "scalar_tensor": ["s"],
    "tril_indices": ["row col offset"],
    "triu_indices": ["row col offset"],
    "zeros": ["size"],
}
# These have a memory format after their options.
_FORMATTED_FACTORIES = {
    "empty": ["size"],
    "empty_like": ["input"],
    "full_like": ["input fill_value"],
    "ones_like": ["input"],
    "rand_like": ["input"],
    "randint_like": ["input high", "input low high"],
    "randn_like": ["input"],
    "zeros_like": ["input"],
}

for _name, _orders in _FACTORIES.items():
    adapt(_name, getattr(ops, _name), *(f"{order} {_OPTIONS}" for order in _orders))
for _name, _orders in _FORMATTED_FACTORIES.items():
    adapt(_name, getattr(ops, _name), *(f"{order} {_OPTIONS} memory_format" for order in _orders))
for _name in ("new_empty", "new_ones", "new_zeros"):
    adapt(_name, getattr(Tensor, _name), f"self size {_OPTIONS}")
adapt("new_full", Tensor.new_full, f"self size fill_value {_OPTIONS}")
adapt("normal", ops.normal, "mean std generator")
adapt("bernoulli", ops.bernoulli, "input generator")
adapt("fill", ops.fill)


@adapter("tensor")
def tensor_of(data: Any, dtype: DType | None, device: Device | None, requires_grad: bool) -> Tensor:
    return ops.tensor_as_pytorch(data, dtype=dtype, device=device, requires_grad=requires_grad)


adapt("as_tensor", ops.as_tensor, "data dtype device")


@adapter("prim::NumToTensor")
def number_to_tensor(number: Number) -> Tensor:
    dtype = dtypes.checked(type(number))
    return ops.scalar_tensor(number, dtype=dtype, device="cpu")


@adapter("_to_copy", f"input {_OPTIONS} non_blocking memory_format", copy=True)
@adapter(
    "to",
    "input dtype non_blocking copy memory_format",
    "input device dtype non_blocking copy memory_format",
    f"input {_OPTIONS} non_blocking copy memory_format",
    "input device dtype non_blocking copy",
    "input dtype non_blocking copy",
    "input non_blocking copy",
)
def to(
    input: Tensor,
    *,
    copy: bool,
    dtype: DType | None = None,
    device: Device | None = None,
    layout: Layout | None = None,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    if layout not in (None, input.layout):
        raise RuntimeError(f"to() cannot change the layout from {input.layout} to {layout}")
    memory_format = memory_format or preserve_format
    return input.to(device=device, dtype=dtype, copy=copy, memory_format=memory_format)


@adapter("to", "input other non_blocking copy memory_format")
def to_match(
    input: Tensor, other: Tensor, copy: bool, memory_format: MemoryFormat | None
) -> Tensor:
    return to(input, copy=copy, dtype=other.dtype, device=other.device, memory_format=memory_format)


@adapter("clone")
def clone(input: Tensor, memory_format: MemoryFormat | None) -> Tensor:
    return input.clone(memory_format=memory_format or preserve_format)


@adapter("contiguous")
def contiguous(input: Tensor, memory_format: MemoryFormat = contiguous_format) -> Tensor:
    return input.contiguous(memory_format)


adapt("type_as", Tensor.type_as)
adapt("cpu", Tensor.cpu, "self")
adapt("cuda", Tensor.cuda, "self")
adapt("to_sparse", Tensor.to_sparse, "self sparse_dim")
adapt("to_dense", Tensor.to_dense, "self dtype masked_grad")


@adapter("to_sparse")
def to_sparse(input: Tensor, layout: Layout | None, blocksize: None, dense_dim: None) -> Tensor:
    return input.to_sparse(layout=layout)
