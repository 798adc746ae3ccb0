"""A described graph as a text tree, Mermaid, DOT and SVG."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Callable, Iterator

from ctensor.explain import _svg
from ctensor.explain._description import Description, Vertex
from ctensor.explain._folding import modules_of
from ctensor.explain._modules import parent
from ctensor.explain._placement import ARROW_LENGTH, Box, Spline, place
from ctensor.explain._svg import FAINT, LINE_HEIGHT, PADDING, RULE, printable

# The fill and the outline of each kind of vertex.
_COLOURS = {
    "op": ("#eef3fd", "#5b7fc7"),
    "leaf": ("#e9f7ee", "#3f9560"),
    "module": ("#fdf3e1", "#c08a2d"),
    "rest": ("#f1f2f4", RULE),
}
_DEEPEST = 12  # level of the text tree, below which a branch starts again from the margin


def as_text(description: Description) -> str:
    """A node that several edges lead to is written out at the first."""
    lines, written = [], set()
    trees = deque(description.roots)
    while trees:
        pending = [(trees.popleft(), "", "")]
        while pending:
            number, lead, indent = pending.pop()
            vertex = description.vertices[number]
            title, *details = vertex.numbered_label()
            if number in written:
                lines += [f"{lead}{title} (see above)"] if lead else []
            elif len(indent) > 3 * _DEEPEST and vertex.edges:
                lines.append(f"{lead}{title} (see below)")
                trees.append(number)
            else:
                written.add(number)
                lines.append(f"{lead}{title}  {'; '.join(details)}".rstrip())
                for later, edge in enumerate(reversed(vertex.edges)):
                    branch, below = ("├─ ", "│  ") if later else ("└─ ", "   ")
                    label = printable(description.edge_label(edge))
                    lead = indent + branch + (f"{label}: " if label else "")
                    pending.append((edge.target, lead, indent + below))
    return "\n".join(lines)


def _nested(
    description: Description,
    declare: Callable[[Vertex], str],
    opening: Callable[[int, str], str],
    closing: str,
) -> list[str]:
    """The vertices' declarations, inside a block for each module."""
    paths = modules_of(description)
    blocks: dict[str, list[str]] = {path: [] for path in ["", *paths]}
    for vertex in description.vertices.values():
        blocks[vertex.module].append(declare(vertex))
    for index, path in reversed(list(enumerate(paths))):
        inside = [f"  {line}" for line in blocks[path]]
        blocks[parent(path)] += [opening(index, path), *inside, closing]
    return blocks[""]


def _links(description: Description) -> Iterator[tuple[int, int, str]]:
    for vertex in description.vertices.values():
        for edge in vertex.edges:
            yield vertex.number, edge.target, description.edge_label(edge)


def as_mermaid(description: Description) -> str:
    def quoted(*lines: str) -> str:
        # Mermaid reads HTML, Markdown and its own directives even inside quotes.
        unsafe = r"[^\w .,=\[\]()→-]|(?<![^\W_])_|_(?![^\W_])"
        escaped = (re.sub(unsafe, lambda c: f"#{ord(c[0])};", printable(x)) for x in lines)
        return f'"{"<br/>".join(escaped)}"'

    lines = _nested(
        description,
        lambda vertex: f"n{vertex.number}[{quoted(*vertex.numbered_label())}]:::{vertex.kind}",
        lambda index, path: f"subgraph m{index} [{quoted(path)}]",
        "end",
    )
    for source, target, label in _links(description):
        lines.append(f"n{source} -->{f'|{quoted(label)}|' if label else ''} n{target}")
    for kind, (fill, outline) in _COLOURS.items():
        lines.append(f"classDef {kind} fill:{fill},stroke:{outline},color:{_svg.INK}")
    return "\n  ".join(["flowchart TB", *lines]) + "\n"


def as_dot(description: Description) -> str:
    def quoted(*lines: str) -> str:
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
        return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'

    def declare(vertex: Vertex) -> str:
        fill, outline = _COLOURS[vertex.kind]
        label = quoted(*vertex.numbered_label())
        return f'n{vertex.number} [label={label}, fillcolor="{fill}", color="{outline}"]'

    lines = [
        'graph [fontname="monospace", fontsize=10, labeljust=l, style=rounded]',
        'node [fontname="monospace", fontsize=10, shape=box, style="filled,rounded"]',
        'edge [fontname="monospace", fontsize=9]',
    ]
    lines += _nested(
        description, declare, lambda i, path: f"subgraph cluster{i} {{ label={quoted(path)}", "}"
    )
    lines += [f"n{a} -> n{b} [label={quoted(label)}]" for a, b, label in _links(description)]
    return "\n  ".join(["digraph backward {", *lines]) + "\n}\n"


def as_svg(description: Description) -> str:
    placement = place(description)
    parts = []
    for path, box in placement.clusters.items():
        parts.append(_rectangle(box, fill="#c08a2d", fill_opacity=0.06, stroke="#dcc08c"))
        parts.append(_svg.text(box.x + PADDING, box.y + 12, path, "#8a6116"))
    for spline in placement.splines:
        parts += _arrow(spline, description.edge_label(spline.edge))
    for number, box in placement.boxes.items():
        parts += _labelled_box(description.vertices[number], box)
    return _svg.document(placement.width, placement.height, parts)


def _rectangle(box: Box, **attributes: str | float) -> str:
    return _svg.element("rect", **box._asdict(), rx=6, **attributes)


def _labelled_box(vertex: Vertex, box: Box) -> Iterator[str]:
    fill, outline = _COLOURS[vertex.kind]
    title, *details = vertex.numbered_label()
    x, y = box.x + PADDING, box.y + (PADDING + LINE_HEIGHT) / 2
    yield _rectangle(box, fill=fill, stroke=outline)
    yield _svg.text(x, y, title, font_weight="bold")
    for row, detail in enumerate(details, 1):
        yield _svg.text(x, y + row * LINE_HEIGHT, detail, FAINT)


def _arrow(spline: Spline, label: str) -> Iterator[str]:
    (x, y), (tip_x, tip_y) = spline.points[-1], spline.tip
    angle = math.degrees(math.atan2(tip_y - y, tip_x - x))
    turn = f"translate({x:g} {y:g}) rotate({angle:.1f})"
    yield _svg.element("path", d=spline.path(), fill="none", stroke=FAINT)
    yield _svg.element("path", d=f"M0,-3 L{ARROW_LENGTH + 1},0 L0,3 Z", transform=turn, fill=FAINT)
    if spline.label_at is not None:
        yield _svg.text(*spline.label_at, label, FAINT, text_anchor="middle")
