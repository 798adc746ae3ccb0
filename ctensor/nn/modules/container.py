"""Modules that hold other modules."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from itertools import groupby
from typing import Any, Self, SupportsIndex

from ctensor.nn.modules._members import check_module
from ctensor.nn.modules._parameter_containers import ParameterDict, ParameterList
from ctensor.nn.modules._registry import Registry
from ctensor.nn.modules.module import Module

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]


class _ModuleSequence(Module):
    """What `Sequential` and `ModuleList` share: modules reached by position."""

    _modules: Registry[Any]

    def __len__(self) -> int:
        return len(self._modules.in_order)

    def __iter__(self) -> Iterator[Module]:
        return iter(self._modules.in_order)

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if type(index) is slice:
            return self._from_items(list(self._modules.items())[index])
        try:
            return self._modules.in_order[index]
        except IndexError:
            raise IndexError(f"index {index} is out of range") from None

    def __setitem__(self, index: SupportsIndex, module: Module) -> None:
        self.add_module(list(self._modules)[operator.index(index)], module)

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        modules = list(self)
        del modules[index]
        self._renumber(modules)

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def append(self, module: Module) -> Self:
        """Add a module at the end."""
        number = len(self)
        while str(number) in self._modules:  # A slice of a Sequential keeps its old numbers.
            number += 1
        self.add_module(str(number), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add several modules at the end."""
        for module in list(modules):
            self.append(module)
        return self

    def insert(self, index: SupportsIndex, module: Module) -> Self:
        """Put a module before position `index`, and number the modules afresh."""
        check_module(module)
        modules = list(self)
        modules.insert(index, module)
        self._renumber(modules)
        return self

    def pop(self, key: SupportsIndex | slice) -> Any:
        """Remove and return what is at `key`, and number the rest afresh."""
        removed = self[key]
        del self[key]
        return removed

    def _renumber(self, modules: list[Module]) -> None:
        self._modules.clear()
        self.extend(modules)

    def _from_items(self, items: list[tuple[str, Module]]) -> Self:
        raise NotImplementedError


class Sequential(_ModuleSequence):
    """Feeds each module's output to the next. Takes the modules, or one `OrderedDict` of them."""

    def __init__(self, *modules: Any) -> None:
        super().__init__()
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            self.extend(modules)

    def forward(self, input: Any) -> Any:
        for module in self._modules.in_order:
            input = module(input)
        return input

    def __add__(self, other: Sequential) -> Sequential:
        return Sequential(*self, *other) if isinstance(other, Sequential) else NotImplemented

    def __mul__(self, times: int) -> Sequential:
        """The same modules, and not copies of them, `times` over."""
        if operator.index(times) <= 0:
            raise ValueError(f"Non-positive multiplication factor {times} for {type(self)}")
        return Sequential(*list(self) * times)

    __rmul__ = __mul__

    def __imul__(self, times: int) -> Self:
        return self.extend(list(self * times)[len(self) :])

    def _from_items(self, items: list[tuple[str, Module]]) -> Self:
        return type(self)(OrderedDict(items))


class ModuleList(_ModuleSequence):
    """A list whose modules are registered, as those in a plain list are not."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.extend(modules)

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *other])

    def _from_items(self, items: list[tuple[str, Module]]) -> Self:
        return type(self)([module for _, module in items])

    def _child_reprs(self) -> list[str]:
        lines = []
        start = 0
        for text, run in groupby(map(repr, self)):
            count = len(list(run))
            last = start + count - 1
            lines.append(
                f"({start}-{last}): {count} x {text}" if count > 1 else f"({start}): {text}"
            )
            start += count
        return lines


class ModuleDict(Module):
    """A dict whose modules are registered. They can be read as attributes too."""

    _modules: Registry[Any]

    def __init__(
        self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None
    ) -> None:
        super().__init__()
        if modules is not None:
            self.update(modules)

    def __getitem__(self, key: str) -> Any:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: object) -> bool:
        return key in self._modules

    def keys(self) -> KeysView[str]:
        return self._modules.keys()

    def values(self) -> ValuesView[Module]:
        return self._modules.values()

    def items(self) -> ItemsView[str, Module]:
        return self._modules.items()

    def pop(self, key: str) -> Any:
        return self._modules.pop(key)

    def clear(self) -> None:
        self._modules.clear()

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        for key, module in dict(modules).items():
            self[key] = module
