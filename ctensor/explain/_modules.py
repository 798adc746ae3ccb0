"""Which module each node belongs to. A path is dotted, as in "blocks.0.qkv", and "" is the top."""

from __future__ import annotations

import graphlib
import itertools
import re
from collections.abc import Iterable


def ancestry(path: str) -> list[str]:
    """The paths of the modules that lead to `path`, outermost first and ending with itself."""
    return list(itertools.accumulate(path.split("."), "{}.{}".format)) if path else []


def parent(path: str) -> str:
    return path.rpartition(".")[0]


def assign_modules(
    targets: list[list[int]], recorded: list[str | None], leaves: dict[int, str]
) -> list[str]:
    """The module of each node, from where its edges lead, a recording, and the leaves' names."""
    users: list[list[int]] = [[] for _ in targets]
    for node, its_targets in enumerate(targets):
        for target in its_targets:
            users[target].append(node)
    owners = {leaf: parent(name) for leaf, name in leaves.items() if _is_parameter_path(name)}
    if not any(recorded):
        return _guess(targets, users, owners)
    modules = [path or "" for path in recorded]
    for leaf in leaves:
        modules[leaf] = _common(modules[user] for user in users[leaf]) if leaf in owners else ""
    return modules


def _is_parameter_path(name: str) -> bool:
    return re.fullmatch(r"[\w-]+(\.[\w-]+)+", name) is not None


def _common(paths: Iterable[str]) -> str:
    """The innermost module that contains them all."""
    ancestries = [set(ancestry(path)) for path in paths]
    return _innermost(set.intersection(*ancestries)) if ancestries else ""


def _innermost(paths: set[str]) -> str:
    return max(sorted(paths), key=lambda path: path.count("."), default="")


def _guess(targets: list[list[int]], users: list[list[int]], owners: dict[int, str]) -> list[str]:
    """An op belongs with the parameters that it takes, or else to the module on both its sides.

    Only a module that has others inside it counts for that, since what lies between two uses of
    one layer, such as tied embeddings, is not part of the layer.
    """
    modules = [
        owners.get(node) or _common(owners[target] for target in its_targets if target in owners)
        for node, its_targets in enumerate(targets)
    ]
    containers = {path for owner in owners.values() for path in ancestry(parent(owner))}
    inside = [containers.intersection(ancestry(module)) for module in modules]
    order = list(graphlib.TopologicalSorter(dict(enumerate(targets))).static_order())
    before, after = _reached(order, targets, inside), _reached(order[::-1], users, inside)
    return [module or _innermost(before[node] & after[node]) for node, module in enumerate(modules)]


def _reached(order: list[int], links: list[list[int]], inside: list[set[str]]) -> list[set[str]]:
    """For each node, the modules of all that its `links` lead to. Those come earlier in `order`."""
    reached = list(inside)
    for node in order:
        reached[node] = inside[node].union(*(reached[other] for other in links[node]))
    return reached
