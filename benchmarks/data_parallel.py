"""The throughput of two one-thread ranks over that of one, beside PyTorch with gloo.

    python benchmarks/data_parallel.py [--only convnet] [--rounds 7]

Each rank takes the workload's whole batch, and the lone rank has no wrapper. Exits 1 if ctensor's
ratio is below the bound.
"""

import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from common import chosen, options, verdict

from ctensor._launchers import find_launch
from ctensor.cli.bench.libraries import TITLES, load
from ctensor.cli.bench.measure import median_ratio
from ctensor.cli.bench.worker import BLAS_THREADS

RANKS, BOUND = 2, 1.7
WORKLOADS, LIBRARIES = ["large/convnet", "large/transformer"], ["ctensor", "torch"]
TURNS, STEPS, SECONDS_FOR_A_JOB = 3, 8, 300


def seconds_a_step(step):
    step()
    start = time.perf_counter()
    for _ in range(STEPS):
        step()
    return (time.perf_counter() - start) / STEPS


def be_a_rank(library, folder, *names):
    """Rank 0 alone and all the ranks take short turns, so that a drift in speed affects both."""
    convert, torch = load(library, "cpu", 1).from_numpy, importlib.import_module(library)
    # Only now is it settled which `torch` the workloads get.
    from ctensor.cli.bench.workloads.declare import WORKLOADS, Source

    rank, times = find_launch().rank, {}
    meeting = Path(folder, "meeting").as_uri()
    torch.distributed.init_process_group("gloo", meeting, world_size=RANKS, rank=rank)
    for name in names:
        build = WORKLOADS[name].builds[library]
        alone = build(Source(convert, "cpu"))
        together = build(Source(convert, "cpu", torch.nn.parallel.DistributedDataParallel))
        times[name] = []
        for _ in range(1 + TURNS):
            lone_seconds = None if rank else seconds_a_step(alone.run)
            torch.distributed.barrier()
            times[name].append((lone_seconds, seconds_a_step(together.run)))
    if rank == 0:
        Path(folder, "times").write_text(json.dumps({name: times[name][1:] for name in names}))
    torch.distributed.destroy_process_group()


def run_job(library, names):
    """For each workload, pairs of a step's seconds alone and together."""
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    variables = dict.fromkeys(BLAS_THREADS, "1") | {"GLOO_SOCKET_IFNAME": loopback}
    with tempfile.TemporaryDirectory() as folder:
        command = mpiexec, "-n", str(RANKS), sys.executable, __file__, library, folder, *names
        subprocess.run(command, env=os.environ | variables, check=True, timeout=SECONDS_FOR_A_JOB)
        return json.loads(Path(folder, "times").read_text())


def report(name, library, jobs):
    alone, together = zip(*(pair for job in jobs for pair in job[name]), strict=True)
    ratio = RANKS * median_ratio(alone, together)
    met = library != "ctensor" or ratio >= BOUND
    milliseconds = "".join(f"{statistics.median(side) * 1e3:13.1f}" for side in (alone, together))
    bound = f"{BOUND:8}{verdict(met)}" if library == "ctensor" else ""
    print(f"{name:20}{TITLES[library]:9}{milliseconds}{ratio:12.2f}{bound}")
    return met


def main():
    arguments = options(__doc__)
    names, jobs = chosen(WORKLOADS, arguments.only), {library: [] for library in LIBRARIES}
    for turn in range(arguments.rounds):
        for library in reversed(LIBRARIES) if turn % 2 else LIBRARIES:
            jobs[library].append(run_job(library, names))
    print(f"\n{'':29}{'ms, 1 rank':>13}{f'ms, {RANKS} ranks':>13}{'throughput':>12}{'bound':>8}")
    sys.exit(not all([report(name, x, jobs[x]) for name in names for x in LIBRARIES]))


if __name__ == "__main__":
    if len(sys.argv) > 1 and sys.argv[1] in LIBRARIES:
        be_a_rank(*sys.argv[1:])
    else:
        main()
