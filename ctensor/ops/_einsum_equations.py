"""Reading the equation of an `einsum` call, and checking it against the operands' shapes."""

from __future__ import annotations

import collections
import operator
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

# One for each dim. Those that an ellipsis covers are numbered from its end: "...-2", "...-1".
Labels: TypeAlias = tuple[str, ...]

_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


def term_of_sublist(sublist: Any) -> str:
    """The letters that stand for a list of numbers and ellipses."""
    if not isinstance(sublist, (tuple, list)):
        raise TypeError(
            "einsum() takes an equation and then tensors, or each tensor followed by a list of "
            f"subscripts, but found a {type(sublist).__name__} in place of such a list"
        )
    if any(n is not ... and not 0 <= operator.index(n) < len(_LETTERS) for n in sublist):
        raise ValueError(f"einsum(): a subscript of {sublist} is not within the range [0, 52)")
    return "".join("..." if n is ... else _LETTERS[n] for n in sublist)


def _parts(term: str, place: str) -> tuple[str, bool, str]:
    match = _TERM.fullmatch(term)
    if match is None:
        raise RuntimeError(
            f"einsum(): invalid subscripts {term!r} for {place}: "
            "they must be letters in [a-zA-Z], with at most one '...'"
        )
    return match[1], bool(match[2]), match[3]


def _covered(count: int) -> Labels:
    return tuple(f"...{place}" for place in range(-count, 0))


def _operand_labels(term: str, number: int, rank: int) -> Labels:
    before, has_ellipsis, after = _parts(term, f"operand {number}")
    unnamed = rank - len(before) - len(after)
    if unnamed < 0 or (unnamed and not has_ellipsis):
        raise RuntimeError(
            f"einsum(): the number of subscripts in {term!r} does not match the number of "
            f"dimensions ({rank}) for operand {number}"
        )
    return *before, *_covered(unnamed), *after


def parse(equation: str, ranks: Sequence[int]) -> tuple[list[Labels], Labels]:
    """The labels of each operand, and of the output."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks):
        raise RuntimeError(
            f"einsum(): the equation {equation!r} has {len(terms)} operands, but {len(ranks)} were given"
        )
    inputs = [_operand_labels(term, number, ranks[number]) for number, term in enumerate(terms)]
    uses = collections.Counter(label for labels in inputs for label in labels)
    batch = _covered(sum(label.startswith("...") for label in uses))
    if not arrow:
        return inputs, (*batch, *sorted(x for x in uses if uses[x] == 1 and x not in batch))
    before, has_ellipsis, after = _parts(right, "the output")
    output = *before, *(batch if has_ellipsis else ()), *after
    for label in output:
        if label not in uses or output.count(label) > 1:
            fault = "appears more than once" if label in uses else "is not among the operands'"
            raise RuntimeError(f"einsum(): output subscript {label} {fault}")
    return inputs, output


def label_sizes(inputs: Sequence[Labels], shapes: Sequence[Sequence[int]]) -> dict[str, int]:
    """The size that each label's dims broadcast to."""
    sizes: dict[str, int] = {}
    for number, (labels, shape) in enumerate(zip(inputs, shapes, strict=True)):
        for label, size in zip(labels, shape, strict=True):
            if size != shape[labels.index(label)]:
                raise RuntimeError(
                    f"einsum(): subscript {label} is repeated for operand {number} but the sizes "
                    f"don't match, {size} != {shape[labels.index(label)]}"
                )
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                raise RuntimeError(
                    f"einsum(): subscript {label} has size {size} for operand {number} which does "
                    f"not broadcast with previously seen size {sizes[label]}"
                )
    return sizes
