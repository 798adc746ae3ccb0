"""A step on two threads while another process keeps one of the two cores busy.

    python benchmarks/contention.py [--only large] [--rounds 7]

It is held against the same step on one thread with both cores idle, since a pool that waits for
its starved worker loses to no pool at all. Exits 1 if a ratio is over the bound. Needs Linux.
"""

import os
import statistics
import subprocess
import sys
from contextlib import contextmanager

from common import chosen, options, verdict

from ctensor.cli.bench.measure import median_ratio
from ctensor.cli.bench.worker import Worker
from ctensor.cli.bench.workloads import WORKLOADS

BOUND = 1.3
LEAST_SECONDS = 0.1  # Many of the scheduler's time slices, so that a lucky one does not count.
SPIN = f"import os\nprint(flush=True)\nwhile os.getppid() == {os.getpid()}: sum(range(10**5))"


@contextmanager
def busy(core):
    with subprocess.Popen([sys.executable, "-c", SPIN], stdout=subprocess.PIPE) as spinner:
        try:
            os.sched_setaffinity(spinner.pid, [core])
            spinner.stdout.readline()
            yield
        finally:
            spinner.kill()


def check(name, alone, crowded, core, rounds):
    alone.prepare(name, LEAST_SECONDS)
    crowded.prepare(name, LEAST_SECONDS)
    one_thread, two_threads = [], []
    for _ in range(rounds):
        one_thread.append(alone.seconds())
        with busy(core):
            two_threads.append(crowded.seconds())
    ratio = median_ratio(two_threads, one_thread)
    a, b = (statistics.median(side) * 1e3 for side in (one_thread, two_threads))
    print(f"{name:20}{a:12.2f}{b:12.2f}{ratio:8.2f}{BOUND:8}{verdict(ratio <= BOUND)}", flush=True)
    return ratio <= BOUND


if __name__ == "__main__":
    arguments, cores = options(__doc__), sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("this needs two cores")
    os.sched_setaffinity(0, cores)
    names = chosen([x for x in WORKLOADS if x.startswith(("small/", "large/"))], arguments.only)
    print(f"\n{'ms':20}{'one thread':>12}{'two, busy':>12}{'ratio':>8}{'bound':>8}")
    with Worker("ctensor", threads=1) as alone, Worker("ctensor", threads=2) as crowded:
        met = [check(name, alone, crowded, cores[1], arguments.rounds) for name in names]
    sys.exit(not all(met))
