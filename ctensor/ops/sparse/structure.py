"""Sparse forms of copying, rearranging and summing. Each takes the op, and then its arguments."""

from __future__ import annotations

from typing import Any

from ctensor._core import Tensor
from ctensor._dispatch import Op
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.grad_mode import no_grad
from ctensor.layouts import MemoryFormat, preserve_format
from ctensor.ops._sparse import entries_of, from_entries, record
from ctensor.ops._types import Ints, Shape
from ctensor.ops.factories import zeros_like
from ctensor.ops.shapes import broadcast_shapes
from ctensor.ops.sparse.elementwise import refuse
from ctensor.ops.sparse.pattern import Pattern
from ctensor.ops.sparse.primitives import assemble, coalesced, take_apart, wants_whole_gradient


def _copy(
    input: Tensor, dtype: DType, memory_format: MemoryFormat, device: Device | None = None
) -> Tensor:
    if memory_format is not preserve_format:
        refuse(f"memory_format={memory_format}")
    # Entries at one coordinate add up in the old dtype: two halves make an integer 1, not 0.
    is_linear = dtype is input.dtype or (dtype.is_floating_point and input.is_floating_point())
    entries = entries_of(input if is_linear else coalesced(input.detach()))
    return from_entries(entries.pattern, entries.values.to(device, dtype, copy=True))


def clone(op: Op, input: Tensor, memory_format: MemoryFormat) -> Tensor:
    return record(op.derivative, (input, memory_format), _copy(input, input.dtype, memory_format))


def to_copy(op: Op, *args: Any) -> Tensor:
    return record(op.derivative, args, _copy(*args))


def copy(op: Op, input: Tensor, src: Tensor, non_blocking: bool) -> Tensor:
    if not (input.is_sparse and src.is_sparse):
        refuse(op.in_place_name, "between a dense tensor and a sparse one")
    return src.to(input, copy=True)


def zero(op: Op, input: Tensor) -> Tensor:
    return zeros_like(input)


def rearrange(op: Op, input: Tensor, *rest: Any) -> Tensor:
    """For the ops that reorder dims. The result is a copy, not a view."""
    # The dense op checks the arguments, and shows where each dim goes by what it does to the strides.
    probe = input.new_tensor(0).as_strided((1,) * input.ndim, tuple(range(input.ndim)))
    dims = op.call((probe, *rest)).stride()
    entries = entries_of(input)
    pattern, sparse_dim = entries.pattern, entries.pattern.sparse_dim
    while max(dims[:sparse_dim], default=-1) >= sparse_dim:
        sparse_dim += 1
    pattern = pattern.refined(sparse_dim)
    values = entries.values.reshape(pattern.values_shape)
    values = values.permute(0, *(dim - sparse_dim + 1 for dim in dims[sparse_dim:])).clone()
    return record(op.derivative, (input, *rest), from_entries(pattern.permuted(dims), values))


def sum_entries(input: Tensor, dim: Ints | None, keepdim: bool, dtype: DType | None) -> Tensor:
    """The result is sparse if any sparse dim is left. The gradient is sparse in any case."""
    pattern, values = take_apart(input)
    # The dense op checks the arguments, and shows which dims it sums by leaving them of size 1.
    probe = values.new_empty((0,) * input.ndim).sum(dim, True, dtype=dtype)
    summed = [place for place, size in enumerate(probe.shape) if size]
    first_dense = pattern.sparse_dim
    within_values = [place - first_dense + 1 for place in summed if place >= first_dense]
    values = values.to(probe.dtype)
    values = values.sum(within_values, keepdim, dtype=probe.dtype) if within_values else values
    staying = [place for place in range(input.ndim) if keepdim or place not in summed]
    shape = tuple(1 if place in summed else input.shape[place] for place in staying)
    if all(place in summed for place in range(first_dense)):
        return values.sum(0, dtype=probe.dtype).view(shape)
    indices = pattern.indices.copy()
    indices[[place for place in summed if place < first_dense]] = 0
    indices = indices[[place for place in staying if place < first_dense]]
    return coalesced(assemble(Pattern(indices, shape, False), values))


def sum(op: Op, input: Tensor, dim: Ints | None, keepdim: bool, dtype: DType | None) -> Tensor:
    """As in PyTorch, a dense sum gives a sparse leaf a dense gradient."""
    args = input, dim, keepdim, dtype
    if wants_whole_gradient(input):
        with no_grad():
            result = sum_entries(*args)
        if not result.is_sparse:
            return record(op.derivative, args, result)
    return sum_entries(*args)


def sum_to(op: Op, input: Tensor, size: Shape) -> Tensor:
    if broadcast_shapes(size, input.shape) != input.shape:
        raise RuntimeError(f"size {list(size)} is not expandable to size {list(input.shape)}")
    extra = input.ndim - len(size)
    inner = [extra + dim for dim, length in enumerate(size) if length != input.shape[extra + dim]]
    result = sum_entries(input, inner, True, None) if inner else input.clone()
    return result.sum(tuple(range(extra))) if extra else result
