"""A report as an SVG chart: a line for each workload, and a mark for each library's ratio."""

from __future__ import annotations

import math
from collections.abc import Iterator
from html import escape

from ctensor.cli.bench.libraries import TITLES
from ctensor.cli.bench.measure import Report, Row, mean_speedup
from ctensor.cli.bench.text import ratio_text, versions

MARGIN, PLOT_LEFT, PLOT_RIGHT, COLUMN, LINE = 16, 180, 660, 68, 18
# Each library has a shape as well as a colour, for readers who cannot tell the colours apart.
MARKS = {
    "torch": "m-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
    "numpy": "m-4-4h8v8h-8z",
    "jax": "m0-5l5.5 9.5h-11z",
}
STYLE = """
text{font:12px system-ui,sans-serif;fill:#1f2328} .strong{font-weight:bold} .title{font-size:16px}
.page{fill:#fff} .losses{fill:#cf222e;opacity:.08} .rule{stroke:#888;opacity:.25}
.parity{stroke:#888} .faint{fill:#59636e} .loss{fill:#cf222e}
.torch{fill:#0969da} .numpy{fill:#c77700} .jax{fill:#1a8a6b}
@media (prefers-color-scheme:dark){
text{fill:#e6edf3} .page{fill:#0d1117} .losses{fill:#ff7b72;opacity:.13} .faint{fill:#9198a1}
.loss{fill:#ff7b72} .torch{fill:#58a6ff} .numpy{fill:#e3a53a} .jax{fill:#4cc9a4}}
"""


def as_svg(report: Report) -> str:
    chart = Chart(report)
    width = PLOT_RIGHT + COLUMN * len(report.rivals) + 2 * MARGIN
    parts = [
        _text(MARGIN, 28, "How many times faster ctensor is", "strong title"),
        _text(MARGIN, 48, report.hardware, "faint"),
        _text(MARGIN, 64, versions(report), "faint"),
    ]
    top = 100
    for group, rows in report.groups.items():
        parts += chart.panel(group, rows, top)
        top += LINE * (len(rows) + 4)
    size = f'width="{width}" height="{top - LINE}"'
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width} {top - LINE}" role="img">',
        "<title>ctensor's speed-up on each workload, on a logarithmic axis</title>",
        f'<style>{STYLE}</style><rect class="page" {size}/>', *parts, "</svg>\n",
    ])  # fmt: skip


class Chart:
    def __init__(self, report: Report) -> None:
        self.rivals = report.rivals
        ratios = [r for row in report.rows for x in self.rivals if (r := row.speedup(x))]
        # The side of the losses is always in view, so that its being empty can be seen.
        self.low, self.high = min([0.5, *ratios]) / 1.3, max([2, *ratios]) * 1.3
        leading = (1, 2, 5) if self.high / self.low < 1e4 else (1,)
        ticks = (digit * 10.0**power for power in range(-6, 7) for digit in leading)
        self.ticks = [tick for tick in ticks if self.low < tick < self.high]

    def x(self, ratio: float) -> float:
        share = math.log(ratio / self.low) / math.log(self.high / self.low)
        return round(PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT), 1)

    def panel(self, group: str, rows: list[Row], y: int) -> Iterator[str]:
        top, height = y + LINE // 2, LINE * (len(rows) + 1)
        yield _text(MARGIN, y + 4, group, "strong title")
        size = f'width="{self.x(1) - PLOT_LEFT:.1f}" height="{height}"'
        yield f'<rect class="losses" x="{PLOT_LEFT}" y="{top}" {size}/>'
        yield _text(self.x(1) - 6, top + height + 14, "← slower", "loss", "end")
        yield _text(self.x(1) + 6, top + height + 14, "faster →", "faint")
        for tick in self.ticks:
            style = "parity" if tick == 1 else "rule"
            yield f'<path class="{style}" d="M{self.x(tick)} {top}v{height}"/>'
            yield _text(self.x(tick), y + 4, f"{tick:g}x", "faint", "middle")
        for column, library in enumerate(self.rivals, 1):
            yield _mark(library, _column(column) - 5, y - 15)
            yield _text(_column(column), y + 4, TITLES[library], f"strong {library}", "end")
        for row in rows:
            y += LINE
            cells = [row.speedup(x) or row.problem(x) for x in self.rivals]
            yield from self.line(row.name, cells, y, "")
        means = [mean_speedup(rows, library) for library in self.rivals]
        yield from self.line("geometric mean", list(means), y + LINE, "strong")

    def line(self, name: str, cells: list[float | str | None], y: int, style: str) -> Iterator[str]:
        """A cell is a speed-up, or a word for what went wrong."""
        yield _text(MARGIN, y + 4, name, style)
        yield f'<path class="rule" d="M{PLOT_LEFT} {y}H{PLOT_RIGHT}"/>'
        for column, (library, cell) in enumerate(zip(self.rivals, cells, strict=True), 1):
            words = cell if isinstance(cell, str) else ratio_text(cell)
            lost = isinstance(cell, str) or (cell is not None and cell < 1)
            yield _text(_column(column), y + 4, words, f"{style} loss" if lost else style, "end")
            if isinstance(cell, float):
                yield _mark(library, self.x(cell), y)


def _column(number: int) -> int:
    return PLOT_RIGHT + MARGIN + COLUMN * number


def _mark(library: str, x: float, y: float) -> str:
    return f'<path class="{library}" opacity=".85" d="M{x} {y}{MARKS[library]}"/>'


def _text(x: float, y: float, words: str, style: str, anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'
