"""Fuzz the parsers, one after another: `python tests/fuzz/fuzz.py [--seconds N] [PARSER ...]`.

Each `fuzz_PARSER.py` has `seeds()`, and `check(data)`, which lets through only the exceptions that
are not documented. It may also have `mutate(data, random)`, which knows the format's structure.
An input is a fault if `check` raises, or needs too much time or memory. The first input of each
fault is kept, and `--replay FILE` runs it again.
"""

import argparse
import importlib
import os
import random
import re
import resource
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

PARSERS = ["checkpoints", "traces", "safetensors", "ir", "lists", "idx"]
MEMORY_BYTES = 1 << 30
CPU_SECONDS = 5
INSTRUMENTED = ["ctensor", "gzip", "pickle", "zipfile"]


class TooSlow(BaseException):
    """Not an `Exception`, which a parser could take for a flaw in its input."""


def too_slow(number, frame):
    raise TooSlow


def fuzz(parser, folder, seconds):
    """Runs in a process of its own, since libFuzzer ends it."""
    import atheris

    with atheris.instrument_imports(include=INSTRUMENTED):
        target = importlib.import_module(f"fuzz_{parser}")
        for number, seed in enumerate(target.seeds()):
            (folder / "corpus" / f"seed-{number}").write_bytes(seed)

    def check(data):
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            target.check(data)
        except (Exception, TooSlow) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            name = f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
            if not (folder / "faults" / name).exists():
                (folder / "faults" / name).write_bytes(data)
        signal.setitimer(signal.ITIMER_PROF, 0)

    def mutate(data, longest, seed):
        choices = random.Random(seed)
        if hasattr(target, "mutate") and choices.random() < 0.6:
            return target.mutate(data, choices)[:longest]
        return atheris.Mutate(data, longest)

    signal.signal(signal.SIGPROF, too_slow)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    options = {
        "max_total_time": seconds,
        "max_len": 1 << 14,
        "timeout": 20 * CPU_SECONDS,  # for a loop in compiled code, which TooSlow cannot stop
        "artifact_prefix": f"{folder}/faults/",
        "print_final_stats": 1,
    }
    flags = [f"-{name}={value}" for name, value in options.items()]
    atheris.Setup([parser, str(folder / "corpus"), *flags], check, custom_mutator=mutate)
    atheris.Fuzz()


def supervise(parser, folder, seconds):
    """Report on one parser's run. Returns whether it was clean."""
    for part in ("corpus", "faults"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    # Each thread reserves address space, which would count against the cap.
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, __file__, parser, f"--seconds={seconds}", f"--into={folder}"]
    start = time.monotonic()
    with open(folder / "log", "wb") as log:
        child = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
    inputs = re.findall(rb"number_of_executed_units: (\d+)", (folder / "log").read_bytes())
    faults = sorted((folder / "faults").iterdir())
    print(
        f"{parser}: {int(inputs[-1]) if inputs else 0:,} inputs in {time.monotonic() - start:.0f} s "
        f"({usage.ru_utime + usage.ru_stime:.0f} s of CPU), {len(faults)} faults",
        *faults,
        *([f"It stopped early: see {folder / 'log'}"] if status else []),
        sep="\n  ",
        flush=True,
    )
    return not (status or faults)


def main():
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("parsers", nargs="*", default=PARSERS, metavar="PARSER", help=f"{PARSERS}")
    command.add_argument("--seconds", type=int, default=600, help="for each parser")
    command.add_argument("--folder", type=Path, default=Path("build/fuzz"), help="for the results")
    command.add_argument("--replay", type=Path, metavar="FILE", help="an input of the one parser")
    command.add_argument("--into", type=Path, help=argparse.SUPPRESS)
    given = command.parse_args()
    if given.replay:
        importlib.import_module(f"fuzz_{given.parsers[0]}").check(given.replay.read_bytes())
    elif given.into:
        fuzz(given.parsers[0], given.into, given.seconds)
    else:
        clean = [supervise(name, given.folder / name, given.seconds) for name in given.parsers]
        sys.exit(not all(clean))


if __name__ == "__main__":
    main()
