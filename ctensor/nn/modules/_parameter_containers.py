"""Modules that hold parameters by position or by key. A plain tensor becomes a parameter."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping
from typing import Any, Self, SupportsIndex

from ctensor._core import Tensor
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter

__all__ = ["ParameterDict", "ParameterList"]


class ParameterList(Module):
    """A list whose parameters are registered, as those in a plain list are not."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        if values is not None:
            self.extend(values)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, str(index)) for index in range(self._size))

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(list(self)[index])
        return getattr(self, self._name(index))

    def __setitem__(self, index: SupportsIndex, value: Any) -> None:
        setattr(self, self._name(index), _as_member(value))

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def append(self, value: Any) -> Self:
        """Add a value at the end."""
        setattr(self, str(self._size), _as_member(value))
        self._size += 1
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        """Add several values at the end."""
        if isinstance(values, Tensor):
            raise TypeError("ParameterList.extend should be called with an iterable, not a Tensor")
        for value in list(values):
            self.append(value)
        return self

    def extra_repr(self) -> str:
        return _summary(enumerate(self), lambda tensor: str(tensor.dtype))

    def _name(self, index: SupportsIndex) -> str:
        if not -self._size <= operator.index(index) < self._size:
            raise IndexError(f"index {index} is out of range")
        return str(operator.index(index) % self._size)


class ParameterDict(Module):
    """A dict whose parameters are registered. They can be read as attributes too."""

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        if parameters is not None:
            self.update(parameters)

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys and key not in self._parameters:
            raise _MissingKey(key)
        return getattr(self, key)

    def __setitem__(self, key: str, value: Any) -> None:
        if not isinstance(key, str):
            raise TypeError(f"a ParameterDict's keys are strings, not {type(key).__name__}")
        if key not in self._keys and self._holder(key) is None and hasattr(self, key):
            raise KeyError(f"attribute '{key}' already exists")
        setattr(self, key, _as_member(value))
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __or__(self, other: ParameterDict) -> ParameterDict:
        return self.copy().__ior__(other)

    def __ior__(self, other: ParameterDict) -> Self:
        self.update(other)
        return self

    def keys(self) -> KeysView[str]:
        return self._keys.keys()

    def values(self) -> Iterator[Any]:
        return (self[key] for key in self)

    def items(self) -> Iterator[tuple[str, Any]]:
        return ((key, self[key]) for key in self)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self._keys else default

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key: str) -> Any:
        value = self[key]
        del self[key]
        return value

    def popitem(self) -> tuple[str, Any]:
        key, _ = self._keys.copy().popitem()
        return key, self.pop(key)

    def clear(self) -> None:
        for key in list(self):
            del self[key]

    def copy(self) -> ParameterDict:
        return ParameterDict(self)

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> ParameterDict:
        return ParameterDict((key, default) for key in keys)

    def update(self, parameters: Any) -> None:
        """Add a mapping, or some pairs. As in PyTorch, a plain dict's keys are sorted first."""
        is_sorted = isinstance(parameters, Mapping) and not isinstance(parameters, OrderedDict)
        entries = dict(parameters)
        for key in sorted(entries) if is_sorted else entries:
            self[key] = entries[key]

    def extra_repr(self) -> str:
        return _summary(self.items(), Tensor.type)

    def _restore(self) -> None:
        super()._restore()
        self._keys = dict(self._keys)  # A shallow copy has parameters of its own.


class _MissingKey(KeyError, AttributeError):
    """What a dict raises, and also what PyTorch's `ParameterDict` does."""


def _as_member(value: Any) -> Any:
    is_plain = isinstance(value, Tensor) and not isinstance(value, Parameter)
    return Parameter(value) if is_plain else value


def _summary(entries: Iterable[tuple[object, Any]], kind: Callable[[Tensor], object]) -> str:
    def describe(value: Any) -> str:
        if not isinstance(value, Tensor):
            return f"Object of type: {type(value).__name__}"
        size = "x".join(map(str, value.shape))
        place = f" ({value.device})" if value.is_cuda else ""
        noun = "Parameter" if isinstance(value, Parameter) else "Tensor"
        return f"{noun} containing: [{kind(value)} of size {size}{place}]"

    return "\n".join(f"  ({key}): {describe(value)}" for key, value in entries)
