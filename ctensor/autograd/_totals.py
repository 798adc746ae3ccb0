"""Adding up the profiler's events by name, and printing the sums."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence

from ctensor.autograd._timeline import Event, Kind, Shapes


@dataclasses.dataclass(frozen=True)
class Total:
    """All the events of one name, or of one name and `shapes`."""

    name: str
    kind: Kind
    shapes: Shapes | None
    calls: int
    seconds: float
    allocated: int
    peak: int
    """The largest of their peaks."""
    inside: list[Total] = dataclasses.field(repr=False)
    """What ran directly inside them. Its time and memory are part of theirs."""

    @property
    def own_seconds(self) -> float:
        return self.seconds - sum(part.seconds for part in self.inside)

    @property
    def own_allocated(self) -> int:
        return self.allocated - sum(part.allocated for part in self.inside)


def totals(events: Iterable[Event], by_shapes: bool) -> list[Total]:
    """The slowest comes first."""
    groups: dict[tuple[str, Kind, Shapes | None], list[Event]] = {}
    for event in events:
        key = event.name, event.kind, event.shapes if by_shapes else None
        groups.setdefault(key, []).append(event)
    found = [
        Total(
            *key,
            calls=len(group),
            seconds=sum(event.seconds for event in group),
            allocated=sum(event.allocated for event in group),
            peak=max(event.peak for event in group),
            inside=totals((child for event in group for child in event.children), by_shapes),
        )
        for key, group in groups.items()
    ]
    return sorted(found, key=lambda total: -total.seconds)


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def size(nbytes: int) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if nbytes >= scale:
            return f"{nbytes / scale:.1f} {unit}"
    return f"{nbytes} B"


def label(total: Total) -> str:
    return " ".join([total.name, *(str(list(shape)) for shape in total.shapes or ())])


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """The first column is flush left, and the others flush right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, figures, others)]).rstrip()
        for name, *figures in rows
    )
