"""Trees: nested tuples, lists and dicts. Whatever else they hold is a leaf."""

from __future__ import annotations

import copy
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any

from ctensor._core import Tensor
from ctensor._size import Size


def _is_branch(tree: Any) -> bool:
    return isinstance(tree, (tuple, list, dict)) and not isinstance(tree, Size)


def _is_plain_branch(tree: Any) -> bool:
    """Unlike just any subclass, these are sure to survive being rebuilt."""
    is_named_tuple = isinstance(tree, tuple) and hasattr(tree, "_make")
    return is_named_tuple or type(tree) in (tuple, list, dict, OrderedDict)


def _keys(branch: Any) -> Any:
    return branch.keys() if isinstance(branch, dict) else range(len(branch))


def leaves(tree: Any) -> list[Any]:
    if not _is_branch(tree):
        return [tree]
    return [leaf for key in _keys(tree) for leaf in leaves(tree[key])]


def tensor_leaves(tree: Any, name: str) -> list[Tensor]:
    found = leaves(tree)
    for leaf in found:
        if not isinstance(leaf, Tensor):
            raise TypeError(f"{name} must hold only Tensors, but a {type(leaf).__name__} was found")
    if not found:
        raise RuntimeError(f"{name} must hold at least one Tensor")
    return found


def map_leaves(
    function: Callable[[Any], Any], tree: Any, is_branch: Callable[[Any], bool] = _is_branch
) -> Any:
    if not is_branch(tree):
        return function(tree)
    if isinstance(tree, dict):
        mapped = copy.copy(tree)
        for key, child in tree.items():
            mapped[key] = map_leaves(function, child, is_branch)
        return mapped
    children = [map_leaves(function, child, is_branch) for child in tree]
    return tree._make(children) if hasattr(tree, "_make") else type(tree)(children)


def map_tensors(convert: Callable[[Tensor], Any], tree: Any) -> Any:
    """For arguments that are only passed on: a container of the user's own is left as it is."""
    return map_leaves(lambda x: convert(x) if isinstance(x, Tensor) else x, tree, _is_plain_branch)


def rebuild(like: Any, new_leaves: Iterable[Any]) -> Any:
    """A tree with the structure of `like`."""
    remaining = iter(new_leaves)
    return map_leaves(lambda _: next(remaining), like)


def leaves_matching(tree: Any, like: Any, name: str, *, broadcast: bool = False) -> list[Any]:
    """One leaf of `tree` for each of `like`. With `broadcast`, a leaf may stand for a whole branch."""
    found, pending = [], [(tree, like)]
    while pending:
        ours, theirs = pending.pop()
        if not _is_branch(ours) and (broadcast or not _is_branch(theirs)):
            found += [ours] * len(leaves(theirs))
        elif _is_branch(ours) and _is_branch(theirs) and _keys(ours) == _keys(theirs):
            pending += [(ours[key], theirs[key]) for key in reversed(_keys(theirs))]
        else:
            raise ValueError(
                f"{name} must have the structure {_outline(like)}, but has {_outline(tree)}"
            )
    return found


def _outline(tree: Any) -> str:
    return repr(map_leaves(lambda _: "*", tree)).replace("'*'", "*")
