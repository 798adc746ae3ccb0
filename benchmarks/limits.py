"""Measure what the processor can do at best, and each `kernels` workload as a share of that.

    python benchmarks/limits.py [--only matmul] [--rounds 7]

A kernel's limit is the longer of two times: its multiply-adds at the peak rate, and a bare loop
over as many bytes. Other arithmetic counts as free, so exp, gelu and softmax cannot come close.
Winograd's convolution skips multiply-adds, so it can pass 100%. Needs Linux, and `$CXX` or c++.
"""

import ctypes
import itertools
import os
import shlex
import subprocess
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import chosen, options

import ctensor as ct
from ctensor.cli.bench.worker import Worker
from ctensor.cli.bench.workloads import WORKLOADS

AT_THE_LIMIT = 0.85
KB, MB = 1 << 10, 1 << 20
PATTERNS = {"read": 1, "copy": 2, "add": 3}  # And the number of arrays that each touches.
FOOTPRINTS = {"16 KiB": 16 * KB, "256 KiB": 256 * KB, "4 MiB": 4 * MB, "256 MiB": 256 * MB}


class Cost(NamedTuple):
    """The least that a kernel must do: touch each operand once, and its multiply-adds."""

    pattern: str
    bytes: int
    flops: int = 0
    dtype: str = "float32"


COSTS = {
    "matmul_1024": Cost("copy", 8 * MB, 2 * 1024**3),
    "matmul_f64": Cost("copy", 4 * MB, 2 * 512**3, "float64"),
    "batched_matmul": Cost("copy", 2 * MB, 2 * 64**4),
    "add_16m": Cost("add", 192 * MB),
    "exp_1m": Cost("copy", 8 * MB),
    "gelu_1m": Cost("copy", 8 * MB),
    "sum_rows": Cost("read", 16 * MB),
    "sum_columns": Cost("read", 16 * MB),
    "transpose_copy": Cost("copy", 32 * MB),
    "softmax": Cost("copy", 8 * MB),
    "layer_norm": Cost("copy", 12 * MB),
    "conv_3x3": Cost("copy", 8 * 16 * 64 * 56**2, 2 * 16 * 64 * 56**2 * 64 * 9),
    # Two products, of which the causal mask leaves half.
    "attention": Cost("add", 12 * MB, 2 * 4 * 8 * 512 * 513 * 64),
}


class Probe:
    def __init__(self):
        self.peaks = defaultdict(float)
        with tempfile.TemporaryDirectory() as folder:
            source, built = Path(__file__).with_name("probe.cpp"), f"{folder}/probe.so"
            native = "-march=native" if os.uname().machine == "x86_64" else "-mcpu=native"
            flags = ["-std=c++17", "-O2", native, "-ffp-contract=fast", "-shared", "-fPIC"]
            compiler = shlex.split(os.environ.get("CXX", "c++"))
            subprocess.run([*compiler, *flags, source, "-o", built], check=True)
            self.library = ctypes.CDLL(built)

    def flops_a_second(self, dtype, threads):
        """The best rate yet, since a limit that is measured too low flatters every kernel."""
        rate = self._rate([partial(self._call, f"multiply_add_{dtype}", 10**7)] * threads)
        self.peaks[dtype, threads] = max(self.peaks[dtype, threads], rate)
        return self.peaks[dtype, threads]

    def bytes_a_second(self, pattern, footprint, threads):
        """The threads share the footprint. Stores go through the cache or past it, as is faster."""
        share, arrays = footprint // threads, PATTERNS[pattern]
        memory = [np.ones(share // 4 + 16, np.float32) for _ in range(threads)]
        starts = [(block.ctypes.data + 63) // 64 * 64 for block in memory]
        repeats = max(2, 512 * MB // share)
        return max(
            self._rate([partial(self._call, "stream", at, share, arrays, past, repeats) for at in starts])
            for past in ([False, True] if arrays > 1 else [False])
        )  # fmt: skip

    def _call(self, name, *arguments):
        function = self.library[name]
        function.restype = ctypes.c_double
        return function(*map(ctypes.c_size_t, arguments))

    def _rate(self, jobs):
        def run_on(core, job):
            # A job is over before the scheduler would have moved it off a core that another has.
            os.sched_setaffinity(0, [core])
            return job()

        with ThreadPoolExecutor(len(jobs)) as pool:
            start = time.perf_counter()
            work = sum(pool.map(run_on, itertools.cycle(os.sched_getaffinity(0)), jobs))
            return work / (time.perf_counter() - start)


def print_limits(probe, thread_counts, rounds):
    def best(rate, *arguments):
        return f"{max(rate(*arguments) for _ in range(rounds)) / 1e9:10.1f}"

    print(f"\n{'GFLOP/s':26}{'float32':>10}{'float64':>10}")
    for threads in thread_counts:
        rates = (best(probe.flops_a_second, dtype, threads) for dtype in ("float32", "float64"))
        print(f"{f'  multiply-add, threads: {threads}':26}", *rates, sep="", flush=True)
    print(f"\n{'GB/s, by bytes a thread':26}", *(f"{size:>10}" for size in FOOTPRINTS), sep="")
    for threads in thread_counts:
        for pattern in PATTERNS:
            totals = (min(size * threads, 1024 * MB) for size in FOOTPRINTS.values())
            rates = (best(probe.bytes_a_second, pattern, total, threads) for total in totals)
            print(f"{f'  {pattern}, threads: {threads}':26}", *rates, sep="", flush=True)


def print_shares(probe, names, threads, rounds):
    print(f"\n{'':18}{'ctensor µs':>12}{'limit µs':>12}{'share':>8}  set by")
    with Worker("ctensor", threads=threads) as worker:
        for name in names:
            cost = COSTS[name]
            worker.prepare(f"kernels/{name}")
            # The best of each, from turns close together, since a busy machine only ever slows them.
            times, peaks, bandwidths = zip(*[
                (worker.seconds(), probe.flops_a_second(cost.dtype, threads),
                 probe.bytes_a_second(cost.pattern, cost.bytes, threads))
                for _ in range(rounds)
            ], strict=True)  # fmt: skip
            arithmetic, traffic = cost.flops / max(peaks), cost.bytes / max(bandwidths)
            limit, cause = max((arithmetic, "multiply-adds"), (traffic, "bandwidth"))
            share = limit / min(times)
            print(
                f"{name:18}{min(times) * 1e6:12,.0f}{limit * 1e6:12,.0f}{share:8.0%}  {cause}"
                + (", at the limit" if share >= AT_THE_LIMIT else ""),
                flush=True,
            )
    print(f"A kernel at {AT_THE_LIMIT:.0%} or more counts as at its limit.")


if __name__ == "__main__":
    arguments, probe, threads = options(__doc__), Probe(), ct.get_num_threads()
    kernels = [name.removeprefix("kernels/") for name in WORKLOADS if name.startswith("kernels/")]
    names = chosen(kernels, arguments.only)
    if not arguments.only:
        print_limits(probe, sorted({1, threads}), arguments.rounds)
    print_shares(probe, names, threads, arguments.rounds)
