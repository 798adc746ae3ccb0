"""Where the page puts the nodes that ran, their edges and their modules."""

from __future__ import annotations

import dataclasses
from typing import Any

from ctensor.explain._description import Description, Vertex
from ctensor.explain._placement import Box, place
from ctensor.explain._svg import FONT_SIZE, printable, text_width
from ctensor.explain.page._sources import Sources, clipped

_LONGEST_LABEL = 36
_NAME_SIZE, _NODE_HEIGHT = 13, 41


def draw(whole: Description, sent: dict[int, dict[int, str]], sources: Sources) -> dict[str, Any]:
    """`sent` has each node that ran, in order, and a label for what went along each of its edges."""
    vertices = {}
    for number, labels in sent.items():
        edges = tuple(
            edge._replace(parameter=labels[edge.place])
            for edge in whole.vertices[number].edges
            if edge.target in sent and edge.place in labels
        )
        vertices[number] = dataclasses.replace(whole.vertices[number], edges=edges)
    roots = tuple(root for root in whole.roots if root in sent)
    placement = place(Description(vertices, roots), _size)
    return {
        "size": {"width": placement.width, "height": placement.height},
        "nodes": [
            {
                "number": vertex.number,
                "name": vertex.name,
                "variable": ", ".join(x.name for x in vertex.outputs[:3] if x and x.name) or None,
                "labels": _labels(vertex),
                "is_leaf": vertex.kind == "leaf",
                "is_root": vertex.number in roots,
                "module": vertex.module,
                "line": sources.refer_to(vertex.line),
                "box": _rounded(placement.boxes[vertex.number]),
            }
            for vertex in vertices.values()
        ],
        "edges": [
            {
                "source": spline.source,
                "target": spline.edge.target,
                "output": spline.edge.output,
                "place": spline.edge.place,
                "path": spline.path(),
                "label": spline.edge.parameter,
                "label_at": spline.label_at,
            }
            for spline in placement.splines
        ],
        "groups": [{"module": x, "box": _rounded(box)} for x, box in placement.clusters.items()],
    }


def _labels(vertex: Vertex) -> list[str]:
    """The two lines of a node's box."""
    outputs = [output for output in vertex.outputs if output is not None]
    if len(outputs) == 1:
        name, shape = outputs[0].name, str(list(outputs[0].shape) or "scalar")
    else:
        name, shape = None, f"{len(outputs)} outputs"
    if vertex.kind == "leaf":
        lines = [(name or "leaf").removeprefix(f"{vertex.module}."), shape]
    else:
        lines = [vertex.name, f"{name}: {shape}" if name else shape]
    return [clipped(printable(line), _LONGEST_LABEL) for line in lines]


def _size(vertex: Vertex) -> tuple[float, float]:
    width = max(map(text_width, _labels(vertex))) * _NAME_SIZE / FONT_SIZE
    return max(width, 50) + 22, _NODE_HEIGHT


def _rounded(box: Box) -> dict[str, float]:
    return {side: round(length, 1) for side, length in box._asdict().items()}
