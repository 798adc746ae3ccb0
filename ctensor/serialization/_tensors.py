"""Tensors as a checkpoint describes them: a function to call, and its arguments.

The `rebuild` functions have the parameters of those that PyTorch's files name. Their arguments come
from a file, so nothing about them is taken on trust.
"""

from __future__ import annotations

from collections import OrderedDict
from typing import Any

from ctensor import layouts
from ctensor._core import Tensor
from ctensor.dtypes import DType
from ctensor.nn.parameter import Parameter
from ctensor.ops.sparse.construction import sparse_coo_tensor
from ctensor.options import TensorOptions
from ctensor.serialization._diagnosis import CheckpointError, damaged
from ctensor.serialization._storages import TypedStorage, normalize_bools


def describe(tensor: Tensor) -> tuple[Any, ...]:
    """What `__reduce__` would give, in PyTorch's terms."""
    state = vars(tensor)
    if isinstance(tensor, Parameter):
        # As in PyTorch, a subclass is dropped: naming it would keep weights_only from loading it.
        arguments: tuple[Any, ...] = tensor.detach(), tensor.requires_grad, OrderedDict()
        if state:
            return rebuild_parameter_with_state, (*arguments, state)
        return rebuild_parameter, arguments
    rebuild, parts = _describe_sparse(tensor) if tensor.is_sparse else _describe_strided(tensor)
    if tensor.is_sparse and tensor.requires_grad:  # Its own description has no place for this.
        state = {**state, "requires_grad": True}
    if state or type(tensor) is not Tensor:
        return rebuild_from_type, (rebuild, type(tensor), parts, state or None)
    return rebuild, parts


def _describe_strided(tensor: Tensor) -> tuple[Any, tuple[Any, ...]]:
    storage = TypedStorage.of(tensor.untyped_storage(), tensor.dtype)
    geometry = tensor.storage_offset(), tuple(tensor.shape), tensor.stride()
    return rebuild_tensor, (storage, *geometry, tensor.requires_grad, OrderedDict())


def _describe_sparse(tensor: Tensor) -> tuple[Any, tuple[Any, ...]]:
    parts = tensor._indices(), tensor._values().detach(), tensor.shape, tensor.is_coalesced()
    return rebuild_sparse, (tensor.layout, parts)


def _check_counts(*sequences: object) -> None:
    for counts in sequences:
        if not isinstance(counts, (tuple, list)) or not all(
            type(count) is int and 0 <= count < 2**63 for count in counts
        ):
            raise damaged("a tensor's sizes, strides or offset are not all counts")


def _finished(cls: type[Tensor], data: object, requires_grad: object, state: object) -> Tensor:
    if not isinstance(data, Tensor) or not isinstance(requires_grad, bool):
        raise damaged("a tensor's description is malformed")
    tensor = Tensor._make_subclass(cls, data, requires_grad)
    if hasattr(cls, "__setstate__") and state is not None:
        tensor.__setstate__(state)  # type: ignore[attr-defined]
    elif isinstance(state, dict):
        vars(tensor).update(state)
        if vars(tensor).pop("requires_grad", None) is True:
            tensor.requires_grad = True
    elif state is not None:
        raise damaged("a tensor's attributes are not a dict")
    return tensor


def rebuild_tensor(
    storage: object,
    offset: Any,
    sizes: Any,
    strides: Any,
    requires_grad: object = False,
    hooks: object = None,
    flags: object = None,
) -> Tensor:
    if not isinstance(storage, TypedStorage):
        raise damaged("a tensor has no storage")
    if flags is not None and (not isinstance(flags, dict) or flags):
        raise CheckpointError("it holds a lazily negated view: save it after resolve_neg()")
    _check_counts([offset], sizes, strides)
    try:
        data = storage.elements.as_strided(tuple(sizes), tuple(strides), offset)
    except (RuntimeError, ValueError) as error:
        raise damaged(str(error)) from None
    return _finished(Tensor, data, requires_grad, None)


def rebuild_untyped(
    storage: object,
    offset: Any,
    sizes: Any,
    strides: Any,
    requires_grad: object,
    hooks: object,
    dtype: object,
    flags: object = None,
) -> Tensor:
    if not isinstance(storage, TypedStorage) or not isinstance(dtype, DType):
        raise damaged("a tensor has no storage or no dtype")
    normalize_bools(storage._bytes, dtype)
    typed = TypedStorage.of(storage, dtype)
    return rebuild_tensor(typed, offset, sizes, strides, requires_grad, hooks, flags)


def rebuild_parameter(data: object, requires_grad: object, hooks: object) -> Tensor:
    return _finished(Parameter, data, requires_grad, None)


def rebuild_parameter_with_state(
    data: object, requires_grad: object, hooks: object, state: object
) -> Tensor:
    return _finished(Parameter, data, requires_grad, state)


def rebuild_from_type(rebuild: Any, cls: object, arguments: object, state: object) -> Tensor:
    is_tensor_class = isinstance(cls, type) and issubclass(cls, Tensor)
    if not (is_tensor_class and rebuild in _PLAIN_REBUILDS and isinstance(arguments, tuple)):
        raise damaged("a tensor's description is malformed")
    data = rebuild(*arguments)
    return _finished(cls, data, data.requires_grad, state)  # type: ignore[arg-type]


def rebuild_sparse(layout: object, parts: Any) -> Tensor:
    match layout, parts:
        case layouts.sparse_coo, (Tensor() as indices, Tensor() as values, sizes, *rest):
            # Through the class, since a file can give a tensor attributes that hide its methods.
            indices, values = Tensor.detach(indices), Tensor.detach(values)
        case _:
            raise damaged("a sparse tensor's description is malformed")
    _check_counts(sizes)
    # A stride of 0 lets a few bytes pose as any number of entries, which would then be copied.
    stored = indices.untyped_storage().nbytes() + values.untyped_storage().nbytes()
    if indices.ndim != 2 or max(*indices.shape, indices.numel(), values.numel()) > max(stored, 64):
        raise damaged("a sparse tensor claims more entries than it stores")
    options = TensorOptions(device=values.device, requires_grad=False)
    is_coalesced = bool(rest) and rest[0] is True
    return sparse_coo_tensor(indices, values, sizes, is_coalesced=is_coalesced, options=options)


def layout_named(name: object) -> layouts.Layout:
    if not isinstance(name, str):
        raise damaged("a layout's name is not a string")
    for layout in layouts.Layout:
        if str(layout) == name:
            return layout
    raise CheckpointError(f"it needs the layout {name}, which ctensor does not provide")


_PLAIN_REBUILDS = (rebuild_tensor, rebuild_untyped, rebuild_sparse)
