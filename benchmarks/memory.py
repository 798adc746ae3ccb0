"""Peak memory of each `large` training step, above the level after import, beside PyTorch's.

    python benchmarks/memory.py [--only convnet] [--rounds 3]

Each figure is the median over fresh processes. Exits 1 if ctensor takes more than PyTorch.
"""

import statistics
import sys

from common import chosen, megabytes_to_run, options, verdict

from ctensor.cli.bench.worker import Worker
from ctensor.cli.bench.workloads import WORKLOADS


def megabytes(library, workload):
    with Worker(library) as worker:
        return megabytes_to_run(worker, workload)


if __name__ == "__main__":
    arguments, met = options(__doc__, rounds=3), []
    print(f"\n{'peak MB':20}{'ctensor':>10}{'PyTorch':>10}{'ratio':>8}{'bound':>8}")
    for name in chosen([name for name in WORKLOADS if name.startswith("large/")], arguments.only):
        ours, theirs = (
            statistics.median(megabytes(library, name) for _ in range(arguments.rounds))
            for library in ("ctensor", "torch")
        )
        met.append(ours <= theirs)
        figures = f"{name:20}{ours:10.1f}{theirs:10.1f}{ours / theirs:8.2f}{1:8.2f}"
        print(figures + verdict(met[-1]), flush=True)
    sys.exit(not all(met))
