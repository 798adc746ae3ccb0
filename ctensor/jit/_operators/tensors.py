"""A tensor's properties, and the general ops whose `aten::` inputs are not their parameters."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from ctensor import linalg, ops
from ctensor._core import Tensor
from ctensor.devices import as_device
from ctensor.grad_mode import is_grad_enabled
from ctensor.jit._operators.arguments import tensor_method
from ctensor.jit._operators.enumerations import COMPUTE_MODES, DTYPES, LAYOUTS
from ctensor.jit._operators.forms import adapt, adapter, builtin
from ctensor.layouts import MemoryFormat, contiguous_format
from ctensor.ops._types import Ints, Tensors

_PROPERTIES = {
    "prim::data": ("data", "Tensor"),
    "prim::device": ("device", "Device"),
    "prim::grad": ("grad", "Any"),
    "prim::is_cpu": ("is_cpu", "bool"),
    "prim::is_cuda": ("is_cuda", "bool"),
    "prim::is_nested": ("is_nested", "bool"),
    "prim::is_sparse": ("is_sparse", "bool"),
    "prim::requires_grad": ("requires_grad", "bool"),
    "prim::shape": ("shape", "Ints"),
    "mH": ("mH", "Tensor"),
    "mT": ("mT", "Tensor"),
    "matrix_H": ("H", "Tensor"),
    "numpy_T": ("T", "Tensor"),
}

for _kind, (_name, _annotation) in _PROPERTIES.items():
    builtin(_kind, operator.attrgetter(_name), f"Tensor -> {_annotation}")
for _name in ("dim", "element_size", "numel", "storage_offset"):
    builtin(_name, tensor_method(_name), "Tensor -> int")
for _name in ("is_complex", "is_floating_point", "is_nonzero"):
    builtin(_name, tensor_method(_name), "Tensor -> bool")
for _name in ("size", "stride"):
    builtin(_name, tensor_method(_name), "Tensor -> Ints", "Tensor, int -> int")
builtin("item ScalarImplicit", Tensor.item, "Tensor -> Number")
builtin("prim::abs", ops.abs, "Tensor -> Tensor")
builtin("prim::type", operator.attrgetter("type"), "Device -> str")
builtin("device", as_device, "str -> Device")
builtin("is_grad_enabled", is_grad_enabled, "-> bool")
builtin("broadcast_shapes", ops.broadcast_shapes, "Ints, Ints -> Ints")


@adapter("prim::dtype")
def dtype_number(input: Tensor) -> int:
    return DTYPES.numbers[input.dtype]


@adapter("prim::layout")
def layout_number(input: Tensor) -> int:
    return LAYOUTS.numbers[input.layout]


@adapter("is_contiguous")
def is_contiguous(input: Tensor, memory_format: MemoryFormat = contiguous_format) -> bool:
    return input.is_contiguous(memory_format)


# The same functions, under another name or with their inputs in another order.
adapt("alias lift_fresh resolve_conj resolve_neg", Tensor._alias)
adapt("index", Tensor._index)
adapt("_unsafe_view", Tensor.view)
adapt("expand", Tensor.expand, "input size implicit")
adapt("nonzero_numpy", ops.nonzero, as_tuple=True)
adapt("gradient", ops.gradient, "input dim edge_order")
adapt("norm", ops.norm, "input p dtype")
adapt("random_", Tensor.random_, "input generator")
adapt("as_strided_", Tensor.as_strided_)
adapt("fill_diagonal_", Tensor.fill_diagonal_)
adapt("requires_grad_", Tensor.requires_grad_)
adapt("detach_", Tensor.detach_)
for _name in ("sum", "mean", "prod"):
    adapt(_name, getattr(ops, _name), "input dtype")
for _name in ("std", "var", "std_mean", "var_mean"):
    adapt(_name, getattr(ops, _name), "input dim unbiased keepdim", "input dim correction keepdim")
for _name in ("sort", "argsort"):
    adapt(_name, getattr(ops, _name), "input stable dim descending")
for _name in ("trapezoid", "trapz", "cumulative_trapezoid"):
    adapt(_name, getattr(ops, _name), "y x dim", "y dx dim")
builtin("linalg_pinv", linalg.pinv, "Tensor, Operand, bool -> Tensor")
builtin("linalg_matrix_rank", linalg.matrix_rank, "Tensor, Operand, bool -> Tensor")
builtin("squeeze", ops.squeeze, "Tensor, int -> Tensor")
builtin("t_", Tensor.t_, "Tensor -> Tensor")
builtin("squeeze_", Tensor.squeeze_, "Tensor -> Tensor", "Tensor, Ints -> Tensor")
builtin("unsqueeze_", Tensor.unsqueeze_, "Tensor, int -> Tensor")
builtin("transpose_", Tensor.transpose_, "Tensor, int, int -> Tensor")
builtin("slice", Tensor._slice, "Tensor, int, int, int, int -> Tensor")


@adapter("slice")
def slice_with_open_ends(
    input: Tensor, dim: int, start: int | None, end: int | None, step: int
) -> Tensor:
    return input._slice(dim, start or 0, input.size(dim) if end is None else end, step)


@adapter("unsafe_chunk")
def writable_chunks(input: Tensor, chunks: int, dim: int = 0) -> Tensors:
    """PyTorch's recurrent cells write to each chunk after another is saved, which views forbid."""
    return [chunk.clone() for chunk in input.chunk(chunks, dim)]


@adapter("cdist")
def cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: int | None) -> Tensor:
    return ops.cdist(x1, x2, p, COMPUTE_MODES(compute_mode or 0))


def _taking_a_list(function: Callable[..., Any]) -> Callable[..., Any]:
    def of_list(tensors: Tensors) -> Any:
        return function(*tensors)

    of_list.__name__ = function.__name__
    return of_list


for _name in ("block_diag", "broadcast_tensors", "cartesian_prod"):
    adapt(_name, _taking_a_list(getattr(ops, _name)))
for _name in ("atleast_1d", "atleast_2d", "atleast_3d"):
    _function = getattr(ops, _name)
    builtin(_name, _function, "Tensor -> Tensor", "Tensors -> Tensors")


@adapter("meshgrid")
def meshgrid(tensors: Tensors, indexing: str = "ij") -> Tensors:
    return ops.meshgrid(*tensors, indexing=indexing)


@adapter("einsum", "equation tensors path", "equation tensors")
def einsum(equation: str, tensors: Tensors) -> Tensor:
    return ops.einsum(equation, *tensors)


@adapter("tensordot")
def tensordot(input: Tensor, other: Tensor, dims_self: Ints, dims_other: Ints) -> Tensor:
    return ops.tensordot(input, other, (dims_self, dims_other))


@adapter("unique_dim", "input dim sorted return_inverse return_counts")
@adapter("_unique2", "input sorted return_inverse return_counts", dim=None)
def unique(
    input: Tensor, sorted: bool, return_inverse: bool, return_counts: bool, dim: int | None
) -> Sequence[Tensor]:
    """A node has all three outputs, whatever its flags ask for."""
    return tuple(ops.unique(input, sorted, True, True, dim))


@adapter("unique_consecutive")
def unique_consecutive(
    input: Tensor, return_inverse: bool, return_counts: bool, dim: int | None
) -> Sequence[Tensor]:
    return tuple(ops.unique_consecutive(input, True, True, dim))
