"""The chart of one storage, as text and as SVG."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctensor.explain import _svg
from ctensor.explain._svg import CHARACTER_WIDTH, FAINT, LINE_HEIGHT, RULE, text_width

_COLUMNS = 88  # of characters, after which a map continues below
_ROW_HEIGHT = 22
_COLOURS = ("#5b8def", "#f0a03c", "#4cb782", "#d873b8", "#9b87e8", "#e8705f")


class Cell(NamedTuple):
    label: str  # the index of the tensor's element that lies here
    share: float  # of the cell's places that the tensor uses


class Chart(NamedTuple):
    """A large storage has several places in a cell, and then shows no indices or values."""

    title: str
    table: list[list[str]]  # a heading, and then a row for each tensor that starts with its name
    rows: list[list[Cell]]
    values: Sequence[str] = ()
    per_cell: int = 1

    @property
    def names(self) -> list[str]:
        return [row[0] for row in self.table[1:]]

    @property
    def margin(self) -> int:
        """The characters before the table's second column and before the map."""
        return max(map(len, [*self.names, "place"])) + 2

    @property
    def cell_width(self) -> int:
        texts = [*self.values, *(cell.label for row in self.rows for cell in row)]
        return max(2, *map(len, texts)) + 1 if self.values else 1

    def bands(self) -> list[range]:
        """The cells of each stretch of the map that fits across the page."""
        count = len(self.rows[0])
        across = max(1, _COLUMNS // self.cell_width)
        across = across if count <= across else 1 << across.bit_length() - 1
        return [range(start, min(start + across, count)) for start in range(0, count, across)]

    def table_lines(self) -> list[str]:
        widths = [max(map(len, column)) + 2 for column in zip(*self.table, strict=True)]
        widths[0] = self.margin
        return ["".join(map(str.ljust, row, widths)).rstrip() for row in self.table]


def as_text(charts: list[Chart]) -> str:
    return "\n\n".join("\n".join(map(str.rstrip, _text_lines(chart))) for chart in charts)


def _text_lines(chart: Chart) -> Iterator[str]:
    def line(name: str, texts: Sequence[object]) -> str:
        return name.ljust(chart.margin) + "".join(str(x).ljust(chart.cell_width) for x in texts)

    yield chart.title
    yield from chart.table_lines()
    for band in chart.bands():
        yield ""
        if chart.values:
            yield line("place", band)
            yield line("value", [chart.values[place] for place in band])
        else:
            yield line("", [f"each mark is {chart.per_cell:,} places: █ all used, ▒ some, · none"])
        for name, row in zip(chart.names, chart.rows, strict=True):
            yield line(name, [row[place].label or _mark(row[place].share) for place in band])


def _mark(share: float) -> str:
    return "·" if share == 0 else "█" if share == 1 else "▒"


class _Page:
    """Things drawn one below another."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.width = self.y = 0.0

    def write(self, column: float, words: str, fill: str = _svg.INK, **style: str) -> None:
        x = column * CHARACTER_WIDTH
        self.parts.append(_svg.text(x, self.y + _ROW_HEIGHT / 2, words, fill, **style))
        self.width = max(self.width, x + text_width(words))

    def cell(self, column: float, columns: float, words: str, fill: str, opacity: float) -> None:
        x, width = column * CHARACTER_WIDTH, columns * CHARACTER_WIDTH
        box = {"x": x, "y": self.y + 1, "width": width, "height": _ROW_HEIGHT - 2}
        self.parts.append(
            _svg.element(
                "rect", **box, fill=fill, fill_opacity=opacity, stroke=RULE, stroke_width=0.5
            )
        )
        if words:
            self.write(column + columns / 2, words, text_anchor="middle")
        self.width = max(self.width, x + width)


def as_svg(charts: list[Chart]) -> str:
    page = _Page()
    for chart in charts:
        page.y += LINE_HEIGHT if page.parts else 0
        page.write(0, chart.title, font_weight="bold")
        for row, line in enumerate(chart.table_lines()):
            page.y += _ROW_HEIGHT if row == 0 else LINE_HEIGHT
            page.write(0, line, FAINT if row == 0 else _svg.INK, style="white-space: pre")
        page.y += _ROW_HEIGHT
        for band in chart.bands():
            _draw_band(page, chart, band)
    return _svg.document(page.width, page.y, page.parts)


def _draw_band(page: _Page, chart: Chart, band: range) -> None:
    width = chart.cell_width + 0.5
    columns = {place: chart.margin + (place - band.start) * width for place in band}
    page.write(0, "place", FAINT)
    if chart.values:
        for place, column in columns.items():
            page.write(column + width / 2, str(place), FAINT, text_anchor="middle")
        page.y += _ROW_HEIGHT
        page.write(0, "value", FAINT)
        for place, column in columns.items():
            page.cell(column, width, chart.values[place], RULE, 0.2)
    else:
        for place in band[::16]:
            page.write(columns[place], f"{place * chart.per_cell:,}", FAINT)
    for name, row, colour in zip(chart.names, chart.rows, itertools.cycle(_COLOURS)):
        page.y += _ROW_HEIGHT
        page.write(0, name)
        for place, column in columns.items():
            label, share = row[place]
            page.cell(column, width, label, colour, 0.15 + 0.45 * share if share else 0)
    page.y += _ROW_HEIGHT + 4
