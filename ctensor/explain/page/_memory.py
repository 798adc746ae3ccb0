"""The memory that a graph's saved tensors keep alive. A storage that several share counts once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ctensor._core import Tensor
from ctensor._node import Node
from ctensor.explain._nodes import saved_by


class Buffer(NamedTuple):
    address: int
    size: int


def buffers_in(value: object) -> list[Buffer]:
    if isinstance(value, tuple | list):
        return [buffer for item in value for buffer in buffers_in(item)]
    if not isinstance(value, Tensor):
        return []
    if value.is_sparse:
        return buffers_in((value._indices(), value._values()))
    storage = value.untyped_storage()
    return [Buffer(storage.data_ptr(), storage.nbytes())]


def buffers_of(node: Node) -> list[Buffer]:
    return buffers_in(list(saved_by(node).values()))


class Ledger:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.buffers = {node: buffers_of(node) for node in nodes}
        self._holders = Counter(buffer for held in self.buffers.values() for buffer in held)
        self.held = sum(buffer.size for buffer in self._holders)

    def update(self, node: Node) -> None:
        """Take account of what `node` has let go of."""
        for buffer, count in (Counter(self.buffers[node]) - Counter(buffers_of(node))).items():
            self._holders[buffer] -= count
            if not self._holders[buffer]:
                self.held -= buffer.size
