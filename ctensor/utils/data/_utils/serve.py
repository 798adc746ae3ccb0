"""The life of a worker process: it answers each request for a batch, in order.

Threads do the receiving and the sending. So neither process can block the other, batches are made
ahead while earlier ones wait to be read, and a hang-up is noticed even in the middle of a batch.
"""

from __future__ import annotations

import os
import random
import signal
import socket
import threading
import time
import traceback
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from ctensor._backends.cpu import set_num_threads
from ctensor._generator import manual_seed
from ctensor.utils.data._utils import worker
from ctensor.utils.data._utils.channel import Channel, Packet, pack, unpack
from ctensor.utils.data._utils.fetch import Fetch, Signal, Source

GRACE_SECONDS = 0.5
"""How long a worker may go on with a batch that is no longer wanted."""


class Failure(NamedTuple):
    """An exception on its way to the loader. After a `fatal` one the worker answers no more."""

    error: BaseException
    note: str
    fatal: bool


def serve(
    end: socket.socket, source: Source | None, id: int, num_workers: int, base_seed: int
) -> None:
    """Without a `source`, the first message brings it."""
    # Ctrl-C reaches the whole process group, and it is for the parent to decide what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    link = _Link(Channel(end))
    try:
        source = source or unpack(link.next_request())
        _set_up(source, id, num_workers, base_seed)
    except Exception as error:
        link.replies.put(_failure(error, id, fatal=True))
        while link.next_request():
            pass
        return
    fetch: Fetch | None = None
    while packet := link.next_request():
        try:
            request = unpack(packet)
            if request is Signal.NEW_PASS:
                fetch = None
            else:
                fetch = fetch or source.new_pass()
                link.replies.put(pack(fetch(request)))
        except Exception as error:
            link.replies.put(_failure(error, id, fatal=False))


def _set_up(source: Source, id: int, num_workers: int, base_seed: int) -> None:
    set_num_threads(1)
    seed = base_seed + id
    random.seed(seed)
    manual_seed(seed)
    # NumPy's seed is hashed, or it would give the same stream as Python's generator.
    words = [id, base_seed & 0xFFFFFFFF, base_seed >> 32, 0]
    np.random.seed(np.random.SeedSequence(words).generate_state(4))
    worker._worker_info = worker.WorkerInfo(id, num_workers, seed, source.dataset)
    if source.worker_init_fn is not None:
        source.worker_init_fn(id)


class _Link:
    def __init__(self, channel: Channel) -> None:
        self.channel, self.hung_up = channel, False
        self.requests: SimpleQueue[Packet] = SimpleQueue()
        self.replies: SimpleQueue[Packet] = SimpleQueue()
        for job in (self._listen, self._answer):
            threading.Thread(target=job, daemon=True).start()

    def next_request(self) -> Packet:
        """Empty once the loader has hung up."""
        return [] if self.hung_up else self.requests.get()

    def _listen(self) -> None:
        with suppress(OSError):
            while True:
                self.requests.put(self.channel.receive())
        self.hung_up = True
        self.requests.put([])
        time.sleep(GRACE_SECONDS)
        os._exit(0)

    def _answer(self) -> None:
        with suppress(OSError):
            while True:
                self.channel.send(self.replies.get())


class _Bare(NamedTuple):
    """Unpickles as an exception of this class, made without calling its `__init__`."""

    kind: type
    message: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _bare_exception, tuple(self)


def _bare_exception(kind: type[BaseException], message: str) -> BaseException:
    error = kind.__new__(kind)
    error.args = (message,)
    return error


def _failure(error: Exception, id: int, fatal: bool) -> Packet:
    """The exception itself if it survives pickling, or else its nearest class that does."""
    note = (
        f"Caught {type(error).__name__} in DataLoader worker process {id}.\n"
        f"Original {''.join(traceback.format_exception(error)).rstrip()}"
    )
    stand_ins: list[Any] = [_Bare(kind, str(error)) for kind in type(error).__mro__]
    for candidate in (error, *stand_ins):
        with suppress(Exception):
            packet = pack(Failure(candidate, note, fatal))
            if str(unpack(packet).error) == str(error):
                break
    return packet
