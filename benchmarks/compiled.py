"""Training steps under `jit.compile`, beside eager and beside the same steps under `jax.jit`.

    python benchmarks/compiled.py [--only small] [--rounds 7]

Needs JAX. Exits 1 if the steps in BOUND_STEPS miss a bound.
"""

import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from common import chosen, options, verdict

import ctensor
from ctensor.cli.bench import libraries
from ctensor.cli.bench.measure import measure, median_ratio
from ctensor.cli.bench.worker import Worker
from ctensor.cli.bench.workloads.declare import WORKLOADS, Case, Source, workload

STEPS = [name for name in WORKLOADS if name.startswith(("small/", "large/"))]
BOUND_STEPS = ["small/mlp", "small/pinn", "small/lstm"]
LEAST_MEAN, LEAST_EACH, MOST_START = 1.5, 1, 1 / 5
FIRST_CALLS = {"ctensor": 3, "jax": 1}


def compiled(build, source):
    case = build(source)
    return Case(ctensor.jit.compile(case.run), case.gradients)


for name in STEPS:
    builds = WORKLOADS[name].builds
    workload(f"compiled/{name}", partial(compiled, builds["ctensor"]), jax=builds["jax"])


def time_first_calls(library, name):
    source = Source(libraries.load(library, "cpu", None).from_numpy, "cpu")
    run = WORKLOADS[f"compiled/{name}"].builds[library](source).run
    start = time.perf_counter()
    for _ in range(FIRST_CALLS[library]):
        run()
    return time.perf_counter() - start


def in_fresh_process(function, *args):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def check(name, rounds):
    """The speed-up over JAX, and the time of the first calls as a share of JAX's."""
    fresh = partial(Worker, definitions=__file__)
    with fresh("ctensor") as ours, fresh("jax") as theirs, fresh("ctensor") as eager:
        row = measure(f"compiled/{name}", [ours, theirs], rounds)
        if row.problem("jax"):
            sys.exit(f"{name}: {row.failures or row.differences}")
        eager.prepare(name)
        turns = zip(*[(eager.seconds(), ours.seconds()) for _ in range(rounds)], strict=True)
    starts = [
        statistics.median(in_fresh_process(time_first_calls, library, name) for _ in range(3))
        for library in FIRST_CALLS
    ]
    speedup, share = row.speedup("jax"), starts[0] / starts[1]
    met = name not in BOUND_STEPS or (speedup >= LEAST_EACH and share < MOST_START)
    print(
        f"{name:18}{row.median('ctensor') * 1e6:12,.1f}{row.median('jax') * 1e6:12,.1f}{speedup:10.2f}"
        f"{median_ratio(*turns):12.2f}{starts[0] * 1e3:14.1f}{starts[1] * 1e3:12.1f}{share:8.2f}"
        f"{verdict(met)}",
        flush=True,
    )
    return speedup, met


if __name__ == "__main__":
    arguments = options(__doc__)
    print(
        f"\n{'':18}{'ctensor µs':>12}{'JAX µs':>12}{'over JAX':>10}{'over eager':>12}"
        f"{'3 calls, ms':>14}{'JAX 1st':>12}{'share':>8}"
    )
    results = {name: check(name, arguments.rounds) for name in chosen(STEPS, arguments.only)}
    all_met = all(met for _, met in results.values())
    if results.keys() >= set(BOUND_STEPS):
        mean = statistics.geometric_mean(results[name][0] for name in BOUND_STEPS)
        all_met &= mean >= LEAST_MEAN
        print(
            f"\nGeometric mean over JAX on mlp, pinn and lstm: {mean:.2f}{verdict(mean >= LEAST_MEAN)}"
        )
    sys.exit(not all_met)
