"""Finding the edges that Graphviz should not route.

Its time grows steeply with the number of long edges side by side, as when one weight is used at
every step of a loop: a graph of a hundred nodes can take minutes.
"""

from __future__ import annotations

from ctensor.explain._description import Description, Edge

_SHORT = 16  # rows that an edge may pass and always be routed
_BUDGET = 400  # rows that all the longer edges that are routed may pass between them


def too_long(description: Description) -> set[tuple[int, Edge]]:
    """Each with the number of the vertex that it leaves."""
    rows = _rows(description)
    lengths = {
        (vertex.number, edge): abs(rows[edge.target] - rows[vertex.number])
        for vertex in description.vertices.values()
        for edge in vertex.edges
    }
    left_out, total = set(), 0
    for link in sorted(lengths, key=lengths.__getitem__):
        total += lengths[link] if lengths[link] > _SHORT else 0
        if total > _BUDGET:
            left_out.add(link)
    return left_out


def _rows(description: Description) -> dict[int, int]:
    """The longest path to each vertex. A folded graph can have cycles, which this walk breaks."""
    finished: list[int] = []
    entered: set[int] = set()
    pending = [(root, False) for root in description.roots]
    while pending:
        number, is_leaving = pending.pop()
        if is_leaving:
            finished.append(number)
        elif number not in entered:
            entered.add(number)
            pending.append((number, True))
            pending += [(edge.target, False) for edge in description.vertices[number].edges]
    rows = dict.fromkeys(description.vertices, 0)
    for number in reversed(finished):
        entered.remove(number)
        for edge in description.vertices[number].edges:
            if edge.target in entered:
                rows[edge.target] = max(rows[edge.target], rows[number] + 1)
    return rows
