"""The loader's side of its worker processes: starting them, asking them, and stopping them."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import socket
import time
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import wait
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ctensor.utils.data._utils.channel import Channel, Packet, pack, unpack
from ctensor.utils.data._utils.fetch import Signal, Source
from ctensor.utils.data._utils.serve import GRACE_SECONDS, Failure, serve


class _Parcel:
    """Stands in for the source among a spawned worker's arguments, and keeps its pickle back.

    Locks and queues can be pickled only while a process starts. But `start()` blocks for ever on
    large arguments if the child dies before it reads them, so the bytes follow over our channel.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.packet: Packet = []

    def __reduce__(self) -> tuple[Any, ...]:
        self.packet = [ForkingPickler.dumps(self.source, pickle.HIGHEST_PROTOCOL)]
        return type(None), ()


class Worker:
    def __init__(self, context: Any, source: Source, id: int, count: int, base_seed: int) -> None:
        ours, theirs = socket.socketpair()
        self.channel, self.unanswered = Channel(ours), 0
        self.parcel = None if context.get_start_method() == "fork" else _Parcel(source)
        arguments = theirs, self.parcel or source, id, count, base_seed
        self.process = context.Process(target=serve, args=arguments, daemon=True)
        with theirs:
            self.process.start()

    def fileno(self) -> int:
        return self.channel.end.fileno()

    def send(self, packet: Packet) -> None:
        with self._reporting_death():
            self.channel.send(packet)

    def receive(self) -> Packet:
        with self._reporting_death():
            packet = self.channel.receive()
        self.unanswered -= 1
        return packet

    @contextmanager
    def _reporting_death(self) -> Iterator[None]:
        try:
            yield
        except ConnectionError:
            self.process.join(GRACE_SECONDS)
            code = self.process.exitcode or 0
            how = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
            raise RuntimeError(
                f"DataLoader worker (pid {self.process.pid}) exited unexpectedly with {how}. "
                "With num_workers=0 the same work runs in this process, where it is easier to debug."
            ) from None


def _stop(workers: list[Worker], owner: int) -> None:
    if os.getpid() != owner:
        return
    for worker in workers:
        worker.channel.end.close()
    deadline = time.monotonic() + 2 * GRACE_SECONDS
    for worker in workers:
        worker.process.join(max(deadline - time.monotonic(), 0))
        worker.process.kill()
        worker.process.join()
    workers.clear()


class Pool:
    """Hands requests to the workers in turn, and keeps each of them `ahead` requests in front."""

    def __init__(
        self,
        source: Source,
        count: int,
        context: Any,
        base_seed: int,
        ahead: int,
        timeout: float,
        in_order: bool,
    ) -> None:
        self.ahead, self.timeout, self.in_order = ahead, timeout, in_order
        self.workers: list[Worker] = []
        self.awaited: deque[Worker] = deque()
        self.requests: Iterator[Any] = iter(())
        self.owner = os.getpid()
        self.stop = weakref.finalize(self, _stop, self.workers, self.owner)
        context = context or multiprocessing.get_context()
        with self._stopping_on_error():
            for id in range(count):
                self.workers.append(Worker(context, source, id, count, base_seed))
            for worker in self.workers:
                if worker.parcel:
                    worker.send(worker.parcel.packet)
                    worker.parcel = None

    @property
    def running(self) -> bool:
        return self.stop.alive and os.getpid() == self.owner

    def start_pass(self, requests: Iterator[Any]) -> None:
        with self._stopping_on_error():
            self.requests, self.awaited = requests, deque()
            for worker in self.workers:
                while worker.unanswered:
                    self._first_ready([worker]).receive()
                worker.send(pack(Signal.NEW_PASS))
            for worker in self.workers * self.ahead:
                self._ask(worker)

    def next_batch(self) -> Any:
        """The next batch or `END`. An error in one batch leaves the later ones to be had."""
        if not self.running:
            raise RuntimeError("this DataLoader's workers have stopped: start a new pass over it")
        with self._stopping_on_error():
            reply = self._next_reply()
        if not isinstance(reply, Failure):
            return reply
        if reply.fatal:
            self.stop()
        reply.error.add_note(reply.note)
        try:
            raise reply.error
        finally:
            # A cycle through the traceback would keep an abandoned pool's workers alive.
            del reply

    def _next_reply(self) -> Any:
        while self.awaited:
            worker = self._first_ready([self.awaited[0]] if self.in_order else self.awaited)
            self.awaited.remove(worker)
            reply = unpack(worker.receive())
            if reply is not Signal.END:
                self._ask(worker)
                return reply
            self.awaited = deque(other for other in self.awaited if other is not worker)
        return Signal.END

    def _ask(self, worker: Worker) -> None:
        request = next(self.requests, Signal.END)
        if request is not Signal.END:
            worker.send(pack(request))
            worker.unanswered += 1
            self.awaited.append(worker)

    def _first_ready(self, workers: Iterable[Worker]) -> Worker:
        candidates: list[Any] = list(dict.fromkeys(workers))
        ready: list[Any] = wait(candidates, self.timeout or None)
        if not ready:
            raise RuntimeError(f"DataLoader timed out after {self.timeout} seconds")
        first: Worker = ready[0]
        return first

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        """After Ctrl-C or a crash a message may be half sent, and the channels are of no use."""
        try:
            yield
        except BaseException:
            self.stop()
            raise
