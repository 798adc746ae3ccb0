"""How long `import ctensor.nn, ctensor.optim` takes beside `import numpy`, each in a new process.

    python benchmarks/startup.py

Exits 1 if the ratio is over the project's limit. Layers load on first use, so a second line gives the
time until a small model and its optimizer exist.
"""

import statistics
import subprocess
import sys

LIMIT = 1.75
ROUNDS = 31
IMPORT = "import ctensor.nn, ctensor.optim"
FIRST_MODEL = """
from ctensor import nn, optim
model = nn.Sequential(nn.Linear(4, 4), nn.ReLU())
loss, optimizer = nn.CrossEntropyLoss(), optim.Adam(model.parameters())
"""


def seconds_for(code):
    timed = f"from time import perf_counter as now; t = now()\n{code}\nprint(now() - t)"
    return float(subprocess.check_output([sys.executable, "-c", timed]))


def report(label, code):
    pairs = [(seconds_for("import numpy"), seconds_for(code)) for _ in range(ROUNDS)]
    theirs, ours = (statistics.median(side) * 1e3 for side in zip(*pairs, strict=True))
    ratio = statistics.median(b / a for a, b in pairs)
    print(f"{label}: NumPy {theirs:.0f} ms, ctensor {ours:.0f} ms, {ratio:.2f} times")
    return ratio


if __name__ == "__main__":
    is_over = report(f"import (limit {LIMIT})", IMPORT) > LIMIT
    report("with a first model", FIRST_MODEL)
    sys.exit(is_over)
