"""Square matrix products beside NumPy's OpenBLAS, on one thread and on two.

    python benchmarks/gemm.py [--only float32/1024] [--rounds 7]

First each side runs its best kernel for this processor, and then both are held to AVX2. Exits 1 if
ctensor's share of OpenBLAS's speed is under its bound.
"""

import re
import sys
from itertools import product

from common import chosen, options, verdict

from ctensor._backends import cpu
from ctensor.cli.bench.measure import measure
from ctensor.cli.bench.worker import Worker
from ctensor.cli.bench.workloads.declare import expression, normal

BEST_BOUND, AVX2_BOUND = 0.95, 0.90
SIDES = {}

for dtype, side in product(["float32", "float64"], [256, 1024, 2048]):
    SIDES[name := f"{dtype}/{side}"] = side
    square = normal(side, side, dtype=dtype)
    expression(name, lambda a, b: a @ b, square, square, numpy=lambda _, a, b: a @ b)


def compare(names, instruction_set, pinned, bound, threads, rounds):
    shared = {"threads": threads, "definitions": __file__}
    with (
        Worker("ctensor", environment={"CTENSOR_CPU": instruction_set}, **shared) as ours,
        Worker("numpy", environment={"OPENBLAS_VERBOSE": "2", **pinned}, **shared) as theirs,
    ):
        theirs.start()
        core = re.search(r"Core: (\w+)", theirs.output()) or sys.exit("NumPy lacks OpenBLAS here")
        kernel = f"{core[1]} kernel ({'pinned' if pinned else 'its own choice'})"
        print(f"\n{instruction_set} beside OpenBLAS's {kernel}, threads: {threads}")
        print(f"{'GFLOP/s':16}{'ctensor':>10}{'OpenBLAS':>10}{'share':>8}{'bound':>8}")
        for name in names:
            row = measure(name, [ours, theirs], rounds)
            if (share := row.speedup("numpy")) is None:
                sys.exit(f"{name}: {row.failures or row.differences}")
            a, b = (2 * SIDES[name] ** 3 / row.median(x) / 1e9 for x in ("ctensor", "numpy"))
            figures = f"{name:16}{a:10.1f}{b:10.1f}{share:8.0%}{bound:8.0%}"
            print(figures + verdict(share >= bound), flush=True)
            yield share >= bound


if __name__ == "__main__":
    arguments, available = options(__doc__), cpu.available_instruction_sets()
    names, met = chosen(SIDES, arguments.only), []
    pairings = [(available[-1], {}, BEST_BOUND)]
    if "avx2" in available:
        pairings.append(("avx2", {"OPENBLAS_CORETYPE": "Haswell"}, AVX2_BOUND))
    for pairing, threads in product(pairings, [1, 2]):
        met += compare(names, *pairing, threads, arguments.rounds)
    sys.exit(not all(met))
