"""Making a large graph small enough to read: a module becomes one vertex, and the far end is cut."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from ctensor.explain._description import Description, Edge, Vertex
from ctensor.explain._modules import ancestry, parent


def modules_of(description: Description) -> list[str]:
    """The path of every module with a vertex inside it, each before its own modules."""
    vertices = description.vertices.values()
    return list(dict.fromkeys(path for vertex in vertices for path in ancestry(vertex.module)))


def modules_to_open(description: Description, room: int) -> set[str]:
    """All of them if the graph has at most `room` vertices, and otherwise as many levels as fit."""
    modules = modules_of(description)
    if len(description.vertices) <= room:
        return set(modules)
    containers = {parent(path) for path in modules} - {""}
    opened: set[str] = set()
    while opened != containers:
        deeper = {path for path in containers if parent(path) in opened or not parent(path)}
        if len(fold(description, deeper).vertices) > room:
            break
        opened = deeper
    return opened


def fold(description: Description, opened: Collection[str]) -> Description:
    """Each outermost module that is not `opened` becomes one vertex, numbered as its first node."""
    groups: dict[str, list[int]] = {}
    for vertex in description.vertices.values():
        closed = next((path for path in ancestry(vertex.module) if path not in opened), None)
        if closed is not None:
            groups.setdefault(closed, []).append(vertex.number)
    boxes = [
        Vertex(members[0], path, "module", module=parent(path), members=tuple(members))
        for path, members in groups.items()
        if len(members) > 1
    ]
    return _merged(description, boxes)


def cut(description: Description, room: int) -> Description:
    """Keep the `room` vertices that are nearest the roots, and make one vertex of the rest."""
    order, seen = list(description.roots), set(description.roots)
    for number in order:
        targets = dict.fromkeys(edge.target for edge in description.vertices[number].edges)
        order += [target for target in targets if target not in seen]
        seen.update(targets)
    if len(order) <= room + 1:
        return description
    rest = tuple(sorted(order[room:]))
    return _merged(description, [Vertex(rest[0], "and more: see unfold()", "rest", members=rest)])


def _merged(description: Description, boxes: list[Vertex]) -> Description:
    """Put each of `boxes` in the place of its `members`."""
    home = {number: number for number in description.vertices}
    home.update((member, box.number) for box in boxes for member in box.members)
    merged = {}
    for box in boxes:
        members = [description.vertices[number] for number in box.members]
        targets = dict.fromkeys(home[edge.target] for member in members for edge in member.edges)
        # Edges back from the rest would tangle the picture, and say nothing of where they start.
        leaving = [target for target in targets if target != box.number and box.kind != "rest"]
        merged[box.number] = dataclasses.replace(
            box,
            edges=tuple(Edge("", target) for target in leaving),
            members=tuple(n for member in members for n in member.members or [member.number]),
        )
    vertices = {}
    for number, vertex in description.vertices.items():
        if number in merged:
            vertices[number] = merged[number]
        elif home[number] == number:
            edges = tuple(edge._replace(target=home[edge.target]) for edge in vertex.edges)
            vertices[number] = dataclasses.replace(vertex, edges=edges)
    return Description(vertices, tuple(dict.fromkeys(home[root] for root in description.roots)))
