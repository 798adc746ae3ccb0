"""What the scripts that check a bound have in common."""

import argparse
import sys
from pathlib import Path

from ctensor.cli.bench import hardware


def options(description, rounds=7):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--only", nargs="+", default=[], metavar="WORD", help="names that hold one")
    parser.add_argument("--rounds", type=int, default=rounds, help="times to repeat each measure")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    hardware.warn_if_busy()
    print(hardware.describe(), flush=True)
    return arguments


def chosen(names, words):
    kept = [name for name in names if not words or any(word in name for word in words)]
    return kept or sys.exit(f"--only matches none of {', '.join(names)}")


def verdict(met):
    return "" if met else "  MISSED"


def peak_megabytes(worker):
    """The most memory that the worker's process has held so far. Only Linux tells."""
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def megabytes_to_run(worker, workload):
    """How far a workload raises the peak of a fresh worker above its level after the imports.

    PyTorch imports much of itself in its first optimizer step, so a tiny step counts as importing.
    """
    worker.prepare("small/mlp")
    level = peak_megabytes(worker)
    worker.prepare(workload)
    return peak_megabytes(worker) - level
