"""Turning a list of samples into one batch of the same structure."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ctensor._core import Tensor
from ctensor.dtypes import float64
from ctensor.ops import as_tensor, stack

__all__ = ["collate", "default_collate", "default_collate_fn_map", "default_convert"]

Handlers = dict[Any, Callable[..., Any]]

_NOT_NUMBERS = "SUO"  # NumPy's kinds for bytes, text and objects.


def collate_tensors(batch: Sequence[Any], *, collate_fn_map: Handlers | None = None) -> Any:
    return stack(list(batch))


def _collate_arrays(batch: Sequence[Any], *, collate_fn_map: Handlers | None = None) -> Any:
    if batch[0].dtype.kind in _NOT_NUMBERS:
        raise _cannot_collate(f"an array of dtype {batch[0].dtype}")
    return collate([as_tensor(array) for array in batch], collate_fn_map=collate_fn_map)


default_collate_fn_map: Handlers = {
    Tensor: collate_tensors,
    np.ndarray: _collate_arrays,
    (np.bool_, np.number): lambda batch, **_: as_tensor(batch),
    float: lambda batch, **_: as_tensor(batch, dtype=float64),
    int: lambda batch, **_: as_tensor(batch),
    str: lambda batch, **_: batch,
    bytes: lambda batch, **_: batch,
}
"""How `default_collate` joins each type of value. Add to it to teach it another type."""


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack tensors, arrays and numbers along a new first dim, inside any dicts, tuples and lists.

    Python floats become float64, a plain tuple becomes a list, and strings stay as they are.
    """
    return collate(batch, collate_fn_map=default_collate_fn_map)


def collate(batch: Sequence[Any], *, collate_fn_map: Handlers | None = None) -> Any:
    """`default_collate`, with `collate_fn_map[type](values, collate_fn_map=...)` at the leaves."""
    first, handlers = batch[0], collate_fn_map or {}
    if type(first) in handlers:
        return handlers[type(first)](batch, collate_fn_map=handlers)
    for kind, handler in handlers.items():
        if isinstance(first, kind):
            return handler(batch, collate_fn_map=handlers)
    if isinstance(first, Mapping):
        fields = {key: [sample[key] for sample in batch] for key in first}
        return _like_mapping(
            first, {key: collate(fields[key], collate_fn_map=handlers) for key in first}
        )
    if isinstance(first, Sequence) and not isinstance(first, str):
        if len(lengths := set(map(len, batch))) > 1:
            raise RuntimeError(
                "each element in list of batch should be of equal size, "
                f"but got sizes {sorted(lengths)}: pad them in a collate_fn"
            )
        columns = zip(*batch, strict=True)
        return _like_sequence(first, [collate(each, collate_fn_map=handlers) for each in columns])
    raise _cannot_collate(str(type(first)))


def default_convert(data: Any) -> Any:
    """Turn the NumPy numbers and arrays in one sample into tensors. Used with `batch_size=None`."""
    if isinstance(data, np.ndarray | np.generic):
        return data if data.dtype.kind in _NOT_NUMBERS else as_tensor(data)
    if isinstance(data, Mapping):
        return _like_mapping(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _like_sequence(data, [default_convert(item) for item in data])
    return data


def _like_mapping(model: Any, items: dict[Any, Any]) -> Any:
    """`items` in a container of the type of `model`, if that type can be made so."""
    with suppress(TypeError):
        if not isinstance(model, MutableMapping):
            return type(model)(items)
        container = copy.copy(model)
        for key, item in items.items():
            container[key] = item
        return container
    return items


def _like_sequence(model: Any, items: list[Any]) -> Any:
    if isinstance(model, tuple):
        kind: Any = type(model)
        return kind(*items) if hasattr(model, "_fields") else items
    with suppress(TypeError):
        if not isinstance(model, MutableSequence):
            return type(model)(items)
        container = copy.copy(model)
        for place, item in enumerate(items):
            container[place] = item
        return container
    return items


def _cannot_collate(found: str) -> TypeError:
    return TypeError(
        "default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; "
        f"found {found}"
    )
