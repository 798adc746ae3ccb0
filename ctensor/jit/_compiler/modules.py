"""The attributes of modules that a step reads, which become guards, and those that it assigns."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any

from ctensor._core import Tensor
from ctensor.jit._compiler._guards import MISSING, contents_of, is_same, still_has
from ctensor.jit._compiler.assumptions import Assumptions
from ctensor.jit._compiler.state import Slot, State
from ctensor.jit._compiler.trees import holds_tensors
from ctensor.nn.modules._hooks import GLOBAL_HOOKS
from ctensor.nn.modules._members import Members
from ctensor.nn.modules._registry import Registry
from ctensor.nn.parameter import Parameter

# More items than this are the user's data, such as a vocabulary, and too slow to check at each call.
LONGEST_CHECKED = 1000


class _Visit:
    def __init__(self, module: Members) -> None:
        self.module = module
        self.attributes: dict[str, Any] = object.__getattribute__(module, "__dict__")
        self.before = dict(self.attributes)
        self.read = {"training": None}  # `train()` may assign it the value that it has
        self.assigned: set[str] = set()
        self.contents: list[tuple[str, Any, tuple[Any, ...]]] = []

    def note(self, name: str) -> None:
        self.read[name] = None
        value = self.before.get(name)
        containers = [value._members] if isinstance(value, Registry) else _containers_in(value)
        self.contents += [(name, container, contents_of(container)) for container in containers]

    def changes(self) -> Iterator[tuple[str, Any, Any]]:
        for name in self.before | self.attributes:
            before, after = self.before.get(name, MISSING), self.attributes.get(name, MISSING)
            if not is_same(before, after):
                yield name, before, after


def _containers_in(value: Any) -> list[Any]:
    """Those that can change, at any depth and outermost first, for as long as items are few."""
    found, pending, room = [], [value], LONGEST_CHECKED
    for each in pending:
        if isinstance(each, (deque, dict, list, set, tuple)) and len(each) <= room:
            room -= len(each)
            pending += contents_of(each)
            if not isinstance(each, tuple):
                found.append(each)
    return found


class ModuleWatch:
    def __init__(self) -> None:
        self.visits: dict[int, _Visit] = {}
        self.global_hooks = contents_of(GLOBAL_HOOKS)

    def look_up(self, module: Members, name: str) -> None:
        visit = self._visit(module)
        if name not in visit.read:
            visit.note(name)

    def assign(self, module: Members, name: str) -> None:
        self._visit(module).assigned.add(name)

    def _visit(self, module: Members) -> _Visit:
        if id(module) not in self.visits:
            self.visits[id(module)] = _Visit(module)
        return self.visits[id(module)]

    def conclude(self, assumed: Assumptions, state: State) -> Iterator[str]:
        """Add guards and slots, and yield any reason why the step cannot be replayed."""
        assumed.contents.append((GLOBAL_HOOKS, self.global_hooks))
        for visit in self.visits.values():
            # A module that the step itself made has nothing to guard.
            if "_parameters" in visit.before:
                yield from _conclude_visit(visit, assumed, state)


def _conclude_visit(visit: _Visit, assumed: Assumptions, state: State) -> Iterator[str]:
    kind, changed = type(visit.module).__name__, set()
    for name, before, after in visit.changes():
        changed.add(name)
        if any(isinstance(value, (Members, Parameter)) for value in (before, after)):
            yield f"replaces {kind}.{name}"
        elif (
            name == "training"
            or isinstance(after, Tensor)
            or (after is None and holds_tensors(before))
        ):
            state.add_slot(Slot(visit.module, name, before, name in visit.read, True))
        elif holds_tensors([before, after]):
            yield f"assigns tensors to {kind}.{name} in a {type(after).__name__}, not one by one"
    # An assignment that changed nothing needs no replaying only while the value is still that one.
    for name in (visit.read.keys() | visit.assigned) - changed:
        assumed.entries.append((visit.attributes, name, visit.before.get(name, MISSING)))
    for name, container, contents in visit.contents:
        if still_has(container, contents):
            assumed.contents.append((container, contents))
        elif name != "_buffers" and holds_tensors([contents, contents_of(container)]):
            yield f"changes the tensors in {kind}.{name}"
