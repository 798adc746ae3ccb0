"""How a step's time and peak memory grow with ten times the batch, or ten times the graph's length.

    python benchmarks/scaling.py [--only length] [--rounds 7]

Memory is counted above the level after import. Exits 1 if either grows by more than the bound.
"""

import statistics
import sys
from functools import partial

from common import chosen, megabytes_to_run, options, verdict

from ctensor.cli.bench.measure import median_ratio
from ctensor.cli.bench.worker import Worker
from ctensor.cli.bench.workloads import calls, steps
from ctensor.cli.bench.workloads.declare import workload

FACTOR, BOUND = 10, 12

# Each model, with the size that grows first. Even the smaller takes megabytes, to stand above noise.
MODELS = {
    "batch/mlp": (steps.mlp, {"batch": 256, "sizes": [784, 1024, 1024]}),
    "batch/convnet": (steps.convnet, {"batch": 64, "side": 28, "width": 32}),
    "batch/lstm": (steps.lstm, {"batch": 4, "steps": 32, "inputs": 256, "hidden": 512}),
    "batch/transformer": (
        steps.transformer, {"batch": 12, "length": 64, "layers": 4, "width": 128, "heads": 4}
    ),
    "length/chain": (calls.chain_backward, {"length": 20_000}),
    "length/pendulum": (steps.pendulum, {"steps": 2000, "batch": 16}),
    "length/lstm": (steps.lstm, {"steps": 320, "batch": 8, "inputs": 16, "hidden": 32}),
}  # fmt: skip

for name, (model, sizes) in MODELS.items():
    growing, size = next(iter(sizes.items()))
    workload(name, partial(model, **sizes))
    workload(f"{name}_grown", partial(model, **sizes | {growing: FACTOR * size}))


def check(name, rounds):
    fresh = partial(Worker, "ctensor", definitions=__file__)
    with fresh() as small, fresh() as grown:
        memory = megabytes_to_run(small, name), megabytes_to_run(grown, f"{name}_grown")
        times = list(zip(*[(small.seconds(), grown.seconds()) for _ in range(rounds)], strict=True))
    slower, larger = median_ratio(times[1], times[0]), memory[1] / memory[0]
    before, after = (statistics.median(side) * 1e3 for side in times)
    met = max(slower, larger) <= BOUND
    print(
        f"{name:18}{before:10.1f}{after:10.1f}{slower:8.1f}"
        f"{memory[0]:10.1f}{memory[1]:10.1f}{larger:8.1f}{BOUND:8}{verdict(met)}",
        flush=True,
    )
    return met


if __name__ == "__main__":
    arguments = options(__doc__)
    columns = (f"{unit:>10}{f'at {FACTOR}x':>10}{'ratio':>8}" for unit in ("ms", "MB"))
    print("\n", " " * 18, *columns, f"{'bound':>8}", sep="")
    sys.exit(not all([check(name, arguments.rounds) for name in chosen(MODELS, arguments.only)]))
