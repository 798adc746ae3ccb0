"""The process that builds and times workloads on one library. `Worker` is its other end."""

from __future__ import annotations

import gc
import runpy
import sys
import time
from multiprocessing.connection import Connection

from ctensor.cli.bench import libraries
from ctensor.cli.bench.agreement import Outcome, Sample


class Server:
    def load(self, name: str, device: str, threads: int | None, definitions: str | None) -> str:
        self.name, self.device = name, device
        self.library = libraries.load(name, device, threads)
        if definitions:
            runpy.run_path(definitions)
        return self.library.version

    def prepare(self, name: str, batch_seconds: float) -> Outcome:
        # Only now is it settled which `torch` the workloads get.
        from ctensor.cli.bench.workloads.declare import WORKLOADS, Source

        vars(self).pop("run", None)
        gc.collect()
        workload, to_numpy = WORKLOADS[name], self.library.to_numpy
        case = workload.builds[self.name](Source(self.library.from_numpy, self.device))
        self.run, self.calls = case.run, 1
        case.run()
        gradients = [Sample.of(to_numpy(x)) for x in case.gradients()]
        case.run()
        result = Sample.of(to_numpy(case.run()), workload.random)  # A third loss tests two updates.
        while self._batch() < batch_seconds:
            self.calls *= 2
        return Outcome(result, gradients)

    def seconds(self) -> float:
        """The time of one call. The first batch also wakes the threads and refills the caches."""
        return min(self._batch(), self._batch()) / self.calls

    def _batch(self) -> float:
        run, start = self.run, time.perf_counter()
        for _ in range(self.calls):
            run()
        self.library.synchronize()
        return time.perf_counter() - start


def serve(connection: Connection) -> None:
    server = Server()
    while True:
        method, arguments = connection.recv()
        connection.send(getattr(server, method)(*arguments))


if __name__ == "__main__":
    try:
        serve(Connection(int(sys.argv[1])))
    except Exception as error:
        # The process ends, since a library that has failed may be in no state to go on.
        sys.exit(f"{type(error).__name__}: {error}".splitlines()[0])
