"""The command itself: choose the workloads and libraries, measure, report and judge."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from tqdm import tqdm

import ctensor
from ctensor.cli.bench import chart, hardware, text
from ctensor.cli.bench.libraries import TITLES
from ctensor.cli.bench.measure import Report, mean_speedup, measure, speedups
from ctensor.cli.bench.worker import Failure, Worker
from ctensor.cli.bench.workloads import GROUPS, WORKLOADS


def bench(options: Namespace) -> None:
    names, device = select(options.names), str(options.device)
    if options.list:
        print(*names, sep="\n")
        return
    if device != "cpu" and "stand-in" in (gpu := ctensor.cuda.get_device_name(device)):
        _refuse(f"{gpu} is not a GPU, so its timings would mean nothing")
    for path in filter(None, [options.json, options.chart]):
        _require_writable(path)
    judged = (options.against or ["torch"])[0] if options.mean or options.each else None
    hardware.warn_if_busy()

    with ExitStack() as stack:
        workers = [stack.enter_context(worker) for worker in _workers(options, device, judged)]
        versions = {worker.library: worker.version for worker in workers}
        report = Report(hardware.describe(device, options.threads), versions, [])
        _run(report, names, workers, options.rounds)

    if options.json:
        options.json.write_text(text.as_json(report), encoding="utf-8")
    if options.chart:
        options.chart.write_text(chart.as_svg(report), encoding="utf-8")
    if complaints := list(judge(report, judged, options.mean, options.each)):
        sys.exit("\n".join(f"ctensor bench: {complaint}" for complaint in complaints))


def select(wanted: Sequence[str]) -> list[str]:
    """Each word is a group, a workload in any group, or group/workload."""
    spellings = {name: {name, *name.split("/")} for name in WORKLOADS}
    for word in wanted:
        if not any(word in ways for ways in spellings.values()):
            groups = ", ".join(GROUPS)
            _refuse(f"{word!r} is neither a group ({groups}) nor a workload (see --list)")
    chosen = [name for name, ways in spellings.items() if not wanted or ways & set(wanted)]
    return sorted(chosen, key=lambda name: GROUPS.index(name.partition("/")[0]))


def judge(report: Report, library: str | None, mean: float, each: float) -> Iterator[str]:
    """Every reason to exit with an error. The bounds are for the speed-ups over `library`."""
    for row in report.rows:
        yield from (f"{row.workload} failed on {TITLES[x]}" for x in row.failures)
        yield from (f"{row.workload} differs from {TITLES[x]}" for x in row.differences)
    if library is None:
        return
    over = f"over {TITLES[library]}"
    for group, rows in report.groups.items():
        if (reached := mean_speedup(rows, library)) is None:
            yield f"{group} has no speed-up {over} to hold to the bounds"
        elif reached < mean:
            yield f"{group} has a mean speed-up of {reached:.2f} {over}, under {mean:g}"
        for name, ratio in speedups(rows, library).items():
            if ratio < each:
                yield f"{name} has a speed-up of {ratio:.2f} {over}, under {each:g}"


def _workers(options: Namespace, device: str, judged: str | None) -> Iterator[Worker]:
    """Start each library. One that nobody asked for by name is left out if it cannot start."""
    required = ["ctensor", *(options.against or []), judged]
    installed = [x for x in TITLES if x == judged or find_spec(x)]
    rivals = installed if options.against is None else options.against
    for library in dict.fromkeys(["ctensor", *rivals]):
        worker = Worker(library, device, options.threads, options.timeout)
        try:
            worker.start()
        except Failure as failure:
            if library in required:
                _refuse(f"{TITLES[library]} cannot run: {failure}")
            print(f"Leaving out {TITLES[library]}: {failure}", file=sys.stderr)
        else:
            yield worker


def _run(report: Report, names: list[str], workers: list[Worker], rounds: int) -> None:
    """Fill in the report, and print each group's table as soon as it is whole."""
    print(report.hardware, text.versions(report), sep="\n", flush=True)
    with tqdm(total=len(names), unit="workload", leave=False, disable=None) as progress:
        for group in dict.fromkeys(name.partition("/")[0] for name in names):
            for name in (name for name in names if name.startswith(f"{group}/")):
                progress.set_description(name)
                able = [worker for worker in workers if worker.library in WORKLOADS[name].builds]
                report.rows.append(measure(name, able, rounds))
                progress.update()
            progress.write("\n".join(["", *text.table(report, group)]))
            sys.stdout.flush()


def _require_writable(path: Path) -> None:
    """Find out now, and not after minutes of measuring."""
    target = path if path.exists() else path.parent
    if path.is_dir() or not path.parent.is_dir() or not os.access(target, os.W_OK):
        _refuse(f"cannot write the file {path}")


def _refuse(reason: str) -> NoReturn:
    print(f"ctensor bench: {reason}", file=sys.stderr)
    sys.exit(2)
