"""Messages between a loader and one worker, over a pair of sockets.

Note: who holds an end. Each end is open in exactly one process, so the end of the stream always
means that the other process has hung up or died, however it died. That is how workers learn to
stop and how the loader learns of a crash. A forked child therefore closes the ends it inherits.
"""

from __future__ import annotations

import io
import os
import pickle
import socket
import weakref
from typing import Any

import numpy as np

from ctensor._core import Tensor
from ctensor.dtypes import bfloat16
from ctensor.ops import from_numpy

Packet = list[Any]
"""A pickle, then the memory of each array in it."""

_open_ends: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _close_inherited_ends() -> None:
    for end in list(_open_ends):
        end.close()


os.register_at_fork(after_in_child=_close_inherited_ends)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A plain tensor travels as an array, so that it arrives in memory that it can keep."""
        plain = type(value) is Tensor and value.is_cpu and value.dtype is not bfloat16
        if not plain or value.is_sparse or value.requires_grad or vars(value):
            return NotImplemented
        return _as_tensor, (value.contiguous().numpy(),)


def _as_tensor(array: Any) -> Tensor:
    return from_numpy(np.require(array, requirements="W"))


def pack(message: Any) -> Packet:
    """The arrays are copied, since a dataset may write into them again before they are sent."""
    stream = io.BytesIO()
    buffers: list[pickle.PickleBuffer] = []
    _Pickler(stream, protocol=5, buffer_callback=buffers.append).dump(message)
    return [stream.getvalue(), *(bytes(buffer.raw()) for buffer in buffers)]


def unpack(packet: Packet) -> Any:
    return pickle.loads(packet[0], buffers=packet[1:])


class Channel:
    """One end. Sending and receiving raise `OSError` once the other end is gone."""

    def __init__(self, end: socket.socket) -> None:
        self.end = end
        end.setblocking(True)
        end.set_inheritable(False)
        _open_ends.add(end)

    def send(self, packet: Packet) -> None:
        header = np.array([len(packet), *map(len, packet)], dtype=np.int64)
        for part in (header.tobytes(), *packet):
            self.end.sendall(part)

    def receive(self) -> Packet:
        (count,) = self._read(8).view(np.int64)
        return [self._read(size) for size in self._read(8 * count).view(np.int64)]

    def _read(self, size: int) -> Any:
        data = np.empty(size, dtype=np.uint8)
        missing = data.data
        while missing:
            received = self.end.recv_into(missing, 0, socket.MSG_WAITALL)
            if not received:
                raise ConnectionResetError("the other process has closed its end")
            missing = missing[received:]
        return data
