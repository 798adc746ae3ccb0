"""`profile`: the time and the memory of each op, forward and backward."""

from __future__ import annotations

from collections.abc import Iterator

from ctensor.autograd._timeline import Event, Profiler
from ctensor.autograd._totals import Total, aligned, duration, label, size, totals

_ORDERS = ("seconds", "calls", "allocated", "peak")


class profile(Profiler):
    """Measure the ops and backward nodes that this thread runs inside a `with` block.

    Print it afterwards, or call `table` or `export_chrome_trace`. It waits for the GPU before and
    after each op, so that a kernel's time goes to the op that launched it.
    """

    def totals(self, by_shapes: bool = False) -> list[Total]:
        """One for each op and each kind of node, slowest first. No time or byte is in two of them."""
        return totals(_outermost_calls(self.whole), by_shapes)

    def ranges(self) -> list[Total]:
        """One for each name that was given to `record_function`."""
        return totals((it for it in self.whole.descendants() if it.kind == "range"), False)

    def table(
        self, sort_by: str = "seconds", limit: int | None = 20, by_shapes: bool = False
    ) -> str:
        """The first `limit` totals by "seconds", "calls", "allocated" or "peak", and the ranges.

        What ran inside a node or a custom Function is indented under it.
        """
        if sort_by not in _ORDERS:
            raise ValueError(f"sort_by must be one of {', '.join(_ORDERS)}, not {sort_by!r}")
        if limit is not None and limit < 0:
            raise ValueError(f"limit must be None or at least 0, not {limit}")
        found = sorted(self.totals(by_shapes), key=lambda total: -getattr(total, sort_by))
        seconds = sum(total.seconds for total in found)
        rows = [["Name", "Kind", "Calls", "Time", "Share", "Allocated", "Peak"]]
        for total in found[:limit]:
            rows.append(_row(label(total), total, f"{total.seconds / (seconds or 1):.1%}"))
            rows += [_row(f"  {label(part)}", part) for part in total.inside]
        if hidden := len(found) - len(found[:limit]):
            rows.append([f"and {hidden} more"] + [""] * (len(rows[0]) - 1))
        rows += [_row(label(total), total) for total in self.ranges()]
        backward = sum(total.seconds for total in found if total.kind == "backward")
        summary = (
            f"Ops took {duration(seconds - backward)} and backward nodes {duration(backward)}, of "
            f"{duration(self.whole.seconds)} in all. Tensors took {size(self.whole.allocated)}, "
            f"with a peak of {size(self.whole.peak)}."
        )
        return f"{aligned(rows)}\n{summary}"

    def __repr__(self) -> str:
        return "<profile with no results yet>" if self._whole is None else self.table()


def _outermost_calls(event: Event) -> Iterator[Event]:
    for child in event.children:
        yield from _outermost_calls(child) if child.kind == "range" else [child]


def _row(name: str, total: Total, share: str = "") -> list[str]:
    time, sizes = duration(total.seconds), map(size, (total.allocated, total.peak))
    return [name, total.kind, str(total.calls), time, share, *sizes]
