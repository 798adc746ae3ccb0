"""How a rank ends. If it fails it takes the job with it, and if it succeeds it tells the others."""

from __future__ import annotations

import atexit
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import TracebackType

from ctensor._backends.cpu import limit_default_threads
from ctensor._backends.cpu.cores import quota_in_cores
from ctensor._launchers import Launch, find_launch, set_torchrun_variables
from ctensor.distributed import _departures, _mpi, _work

# For exit handlers, and for threads that may never end.
_SECONDS_TO_CLEAN_UP = 5

_status = 0
_every_rank_will_leave = False


@cache
def watch() -> None:
    """From now on, an uncaught exception ends the job."""
    report = sys.excepthook

    def report_and_fail(
        kind: type[BaseException], error: BaseException, frames: TracebackType | None
    ) -> None:
        report(kind, error, frames)
        _fail(error)

    sys.excepthook = report_and_fail
    atexit.register(_leave)


def is_awaited_at_start() -> bool:
    """Whether other ranks may be waiting for this process to start MPI.

    MPICH's launcher lets them wait for ever if it exits instead. That launcher makes each rank the
    leader of a session, which tells it from a child that has only inherited its environment.
    """
    launch = find_launch()
    if launch is None or launch.launcher != "MPICH" or launch.size == 1:
        return False
    return os.getsid(0) == os.getpid() and not _mpi.is_loaded() and _mpi.is_available()


@contextmanager
def as_a_rank(launch: Launch) -> Iterator[None]:
    """What `ctensor run` does around a program that a launcher started."""
    global _every_rank_will_leave
    set_torchrun_variables(launch)
    # The launcher reads a pipe, and a rank that it kills would lose all that Python had held back.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    limit_default_threads(min(os.cpu_count() or 1, quota_in_cores()) / launch.local_size)
    watch()
    _every_rank_will_leave = True
    try:
        yield
    except BaseException as error:
        # No hook hears of a `sys.exit`, and the program may have replaced ours.
        _fail(error)
        raise


def _fail(error: BaseException) -> None:
    global _status
    status = _exit_status(error)
    is_in_job = _mpi.everyone().size > 1 if _mpi.is_running_here() else is_awaited_at_start()
    if _status or not status or not is_in_job:
        return
    _status = status
    # A signal is the one ending that every launcher notices.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_SECONDS_TO_CLEAN_UP)
    launch = find_launch()
    rank = launch.rank if launch else _mpi.everyone().rank
    cause = f"{type(error).__name__}: {error}".partition("\n")[0].removesuffix(": ")
    sys.stderr.write(f"ctensor: rank {rank} is ending the job, because of {cause}\n")


def _exit_status(error: BaseException) -> int:
    if isinstance(error, SystemExit):
        return (error.code or 0) % 256 if isinstance(error.code, int | None) else 1
    return 130 if isinstance(error, KeyboardInterrupt) else 1


def _leave() -> None:
    # Starting MPI waits for all ranks, so it is safe only with the alarm set or if they all will.
    if (_status or _every_rank_will_leave) and is_awaited_at_start():
        sys.stdout.flush()
        _mpi.start()
    if not _status and _mpi.is_running_here():
        try:
            for work in [*_work.unheard_failures, *_work.unfinished()]:
                work.wait()
            _departures.leave()
        except BaseException as error:
            _fail(error)
    if _status:
        # mpi4py aborts last of all, so files are closed and other exit handlers run.
        import_module("mpi4py.run").set_abort_status(_status)
