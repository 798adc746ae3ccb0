"""Operations in flight, and waiting for them.

An operation is a generator that yields the MPI requests which it waits for. MPI moves data only
while it is being called, so there is no thread here: every call moves all operations along.
"""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Hashable, Sequence
from datetime import timedelta
from typing import Any, TypeAlias

from ctensor._capturing import refuse_capture
from ctensor._core import Tensor
from ctensor.distributed import _departures, _mpi
from ctensor.grad_mode import inference_mode

Steps: TypeAlias = Generator[list[Any], None, None]

# MPI's own waits spin, and so starve the ranks that they wait for when cores are few. Ours give way
# at once, and sleep for a small part of the time already spent after nothing has moved for a while.
_SECONDS_AWAKE = 0.002
_SLEEP_FRACTION, _LONGEST_SLEEP = 1 / 32, 0.001

# The operations of one lane run one after another, in the order in which they were asked for.
_lanes: dict[Hashable, deque[Work]] = {}
_lock = threading.RLock()
# Those whose error no `wait` has raised yet. The job must not end well while there are any.
unheard_failures: list[Work] = []


class Work:
    """An operation that has been started. Leave its tensors alone until `wait` has returned."""

    def __init__(
        self,
        name: str,
        steps: Steps,
        results: Sequence[Tensor],
        timeout: timedelta,
        deserters: Callable[[], list[int]],
        lane: Hashable = None,
    ) -> None:
        """`deserters` gives the ranks that have left, and without which it cannot finish."""
        refuse_capture(f"calls distributed.{name}")
        if not _mpi.is_running_here():
            raise RuntimeError(f"{name} was called in a child of a rank, or after MPI had ended")
        self._name, self._steps, self._results = name, steps, list(results)
        self._timeout, self._deserters = timeout, deserters
        self._requests: list[Any] = []
        self._is_over = False
        self._error: BaseException | None = None
        with _lock:
            _lanes.setdefault(self if lane is None else lane, deque()).append(self)
        advance_all()

    def is_completed(self) -> bool:
        """Whether `wait` would return, or raise, at once."""
        advance_all()
        return self._is_over or bool(_departures.have_any_left() and self._deserters())

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Return True when it is done, or raise its error. The default `timeout` is the group's."""
        refuse_capture(f"waits for distributed.{self._name}")
        limit = (checked_timeout(timeout) or self._timeout).total_seconds()
        began = last_moved = time.monotonic()
        while not self._is_over:
            now = time.monotonic()
            if advance_all():
                last_moved = time.monotonic()
            elif now - last_moved < _SECONDS_AWAKE:
                os.sched_yield()
            else:
                self._refuse_to_wait_in_vain(now - began, limit)
                time.sleep(min((now - last_moved) * _SLEEP_FRACTION, _LONGEST_SLEEP))
        if self._error is not None:
            with _lock:
                unheard_failures[:] = [work for work in unheard_failures if work is not self]
            raise self._error
        return True

    def result(self) -> list[Tensor]:
        """Wait, and return the tensors that it wrote."""
        self.wait()
        return self._results

    def _refuse_to_wait_in_vain(self, waited: float, limit: float) -> None:
        with _lock:
            gone = self._deserters() if _departures.have_any_left() and not self._is_over else []
        if gone:
            raise RuntimeError(
                f"rank {_mpi.everyone().rank} waits in {self._name} for rank {gone[0]}, which has "
                "reached the end of its program"
            )
        if waited > limit:
            raise RuntimeError(
                f"rank {_mpi.everyone().rank} timed out after {limit:g} s in {self._name}: "
                "another rank has not made the matching call"
            )

    def _advance(self) -> bool:
        """Run as far as it can without waiting, and tell whether it moved."""
        moved = False
        try:
            while _mpi.library().Request.Testall(self._requests):
                moved = True
                # The caller's modes are those of whichever call happens to move it along.
                with inference_mode():
                    self._requests = next(self._steps)
        except StopIteration:
            self._is_over = True
        except Exception as error:
            self._is_over, self._error = True, error
            unheard_failures.append(self)
        except BaseException:
            self._is_over, self._error = True, RuntimeError(f"{self._name} was interrupted")
            raise
        return moved


def checked_timeout(timeout: timedelta | None) -> timedelta | None:
    if timeout is not None and not isinstance(timeout, timedelta):
        raise TypeError(f"timeout must be a datetime.timedelta, not {type(timeout).__name__}")
    return timeout


def advance_all() -> bool:
    moved = False
    with _lock:
        for key, lane in list(_lanes.items()):
            while lane:
                moved |= lane[0]._is_over or lane[0]._advance()
                if not lane[0]._is_over:
                    break
                lane.popleft()
            if not lane:
                del _lanes[key]
    return moved


def unfinished() -> list[Work]:
    with _lock:
        return [work for lane in _lanes.values() for work in lane]
