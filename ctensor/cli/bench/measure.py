"""Timing one workload on several libraries, and what the times add up to."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ctensor.cli.bench.agreement import difference
from ctensor.cli.bench.worker import Failure, Worker


@dataclass
class Row:
    """One workload. Each field is by library."""

    workload: str
    seconds: dict[str, list[float]] = field(default_factory=dict)  # One for each round.
    failures: dict[str, str] = field(default_factory=dict)
    differences: dict[str, str] = field(default_factory=dict)

    @property
    def group(self) -> str:
        return self.workload.partition("/")[0]

    @property
    def name(self) -> str:
        return self.workload.partition("/")[2]

    def median(self, library: str) -> float | None:
        return statistics.median(self.seconds[library]) if library in self.seconds else None

    def speedup(self, library: str) -> float | None:
        """That library's time over ctensor's. Results that differ earn none."""
        if library in self.differences or not {library, "ctensor"} <= set(self.seconds):
            return None
        return median_ratio(self.seconds[library], self.seconds["ctensor"])

    def problem(self, library: str) -> str | None:
        """One word for why that library has no speed-up, if it should have had one."""
        if library in self.failures or "ctensor" in self.failures:
            return "failed"
        return "differs" if library in self.differences else None


def measure(workload: str, workers: Sequence[Worker], rounds: int) -> Row:
    """The libraries take short turns, so that a machine whose speed drifts affects them all."""
    row, outcomes = Row(workload), {}
    for worker in workers:
        try:
            outcomes[worker.library] = worker.prepare(workload)
            row.seconds[worker.library] = []
        except Failure as failure:
            row.failures[worker.library] = str(failure)
    for library, outcome in outcomes.items():
        if "ctensor" in outcomes and (found := difference(outcome, outcomes["ctensor"])):
            row.differences[library] = found
    for turn in range(rounds):
        for worker in reversed(workers) if turn % 2 else workers:
            try:
                if worker.library in row.seconds:
                    row.seconds[worker.library].append(worker.seconds())
            except Failure as failure:
                row.failures[worker.library] = str(failure)
                del row.seconds[worker.library]
    return row


def median_ratio(above: Sequence[float], below: Sequence[float]) -> float:
    """Each ratio is taken within a round, where drift cancels."""
    return statistics.median(a / b for a, b in zip(above, below, strict=True))


def speedups(rows: Sequence[Row], library: str) -> dict[str, float]:
    return {row.workload: ratio for row in rows if (ratio := row.speedup(library))}


def mean_speedup(rows: Sequence[Row], library: str) -> float | None:
    ratios = speedups(rows, library)
    return statistics.geometric_mean(ratios.values()) if ratios else None


@dataclass
class Report:
    hardware: str
    versions: Mapping[str, str]  # By library, with ctensor first.
    rows: list[Row]

    @property
    def rivals(self) -> list[str]:
        return list(self.versions)[1:]

    @property
    def groups(self) -> dict[str, list[Row]]:
        names = dict.fromkeys(row.group for row in self.rows)
        return {name: [row for row in self.rows if row.group == name] for name in names}
