"""The pieces that the pictures are made of. All text passes through `printable` and is escaped."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Iterable

FONT_SIZE, LINE_HEIGHT, PADDING = 12, 15, 8
CHARACTER_WIDTH = 0.605 * FONT_SIZE
INK, FAINT, RULE = "#1f2430", "#5b6474", "#9aa3b2"

_MARGIN = 12


def printable(text: str) -> str:
    """With line breaks and other control characters spelled as in Python."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def text_width(text: str) -> float:
    columns = sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in printable(text))
    return columns * CHARACTER_WIDTH


def element(tag: str, content: str = "", /, **attributes: str | float) -> str:
    """`content` is markup. An underscore in an attribute's name stands for a hyphen."""
    pairs = "".join(
        f' {name.replace("_", "-")}="{value if isinstance(value, str) else round(value, 2)}"'
        for name, value in attributes.items()
    )
    return f"<{tag}{pairs}>{content}</{tag}>"


def text(x: float, y: float, words: str, fill: str = INK, **attributes: str | float) -> str:
    """`y` is the middle of the line."""
    content = html.escape(printable(words))
    return element("text", content, x=x, y=y + 0.35 * FONT_SIZE, fill=fill, **attributes)


def document(width: float, height: float, parts: Iterable[str]) -> str:
    """It has its own background and no style sheet or ids, so it can be put into any page."""
    width, height = round(width) + 2 * _MARGIN, round(height) + 2 * _MARGIN
    paper = element("rect", x=-_MARGIN, y=-_MARGIN, width=width, height=height, rx=6, fill="#fff")
    return element(
        "svg",
        "\n".join(["", paper, *parts, ""]),
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"{-_MARGIN} {-_MARGIN} {width} {height}",
        font_family="Menlo, Consolas, 'DejaVu Sans Mono', monospace",
        font_size=FONT_SIZE,
    )
