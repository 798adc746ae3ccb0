"""A report as a table, and as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator

from ctensor.cli.bench.libraries import TITLES
from ctensor.cli.bench.measure import Report, Row, mean_speedup

NAME_WIDTH, TIME_WIDTH, RATIO_WIDTH = 22, 12, 9


def versions(report: Report) -> str:
    return ", ".join(f"{TITLES[name]} {version}" for name, version in report.versions.items())


def ratio_text(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else "-"


def table(report: Report, group: str) -> Iterator[str]:
    rows, rivals = report.groups[group], report.rivals

    def line(name: str, ours: str, theirs: list[tuple[str, str]]) -> str:
        cells = "".join(f" {time:>{TIME_WIDTH}} {ratio:>{RATIO_WIDTH}}" for time, ratio in theirs)
        return f"{name:{NAME_WIDTH}}{ours:>{TIME_WIDTH}}{cells}".rstrip()

    yield line(group, "ctensor µs", [(f"{TITLES[x]} µs", "speed-up") for x in rivals])
    for row in rows:
        cells = [
            (_time(row, x), "differs" if x in row.differences else ratio_text(row.speedup(x)))
            for x in rivals
        ]
        yield line(f"  {row.name}", _time(row, "ctensor"), cells)
    if rivals:
        yield line(
            "  geometric mean", "", [("", ratio_text(mean_speedup(rows, x))) for x in rivals]
        )
    for row in rows:
        for library, reason in [*row.failures.items(), *row.differences.items()]:
            yield f"  {row.name} on {TITLES[library]}: {reason}"


def _time(row: Row, library: str) -> str:
    if (seconds := row.median(library)) is None:
        return "failed" if library in row.failures else "-"
    return f"{seconds * 1e6:,.{2 if seconds < 1e-4 else 0}f}"


def as_json(report: Report) -> str:
    def workload(row: Row) -> dict[str, object]:
        return {
            "seconds": {library: row.median(library) for library in row.seconds},
            "speedup": {x: row.speedup(x) for x in report.rivals if x in row.seconds},
            "rounds": row.seconds,
            "failures": row.failures,
            "differences": row.differences,
        }

    groups = {
        group: {
            "mean_speedup": {library: mean_speedup(rows, library) for library in report.rivals},
            "workloads": {row.name: workload(row) for row in rows},
        }
        for group, rows in report.groups.items()
    }
    whole = {"hardware": report.hardware, "versions": report.versions, "groups": groups}
    return json.dumps(whole, indent=2) + "\n"
