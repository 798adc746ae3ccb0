"""Arguments and results: tensors and other values, in tuples, lists, dicts and dataclasses.

An *outline* is a tree with a number in place of each tensor. Two are equal if a capture made for
one serves for the other.
"""

from __future__ import annotations

import collections
import dataclasses
import enum
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.devices import Device
from ctensor.dtypes import DType

_PLAIN = (
    int, float, complex, str, bytes, slice, range, type(None), enum.Enum, np.generic, Size, DType,
    Device, types.MethodType,
)  # fmt: skip

Outline = Any


class Plain(NamedTuple):
    """A value that cannot change. Its text tells 1 from 1.0 and True, and 0.0 from -0.0."""

    text: str
    value: Any


class Identity:
    """Any other object, which is the same only as itself."""

    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and self.value is other.value


def is_plain(value: object) -> bool:
    return isinstance(value, _PLAIN)


def _keys_of(tree: Any) -> Sequence[Any] | None:
    """None for a leaf."""
    kind = type(tree)
    if kind is tuple or kind is list or (isinstance(tree, tuple) and hasattr(tree, "_make")):
        return range(len(tree))
    if kind is dict or kind is collections.OrderedDict:
        return list(tree)
    if dataclasses.is_dataclass(kind) and not callable(tree):
        fields = [field.name for field in dataclasses.fields(tree) if hasattr(tree, field.name)]
        # `__post_init__` may have added attributes that are not fields.
        return fields + [name for name in getattr(tree, "__dict__", ()) if name not in fields]
    return None


def _children(tree: Any, keys: Sequence[Any]) -> Any:
    if isinstance(tree, (tuple, list)):
        return tree
    return tree.values() if isinstance(tree, dict) else [getattr(tree, key) for key in keys]


def outline_of(tree: Any, number: Callable[[Tensor], Outline]) -> Outline:
    if isinstance(tree, Tensor):
        return number(tree)
    keys = _keys_of(tree)
    if keys is not None:
        return [type(tree), keys, *[outline_of(child, number) for child in _children(tree, keys)]]
    if isinstance(tree, (int, float, complex, np.generic)):
        return Plain(repr(tree), tree)
    return Plain(type(tree).__name__, tree) if is_plain(tree) else Identity(tree)


def leaves_of(outline: Outline) -> Iterator[Outline]:
    if type(outline) is list:
        for child in outline[2:]:
            yield from leaves_of(child)
    else:
        yield outline


def holds_tensors(tree: Any) -> bool:
    return 0 in leaves_of(outline_of(tree, lambda tensor: 0))


def filled(outline: Outline, values: list[Any]) -> Any:
    """A new tree, with `values[n]` for each number."""
    if type(outline) is int:
        return values[outline]
    if type(outline) is not list:
        return outline.value
    kind, keys, *outlines = outline
    children = [filled(child, values) for child in outlines]
    if issubclass(kind, (tuple, list)):
        return kind._make(children) if hasattr(kind, "_make") else kind(children)
    if issubclass(kind, dict):
        return kind(zip(keys, children, strict=True))
    instance = object.__new__(kind)
    for key, child in zip(keys, children, strict=True):
        object.__setattr__(instance, key, child)
    return instance


def swapped(tree: Any, replacements: dict[int, Tensor]) -> Any:
    """`tree` with the tensors that have these ids replaced. Only tuples are copied for it."""
    keys = _keys_of(tree)
    if keys is None:
        return replacements.get(id(tree), tree)
    old = list(_children(tree, keys))
    new = [swapped(child, replacements) for child in old]
    changed = [
        (key, child) for key, was, child in zip(keys, old, new, strict=True) if child is not was
    ]
    if changed and isinstance(tree, tuple):
        return getattr(tree, "_make", tuple)(new)
    for key, child in changed:
        if isinstance(tree, (list, dict)):
            tree[key] = child
        else:
            object.__setattr__(tree, key, child)
    return tree
