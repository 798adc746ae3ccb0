"""The links through which a step found its modules, optimizers and tensors, which become guards.

A notebook's `model = Net()` changes such a link, and the step must not go on training the old model.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from ctensor._construct import serial_of
from ctensor._core import Tensor
from ctensor.jit._compiler._guards import still_has, still_maps
from ctensor.jit._compiler.capture import Capture
from ctensor.jit._compiler.links import STATEFUL, Link

_CURE = "pass it as an argument, or update it in place"


def assume_links(links: list[Link], capture: Capture) -> Iterator[str]:
    """`links` are from before the step. Yield any reason why it cannot be replayed."""
    assumed, needed = capture.assumed, _leading_to_state(links, capture)
    lists = {}
    for link in links:
        is_needed = id(link.value) in needed
        if link.contents and is_needed:
            lists[id(link.holder)] = link.contents
        elif link.entry and still_maps(*link.entry):
            if is_needed or _is_a_choice(link):
                assumed.entries.append(link.entry)
        elif link.entry and is_needed:
            yield f"replaces what it read from {link.entry[1]!r}: {_CURE}"
    for container, contents in lists.values():
        if still_has(container, contents):
            assumed.contents.append((container, contents))
        else:
            yield f"changes a {type(container).__name__} from which it read a tensor: {_CURE}"


def _is_a_choice(link: Link) -> bool:
    """A variable that decides what the step does, as `teacher = None` or a `def` that is run again."""
    return type(link.holder) is FunctionType and type(link.value) in (FunctionType, type(None))


def _leading_to_state(links: list[Link], capture: Capture) -> set[int]:
    """The ids of what the step used, and of all that holds any of it."""
    holders = defaultdict(list)
    for link in links:
        holders[id(link.value)].append(id(link.holder))
    pending = [id(link.value) for link in links if _is_state(link.value, capture)]
    found = set(pending)
    while pending:
        new = set(holders[pending.pop()]) - found
        found |= new
        pending += new
    return found


def _is_state(value: Any, capture: Capture) -> bool:
    if issubclass(type(value), Tensor):
        return serial_of(value) in capture.state.met
    return issubclass(type(value), STATEFUL) or id(value) in capture.modules.visits
