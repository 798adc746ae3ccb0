"""`copy.deepcopy` and `pickle` for tensors."""

from __future__ import annotations

import copy
from typing import Any

import numpy

from ctensor import dtypes
from ctensor._construct import from_data
from ctensor._core import Tensor
from ctensor.ops import _views
from ctensor.ops._declare import method
from ctensor.ops.sparse.construction import sparse_coo_tensor
from ctensor.options import TensorOptions


def _view_of_copied_storage(tensor: Tensor, memo: dict[Any, Any]) -> Tensor:
    """Views of one storage become views of one new storage."""
    storage = _views.whole_storage(tensor)
    key = "storage", storage.data_ptr(), len(storage), storage.dtype, storage.device
    if key not in memo:
        memo[key] = storage.clone()
    copied: Tensor = memo[key]
    return copied.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


@method
def __deepcopy__(self: Tensor, memo: dict[Any, Any]) -> Tensor:
    if not self.is_leaf:
        raise RuntimeError(
            "Only Tensors created explicitly by the user (graph leaves) support the deepcopy protocol: "
            "detach() this one first"
        )
    data = self.detach().clone() if self.is_sparse else _view_of_copied_storage(self, memo)
    memo[id(self)] = duplicate = Tensor._make_subclass(type(self), data, self.requires_grad)
    duplicate.grad = None if self.grad is None else copy.deepcopy(self.grad, memo)
    vars(duplicate).update(copy.deepcopy(vars(self), memo))
    return duplicate


def rebuild(
    cls: type[Tensor],
    values: numpy.ndarray[Any, Any],
    dtype: dtypes.DType,
    requires_grad: bool,
    device: str = "cpu",
) -> Tensor:
    """Pickles name this function, so its path and its parameters must stay as they are."""
    return Tensor._make_subclass(cls, from_data(values, dtype).to(device), requires_grad)


def rebuild_sparse(
    cls: type[Tensor],
    indices: Tensor,
    values: Tensor,
    size: tuple[int, ...],
    is_coalesced: bool,
    requires_grad: bool,
) -> Tensor:
    """Pickles name this function too."""
    options = TensorOptions(device=values.device, requires_grad=False)
    data = sparse_coo_tensor(indices, values, size, is_coalesced=is_coalesced, options=options)
    return Tensor._make_subclass(cls, data, requires_grad)


@method
def __reduce__(self: Tensor) -> tuple[Any, ...]:
    if self.is_sparse:
        parts = self._indices(), self._values(), tuple(self.shape), self.is_coalesced()
        return rebuild_sparse, (type(self), *parts, self.requires_grad), vars(self) or None
    values = self.detach().float() if self.dtype is dtypes.bfloat16 else self.detach()
    fields = values.cpu().numpy(), self.dtype, self.requires_grad, str(self.device)
    return rebuild, (type(self), *fields), vars(self) or None


@method
def __copy__(self: Tensor) -> Tensor:
    duplicate = Tensor._make_subclass(type(self), self, self.requires_grad)
    vars(duplicate).update(vars(self))
    return duplicate
