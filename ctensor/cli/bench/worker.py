"""A library in a process of its own, since two thread pools in one process slow each other."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from multiprocessing import Pipe
from typing import Any

from ctensor.cli.bench.agreement import Outcome

BLAS_THREADS = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"


class Failure(Exception):
    """A library raised an error, crashed or ran out of time."""


@dataclass
class Worker:
    """Starts when first needed, and again after a failure.

    Between requests the process is suspended, so that its spinning threads never run in another
    library's turn.
    """

    library: str
    device: str = "cpu"
    threads: int | None = None
    timeout: float = 120
    definitions: str | None = None  # A Python file that declares more workloads.
    environment: dict[str, str] = field(default_factory=dict)
    version: str = field(default="", init=False)
    process: subprocess.Popen[bytes] | None = field(default=None, init=False)

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        if self.process:
            return
        # OPENBLAS_CORETYPE can pin an older kernel, which would flatter whoever avoids OpenBLAS.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
        limits = dict.fromkeys(BLAS_THREADS, str(self.threads)) if self.threads else {}
        self._connection, other_end = Pipe()
        self._output = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        with other_end:
            # In a group of its own it is spared Ctrl-C, and is hung up on if this process dies.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "ctensor.cli.bench.server", str(other_end.fileno())],
                env=inherited | limits | self.environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL, stdout=self._output, stderr=self._output,
                pass_fds=[other_end.fileno()], process_group=0,
            )  # fmt: skip
        self.version = self._ask("load", self.library, self.device, self.threads, self.definitions)

    def prepare(self, workload: str, batch_seconds: float = 0.01) -> Outcome:
        """Build a workload and sample what it computes. Calls are timed in batches this long."""
        self.start()
        outcome: Outcome = self._ask("prepare", workload, batch_seconds)
        return outcome

    def seconds(self) -> float:
        """Time one call of the prepared workload."""
        return float(self._ask("seconds"))

    def output(self) -> str:
        """What the process has printed."""
        self._output.seek(0)
        return self._output.read()

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None
            self._connection.close()
            self._output.close()

    def _ask(self, method: str, *arguments: object) -> Any:
        assert self.process
        self.process.send_signal(signal.SIGCONT)
        try:
            self._connection.send((method, arguments))
            if self._connection.poll(self.timeout):
                answer = self._connection.recv()
                self.process.send_signal(signal.SIGSTOP)
                return answer
            reason = f"no answer in {self.timeout:g} s"
        except (EOFError, OSError):
            reason = self._cause_of_death(self.process.wait())
        self.close()
        raise Failure(reason)

    def _cause_of_death(self, status: int) -> str:
        if status < 0:
            return f"crashed ({signal.strsignal(-status)})"
        return self.output().strip().rpartition("\n")[2] or f"exited with status {status}"
