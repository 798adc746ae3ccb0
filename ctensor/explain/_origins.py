"""Where each recorded tensor's values came from, even by the ways that autograd does not follow.

Origins form a graph of their own. It holds no tensor and no node, so it keeps no activation alive.
"""

from __future__ import annotations

import itertools
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ctensor._core import Tensor
from ctensor.explain._findings import Finding

_serials = itertools.count()


class Link(NamedTuple):
    source: Origin
    cut: Finding | None = None  # why no gradient goes back along this link


class Origin:
    """One tensor or NumPy array, from one write to the next."""

    def __init__(self, subject: Any, links: Iterable[Link] = ()) -> None:
        self.subject, self.links, self.serial = weakref.ref(subject), tuple(links), next(_serials)
        self.required_grad = isinstance(subject, Tensor) and subject.requires_grad
        self.fault: Finding | None = None  # how it came to hold a NaN or an infinity
        # All that left autograd as numbers in the recording that made it. None if none did make it.
        self.read_outs: list[Link] | None = None
        # If it came from `detach` or `.data`, the tensor whose memory it shares.
        self.detached_from: Origin | None = None


# By `id`, since `==` on tensors compares their elements.
_latest: dict[int, Origin] = {}


def known_origin(subject: Any) -> Origin | None:
    return _latest.get(id(subject))


def renew(subject: Any, links: Iterable[Link]) -> Origin:
    origin = Origin(subject, links)
    if earlier := known_origin(subject):
        origin.detached_from = earlier.detached_from
    else:
        weakref.finalize(subject, _latest.pop, id(subject)).atexit = False
    _latest[id(subject)] = origin
    return origin


def origin_of(tensor: Tensor) -> Origin:
    """It catches up with `requires_grad_`, and with writes to the base of a view."""
    own = known_origin(tensor)
    base = None if tensor._base is None else origin_of(tensor._base)
    is_behind_base = base is not None and (own is None or own.serial < base.serial)
    if own and own.required_grad == tensor.requires_grad and not is_behind_base:
        return own
    sources = [source for source in (own, base if is_behind_base else None) if source]
    origin = renew(tensor, map(Link, sources))
    if own:
        origin.fault, origin.read_outs = own.fault, own.read_outs
    return origin


class Route(NamedTuple):
    end: Origin
    cuts: tuple[Finding, ...]  # in the order in which they were made


def trace_back(start: Origin, is_end: Callable[[Origin], bool]) -> Route | None:
    """The way back that crosses the fewest cuts."""
    waiting, seen = deque([Route(start, ())]), set()
    while waiting:
        origin, cuts = route = waiting.popleft()
        if is_end(origin):
            return route
        if origin in seen:
            continue
        seen.add(origin)
        for source, cut in origin.links:
            if cut is None:
                waiting.appendleft(Route(source, cuts))
            else:
                waiting.append(Route(source, (cut, *cuts)))
    return None
