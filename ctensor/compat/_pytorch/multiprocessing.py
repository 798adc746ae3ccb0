"""Python's `multiprocessing`, with `spawn`. A tensor sent to another process arrives as a copy."""

from __future__ import annotations

import multiprocessing
import traceback
from collections.abc import Callable, Sequence
from multiprocessing import *  # noqa: F403
from multiprocessing.connection import Connection, wait
from typing import Any

__all__ = [
    "ProcessExitedException", "ProcessRaisedException", "set_sharing_strategy", "spawn",
]  # fmt: skip
__all__ += multiprocessing.__all__


class ProcessRaisedException(Exception):
    """A worker of `spawn` raised. The message holds its traceback."""


class ProcessExitedException(Exception):
    """A worker of `spawn` was killed, or exited with a status other than 0."""


def set_sharing_strategy(new_strategy: str) -> None:
    """Chooses how PyTorch names its shared memory. ctensor's has no name."""
    if new_strategy not in ("file_descriptor", "file_system"):
        raise ValueError(f"unknown sharing strategy {new_strategy!r}")


def spawn(
    fn: Callable[..., object],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> None:
    """Run `fn(i, *args)` in `nprocs` processes. The first to fail stops the rest, and raises."""
    if not join:
        raise NotImplementedError("ctensor's spawn does not support join=False")
    context: Any = multiprocessing.get_context(start_method)
    running: dict[Any, tuple[int, Any]] = {}
    try:
        for index in range(nprocs):
            reports, reporter = context.Pipe(duplex=False)
            process = context.Process(target=_work, args=(fn, index, args, reporter), daemon=daemon)
            with reporter:
                process.start()
            running[reports] = index, process
        while running:
            reports = wait(list(running))[0]
            _finish(reports, *running[reports])
            del running[reports]
    finally:
        for reports, (_, process) in running.items():
            reports.close()
            process.kill()
            process.join()


def _work(fn: Callable[..., object], index: int, args: Sequence[Any], reporter: Connection) -> None:
    try:
        fn(index, *args)
    except Exception:
        reporter.send(traceback.format_exc())


def _finish(reports: Any, index: int, process: Any) -> None:
    with reports:
        try:
            raise ProcessRaisedException(f"process {index} raised:\n\n{reports.recv()}")
        except EOFError:
            process.join()
    if process.exitcode:
        raise ProcessExitedException(f"process {index} ended with exit code {process.exitcode}")
