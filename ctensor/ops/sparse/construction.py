"""The functions and methods that only sparse tensors have: making them, and taking them apart."""

from __future__ import annotations

from typing import Any, Unpack

import numpy

from ctensor import dtypes
from ctensor._construct import as_shape
from ctensor._core import Tensor
from ctensor.grad_mode import is_grad_enabled
from ctensor.layouts import Layout, sparse_coo, strided
from ctensor.ops._declare import INTERNAL, LINEAR, export, method, primitive
from ctensor.ops._sparse import entries_of, from_entries
from ctensor.ops._types import Shape
from ctensor.ops.construction import as_tensor
from ctensor.ops.factories import Options, empty, resolve
from ctensor.ops.indexing import embedding
from ctensor.ops.products import mm
from ctensor.ops.sparse.pattern import Pattern, Positions
from ctensor.ops.sparse.primitives import (
    add_into,
    assemble,
    beside,
    coalesced,
    pattern_of,
    read_values,
    take_apart,
    values_at,
)
from ctensor.options import TensorOptions, guarded


def _own_copy(indices: Any) -> Positions:
    given = as_tensor(indices)
    if given.ndim != 2:
        raise RuntimeError(f"indices must be sparse_dim x nnz, but got shape {list(given.shape)}")
    if given.numel() and (given.is_floating_point() or given.dtype is dtypes.bool):
        raise RuntimeError(f"indices must be integers, not {given.dtype}")
    return numpy.array(given.long().cpu().numpy(), order="C")


def _checked_pattern(indices: Positions, values: Tensor, size: Shape | None) -> Pattern:
    sparse_dim, count = indices.shape
    if len(values) != count:
        raise RuntimeError(
            f"indices and values must have same nnz, but got {count} and {len(values)}"
        )
    lowest, highest = indices.min(1, initial=0).tolist(), indices.max(1, initial=-1).tolist()
    dense_sizes = tuple(values.shape[1:])
    shape = (*(last + 1 for last in highest), *dense_sizes) if size is None else as_shape((size,))
    if len(shape) != sparse_dim + len(dense_sizes) or shape[sparse_dim:] != dense_sizes:
        raise RuntimeError(
            f"size {list(shape)} must be {sparse_dim} sparse dims, one for each row of indices, "
            f"followed by the shape of one value, {list(dense_sizes)}"
        )
    for dim in range(sparse_dim if count else 0):
        if lowest[dim] < 0:
            raise RuntimeError(f"found negative index {lowest[dim]} for dim {dim}")
        if highest[dim] >= shape[dim]:
            raise RuntimeError(
                f"size is inconsistent with indices: for dim {dim}, size is {shape[dim]} "
                f"but found index {highest[dim]}"
            )
    return Pattern(indices, shape, False)


@export
def sparse_coo_tensor(
    indices: Any = None,
    values: Any = None,
    size: Shape | None = None,
    *,
    check_invariants: bool | None = None,
    is_coalesced: bool | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """A sparse tensor that holds `values[i]` at the coordinates `indices[:, i]`, and zeros elsewhere.

    Values at one coordinate add up, and a value may itself have dims. `size` defaults to the least
    that fits, and by itself makes a tensor with no entries. The values are taken as by `as_tensor`.
    The indices are copied and checked, whatever `check_invariants` says, and so is `is_coalesced`.
    """
    own = resolve(TensorOptions(), **options)
    if own.has_layout and own.layout is not sparse_coo:
        raise RuntimeError(f"sparse_coo_tensor() cannot make a tensor of layout {own.layout}")
    if indices is None and values is None and size is not None:
        return empty(size, options=own, layout=sparse_coo)
    if indices is None or values is None:
        raise TypeError("sparse_coo_tensor() needs both indices and values, or else only a size")
    placed, positions = guarded.options.merge(own), _own_copy(indices)
    device = placed.device if placed.has_device else None
    values = as_tensor(values, own.dtype if own.has_dtype else None, device)
    if values.is_sparse:
        raise RuntimeError("the values of a sparse tensor must be a strided tensor")
    if values.ndim == 0:
        values = values.expand(positions.shape[1]).contiguous()
    pattern = _checked_pattern(positions, values, size)
    if is_coalesced:
        if (numpy.diff(pattern.keys()) <= 0).any():
            raise RuntimeError("is_coalesced=True needs distinct indices, in row-major order")
        pattern = Pattern(positions, pattern.shape, True)
    result = assemble(pattern, values)
    return result.requires_grad_() if placed.requires_grad else result


@primitive(input=lambda grad: grad.to_dense(), forms=INTERNAL, node="ToSparseBackward0")
def nonzero_entries(input: Tensor, sparse_dim: int) -> Tensor:
    """An entry for each position along the first `sparse_dim` dims that holds anything but zeros."""
    is_held = (input != 0).cpu().numpy().any(tuple(range(sparse_dim, input.ndim)))
    pattern = Pattern(numpy.ascontiguousarray(numpy.argwhere(is_held).T), input.shape, True)
    return from_entries(pattern, values_at(input, pattern))


@method
def to_sparse(
    self: Tensor, sparse_dim: int | None = None, *, layout: Layout | None = None
) -> Tensor:
    """The same numbers as a sparse tensor. The dims after the first `sparse_dim` stay dense."""
    if layout not in (None, sparse_coo):
        raise RuntimeError(f"to_sparse() cannot make a tensor of layout {layout}")
    if self.is_sparse:
        if sparse_dim not in (None, self.sparse_dim()):
            raise RuntimeError(
                f"to_sparse() cannot change sparse_dim from {self.sparse_dim()} to {sparse_dim}"
            )
        return self
    sparse_dim, fewest = self.ndim if sparse_dim is None else sparse_dim, min(self.ndim, 1)
    if not fewest <= sparse_dim <= self.ndim:
        raise RuntimeError(f"sparse_dim must be from {fewest} to {self.ndim}, not {sparse_dim}")
    return nonzero_entries(self, sparse_dim)


@method
def to_dense(
    self: Tensor, dtype: dtypes.DType | None = None, *, masked_grad: bool | None = None
) -> Tensor:
    """The same numbers as a strided tensor.

    The gradient has entries only where this tensor has. With `masked_grad=False` it is dense.
    """
    if not self.is_sparse:
        return self.to(dtype)
    zeros = self.new_zeros(self.shape, layout=strided)
    dense = zeros.add_(self) if masked_grad is False else add_into(zeros, *take_apart(self))
    return dense.to(dtype)


@method
def sparse_mask(self: Tensor, mask: Tensor) -> Tensor:
    """A sparse tensor of this tensor's elements at the coordinates of the sparse tensor `mask`."""
    pattern = pattern_of(mask)
    if self.shape != mask.shape:
        raise RuntimeError(
            f"sparse_mask() needs a mask of shape {list(self.shape)}, not {list(mask.shape)}"
        )
    if not pattern.is_coalesced:
        pattern, _ = pattern.merged
    return assemble(pattern, values_at(self, pattern))


@export
def spmm(input: Tensor, mat2: Tensor) -> Tensor:
    """Another name for `mm`, which is used where `input` is sparse."""
    return mm(input, mat2)


@method
def coalesce(self: Tensor) -> Tensor:
    """This sparse tensor with its entries in row-major order, and those at one coordinate added up."""
    return coalesced(self)


@method
def is_coalesced(self: Tensor) -> bool:
    """Whether this sparse tensor's coordinates are known to be distinct and in row-major order."""
    return pattern_of(self).is_coalesced


def _coalesced_pattern(tensor: Tensor, wanted: str) -> Pattern:
    if not is_coalesced(tensor):
        raise RuntimeError(
            f"Cannot get {wanted} on an uncoalesced tensor, please call .coalesce() first"
        )
    return pattern_of(tensor)


@method
def indices(self: Tensor) -> Tensor:
    """The coordinates of a coalesced sparse tensor's entries, one column each. They are read-only."""
    return beside(self, _coalesced_pattern(self, "indices").indices)


@method
def values(self: Tensor) -> Tensor:
    """A coalesced sparse tensor's values: their very memory, or a copy if it is being recorded."""
    found = read_values(self, _coalesced_pattern(self, "values"))
    # A write to recorded values would change the sparse tensor behind its history's back.
    return found.clone() if self.requires_grad and is_grad_enabled() else found


@method
def _indices(self: Tensor) -> Tensor:
    """`indices`, coalesced or not."""
    return beside(self, pattern_of(self).indices)


@method
def _values(self: Tensor) -> Tensor:
    """`values`, coalesced or not, and out of autograd's sight as `.data` is."""
    return entries_of(self).values.detach()


@method
def _nnz(self: Tensor) -> int:
    """How many entries this sparse tensor stores."""
    return int(pattern_of(self).count)


@method
def sparse_dim(self: Tensor) -> int:
    """How many dims the coordinates of an entry cover. A strided tensor has none."""
    return pattern_of(self).sparse_dim if self.is_sparse else 0


@method
def dense_dim(self: Tensor) -> int:
    """How many dims come after the sparse ones."""
    return self.ndim - sparse_dim(self)


def _rows_gradient(
    grad: Tensor, indices: Tensor, padding_idx: int | None, weight_shape: Shape
) -> Tensor:
    rows, values = indices.flatten(), grad.reshape(indices.numel(), weight_shape[1])
    if padding_idx is not None:
        is_learned = rows != padding_idx
        rows, values = rows[is_learned], values[is_learned]
    return assemble(_checked_pattern(_own_copy(rows[None]), values, weight_shape), values)


@primitive(weight=_rows_gradient, tangent=LINEAR, forms=INTERNAL, node="EmbeddingBackward0")
def sparse_embedding(weight: Tensor, indices: Tensor, padding_idx: int | None) -> Tensor:
    """`embedding`, whose gradient is sparse: it has an entry for each row that was looked up."""
    return embedding(weight, indices, padding_idx)
