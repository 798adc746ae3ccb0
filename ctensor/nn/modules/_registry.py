"""The tables in which a module lists its parameters, its buffers and its submodules."""

from __future__ import annotations

import weakref
from collections.abc import Callable, ItemsView, Iterator, KeysView, MutableMapping, ValuesView
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from ctensor.nn.modules._members import Members

Member = TypeVar("Member")


class Registry(MutableMapping[str, Member]):
    """Members by name. Every change is repeated in the owner's attributes.

    That makes `self.weight` an ordinary attribute look-up. Finding members through `__getattr__`
    would cost more than a small op does, and would slow every other attribute of a module too.
    So would touching the module's `__dict__`: until then, CPython keeps a quicker layout.
    """

    __slots__ = ("_members", "in_order", "owner")

    def __init__(self, owner: Members) -> None:
        # A weak reference, so that dropping a model frees its memory at once.
        self.owner: Callable[[], Members | None] = weakref.ref(owner)
        self._members: dict[str, Member] = {}
        self.in_order: list[Member] = []

    def __getitem__(self, name: str) -> Member:
        return self._members[name]

    def __setitem__(self, name: str, member: Member) -> None:
        if (owner := self.owner()) is not None:
            object.__setattr__(owner, name, member)
        is_new = name not in self._members
        self._members[name] = member
        if is_new:
            self.in_order.append(member)
        else:
            self.in_order = list(self._members.values())

    def __delitem__(self, name: str) -> None:
        member = self._members.pop(name)
        self.in_order = list(self._members.values())
        if (owner := self.owner()) is not None:
            owner._forget(name, member)

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return repr(self._members)

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy is a plain dict, from which the copied owner fills a registry of its own.
        return dict, (), None, None, iter(self.items())

    def keys(self) -> KeysView[str]:
        return self._members.keys()

    def values(self) -> ValuesView[Member]:
        return self._members.values()

    def items(self) -> ItemsView[str, Member]:
        return self._members.items()

    def clear(self) -> None:
        members, self.in_order = self.copy(), []
        self._members.clear()
        if (owner := self.owner()) is not None:
            for name, member in members.items():
                owner._forget(name, member)

    def copy(self) -> dict[str, Member]:
        return self._members.copy()
