"""Reaching the tensors inside lists, tuples and dicts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ctensor._core import Tensor


def map_tensors(convert: Callable[[Tensor], Any], value: Any) -> Any:
    """`value` with each tensor converted. Anything but a plain container is left as it is."""
    if isinstance(value, Tensor):
        return convert(value)
    if type(value) is dict:
        return {key: map_tensors(convert, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_tensors(convert, item) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map_tensors(convert, item) for item in value)
    return value
