"""Marking and timing the work of a GPU. All of it runs in order, on the device's default stream."""

from __future__ import annotations

import contextlib
from typing import Any

from ctensor.cuda import devices
from ctensor.cuda.devices import Which, backend_of

__all__ = ["Event", "Stream", "current_stream", "default_stream", "stream"]


class Event:
    """A point in a GPU's queue of work."""

    _marker: Any = None

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise ValueError("Event(interprocess=True) is not supported")
        self._is_timed = enable_timing

    def __del__(self) -> None:
        if self._marker is not None:
            self._backend.spare_events.append(self._marker)

    def record(self, stream: Stream | None = None) -> None:
        """Mark the end of the work that is queued now."""
        backend = backend_of(None if stream is None else stream.device)
        if self._marker is None:
            self._backend, self._marker = backend, backend.new_event()
        if backend is not self._backend:
            raise RuntimeError(f"an event of {self._backend.device} cannot mark {backend.device}")
        backend.context.call(self._marker.record)

    def query(self) -> bool:
        """Whether the marked work is done."""
        return self._marker is None or bool(self._backend.context.call(self._marker.query))

    def synchronize(self) -> None:
        """Wait until the marked work is done."""
        if self._marker is not None:
            self._backend.context.call(self._marker.synchronize)
            self._backend.faults.check()

    def wait(self, stream: Stream | None = None) -> None:
        """Make later work wait for the marked work. On the same GPU it does so anyway."""
        if self._marker and backend_of(stream.device if stream else None) is not self._backend:
            self.synchronize()

    def elapsed_time(self, end_event: Event) -> float:
        """The milliseconds from this event to a later one. It waits for both."""
        if not (self._is_timed and end_event._is_timed):
            raise ValueError("Both events must be created with enable_timing=True")
        if self._marker is None or end_event._marker is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        self.synchronize()
        end_event.synchronize()
        return float(self._backend.context.call(end_event._marker.time_since, self._marker))


class Stream:
    """Another name for a GPU's one queue: work never overlaps, which changes no result."""

    cuda_stream = 0

    def __init__(self, device: Which = None, priority: int = 0) -> None:
        self.device = backend_of(device).device

    def synchronize(self) -> None:
        """Wait until the GPU has done all its work."""
        devices.synchronize(self.device)

    def record_event(self, event: Event | None = None) -> Event:
        """Mark the end of the work that is queued now."""
        event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        """Whether all the work is done."""
        return backend_of(self.device).context.is_idle()

    def wait_event(self, event: Event) -> None:
        """Make later work wait for the work that `event` marks."""
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:
        """Make later work wait for what `stream` holds now."""
        self.wait_event(stream.record_event())


def current_stream(device: Which = None) -> Stream:
    """A GPU's one queue."""
    return Stream(device)


default_stream = current_stream


def stream(stream: Stream | None) -> contextlib.AbstractContextManager[None]:
    """Make the stream's GPU current for the length of a `with` block."""
    return devices.device(None if stream is None else stream.device)
