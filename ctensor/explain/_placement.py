"""Where Graphviz puts each vertex, edge and module. Units are pixels, and y grows downwards.

Graphviz is given only sizes, never the user's text, so the result depends on no installed font.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ctensor.explain._description import Description, Edge, Vertex
from ctensor.explain._folding import modules_of
from ctensor.explain._long_edges import too_long
from ctensor.explain._modules import parent
from ctensor.explain._svg import LINE_HEIGHT, PADDING, text_width

Point = tuple[float, float]

_INCH = 72
ARROW_LENGTH = 7


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Spline(NamedTuple):
    """`points` are a start and then three for each cubic Bézier curve. An arrowhead goes on to `tip`."""

    source: int
    edge: Edge
    points: list[Point]
    tip: Point
    label_at: Point | None  # the label's centre, if it has one

    def path(self) -> str:
        """As SVG's `d` attribute."""
        start, *controls = (f"{x:g},{y:g}" for x, y in self.points)
        return f"M{start} C{' '.join(controls)}"


class Placement(NamedTuple):
    width: float
    height: float
    boxes: dict[int, Box]  # by the vertex's number
    splines: list[Spline]
    clusters: dict[str, Box]  # by the module's path, with a line free at the top left for that


def label_size(vertex: Vertex) -> tuple[float, float]:
    """The width and height that its `numbered_label()` needs in a 12-pixel monospace font."""
    lines = vertex.numbered_label()
    return max(map(text_width, lines)) + 2 * PADDING, len(lines) * LINE_HEIGHT + PADDING


def place(
    description: Description,
    size_of: Callable[[Vertex], tuple[float, float]] = label_size,
    direction: str = "TB",
) -> Placement:
    """`direction` is the way that gradients flow: "TB" is top to bottom, or "BT", "LR" or "RL"."""
    unrouted = too_long(description)
    links = [(v.number, edge) for v in description.vertices.values() for edge in v.edges]
    # Without `newrank`, modules that take turns in a loop can make Graphviz abort the process.
    graph = _new_graph(newrank=True, rankdir=direction, ranksep=0.22, nodesep=0.25)
    graph.node_attr.update(shape="box", fixedsize="true", label="")
    graph.edge_attr.update(arrowsize=ARROW_LENGTH / 10)
    scopes = {"": graph}
    for path in modules_of(description):
        scopes[path] = scopes[parent(path)].add_subgraph(
            name=f"cluster{len(scopes)}", label=_blank(path), labeljust="l"
        )
    for vertex in description.vertices.values():
        width, height = size_of(vertex)
        scopes[vertex.module].add_node(vertex.number, width=width / _INCH, height=height / _INCH)
    for index, (source, edge) in enumerate(links):
        if (source, edge) not in unrouted:
            label = _blank(description.edge_label(edge))
            graph.add_edge(source, edge.target, key=index, id=index, label=label)
    placement = _read(json.loads(graph.draw(format="json0", prog="dot")), links, list(scopes))
    return _with_arcs(placement, sorted(unrouted), direction in ("LR", "RL"))


def _new_graph(**attributes: Any) -> Any:
    try:
        import pygraphviz
    except ImportError as error:
        raise ImportError(
            "drawing a graph needs pygraphviz: pip install pygraphviz. "
            "Its text, Mermaid and DOT forms need nothing."
        ) from error
    return pygraphviz.AGraph(directed=True, strict=False, **attributes)


def _blank(text: str) -> str:
    """A label that only takes up the room of `text`."""
    size = f'width="{round(text_width(text)) + PADDING}" height="{LINE_HEIGHT}"'
    return f'<<table border="0" fixedsize="true" {size}><tr><td></td></tr></table>>' if text else ""


def _read(drawn: dict[str, Any], links: list[tuple[int, Edge]], paths: list[str]) -> Placement:
    _, _, width, height = _numbers(drawn["bb"])

    def point(text: str) -> Point:
        x, y = _numbers(text)
        return x, round(height - y, 2)

    boxes, clusters, splines = {}, {}, []
    for item in drawn["objects"]:
        if item["name"].startswith("cluster"):
            left, bottom, right, top = _numbers(item["bb"])
            path = paths[int(item["name"].removeprefix("cluster"))]
            clusters[path] = Box(left, height - top, right - left, top - bottom)
        else:
            x, y = point(item["pos"])
            across, down = float(item["width"]) * _INCH, float(item["height"]) * _INCH
            boxes[int(item["name"])] = Box(x - across / 2, y - down / 2, across, down)
    for item in sorted(drawn.get("edges", []), key=lambda item: int(item["id"])):
        tip, *points = map(point, item["pos"].removeprefix("e,").split())
        label_at = point(item["lp"]) if item.get("lp") else None
        splines.append(Spline(*links[int(item["id"])], points, tip, label_at))
    return Placement(width, height, boxes, splines, dict(sorted(clusters.items())))


def _with_arcs(placement: Placement, links: list[tuple[int, Edge]], is_across: bool) -> Placement:
    """Add edges that simply bow out to the right of their boxes, or below them if `is_across`."""

    def beside(box: Box, gap: float) -> Point:
        if is_across:
            return box.x + box.width / 2, box.y + box.height + gap
        return box.x + box.width + gap, box.y + box.height / 2

    arcs = []
    for source, edge in links:
        start, end = placement.boxes[source], placement.boxes[edge.target]
        bow = 4 * math.sqrt(math.dist(start[:2], end[:2]))
        points = [beside(start, 0), beside(start, bow), beside(end, bow), beside(end, ARROW_LENGTH)]
        arcs.append(Spline(source, edge, points, beside(end, 0), None))
    corners = [(placement.width, placement.height), *(p for arc in arcs for p in arc.points)]
    width, height = map(max, zip(*corners, strict=True))
    return placement._replace(width=width, height=height, splines=placement.splines + arcs)


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]
