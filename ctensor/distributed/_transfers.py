"""Moving tensors between ranks unchanged. They go as bytes, so every dtype is alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import zip_longest
from typing import Any

from ctensor._core import Tensor
from ctensor.distributed._group import ProcessGroup
from ctensor.distributed._memory import byte_pieces, flat_on_host, receiving
from ctensor.distributed._work import Steps

# Messages between two ranks have the tags above this one.
_COLLECTIVE_TAG = 0


def broadcast_each(group: ProcessGroup, tensors: Mapping[int, Tensor]) -> Steps:
    """Each tensor goes to all from the rank whose place is its key."""
    incoming = [place for place in tensors if place != group.rank()]
    return _move(tensors, incoming, group._comm.Ibcast)


def send_each(
    group: ProcessGroup, tensors: Mapping[int, Tensor], tag: int = _COLLECTIVE_TAG
) -> Steps:
    return _move(tensors, [], partial(group._comm.Isend, tag=tag))


def receive_each(
    group: ProcessGroup, tensors: Mapping[int, Tensor], tag: int = _COLLECTIVE_TAG
) -> Steps:
    return _move(tensors, list(tensors), partial(group._comm.Irecv, tag=tag))


def gather_on_all(group: ProcessGroup, outputs: list[Tensor], input: Tensor) -> Steps:
    _copy(outputs[group.rank()], input)
    yield from broadcast_each(group, dict(enumerate(outputs)))


def gather_here(group: ProcessGroup, outputs: list[Tensor], input: Tensor) -> Steps:
    others = dict(enumerate(outputs))
    _copy(others.pop(group.rank()), input)
    yield from receive_each(group, others)


def scatter_from_here(group: ProcessGroup, output: Tensor, inputs: list[Tensor]) -> Steps:
    others = dict(enumerate(inputs))
    own = others.pop(group.rank())
    yield from send_each(group, others)
    _copy(output, own)


def _copy(target: Tensor, source: Tensor) -> None:
    target.copy_(source.reshape(target.shape))


def _move(
    tensors: Mapping[int, Tensor], incoming: list[int], request: Callable[[Any, int], Any]
) -> Steps:
    """Move the first piece of every tensor, then the second, and so on."""
    with ExitStack() as deliveries:
        flats = {place: deliveries.enter_context(receiving(tensors[place])) for place in incoming}
        columns = [
            byte_pieces(flats[place] if place in flats else flat_on_host(tensor))
            for place, tensor in tensors.items()
        ]
        for row in zip_longest(*columns):
            placed = zip(row, tensors, strict=True)
            yield [request(piece, place) for piece, place in placed if piece is not None]
