"""Sums of products in Einstein's notation, as views and matrix products.

An equation and its operands' shapes are turned into a plan once. A call only follows that plan.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ctensor._core import Tensor
from ctensor.ops._declare import export
from ctensor.ops._einsum_equations import Labels, label_sizes, parse, term_of_sublist
from ctensor.ops.arrangements import tensors_among

Recipe: TypeAlias = Callable[[Sequence[Tensor]], Tensor]


class _Term:
    """An operand or a partial result: what its dims mean, and how to compute it."""

    def __init__(self, recipe: Recipe, labels: Sequence[str], sizes: dict[str, int]) -> None:
        self.recipe, self.labels, self.sizes = recipe, list(labels), sizes

    def then(self, method: str, *args: Any) -> None:
        earlier, step = self.recipe, operator.methodcaller(method, *args)
        self.recipe = lambda operands: step(earlier(operands))

    def count(self, labels: Sequence[str]) -> int:
        return math.prod(self.sizes[label] for label in labels)

    def drop(self, method: str, dropped: Sequence[str]) -> None:
        if dropped:
            self.then(method, [self.labels.index(label) for label in dropped])
            self.labels = [label for label in self.labels if label not in dropped]

    def take_diagonals(self) -> None:
        for label in dict.fromkeys(self.labels):
            while self.labels.count(label) > 1:
                first = self.labels.index(label)
                second = self.labels.index(label, first + 1)
                self.then("diagonal", 0, first, second)
                del self.labels[second], self.labels[first]
                self.labels.append(label)

    def arrange(self, groups: Sequence[Sequence[str]]) -> None:
        """Make one dim of each group of labels. An empty group is a dim of size 1."""
        order = [self.labels.index(label) for group in groups for label in group]
        if order != sorted(order):
            self.then("permute", order)
        if any(len(group) != 1 for group in groups):
            self.then("reshape", [self.count(group) for group in groups])


def _product(a: _Term, b: _Term, needed: set[str]) -> _Term:
    """Multiply two terms, and sum over the labels that nothing else needs."""
    batch = [label for label in a.labels if label in b.labels and label in needed]
    summed = [label for label in a.labels if label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    labels = batch + rows + columns
    if summed:
        # A matrix product reads batch dims wherever they lie, so merging them could only cost a copy.
        a.arrange([*zip(batch), rows, summed])
        b.arrange([*zip(batch), summed, columns])
    else:
        for term in a, b:
            term.arrange([[label] if label in term.labels else [] for label in labels])
    combine, left, right = operator.matmul if summed else operator.mul, a.recipe, b.recipe
    result = _Term(lambda operands: combine(left(operands), right(operands)), labels, a.sizes)
    if summed and not len(rows) == len(columns) == 1:
        result.then("view", [a.sizes[label] for label in labels])
    return result


def _needed_beyond(chosen: Sequence[_Term], terms: Sequence[_Term], output: Labels) -> set[str]:
    return set(output).union(*(term.labels for term in terms if term not in chosen))


def _cheapest_pair(terms: Sequence[_Term], output: Labels) -> tuple[_Term, _Term]:
    """Greedily, the two whose product frees the most elements, and then takes the least work."""

    def cost(pair: tuple[_Term, _Term]) -> tuple[bool, int, int]:
        a, b = pair
        involved = {*a.labels, *b.labels}
        kept = list(involved & _needed_beyond(pair, terms, output))
        is_outer = set(a.labels).isdisjoint(b.labels)
        return is_outer, a.count(kept) - a.count(a.labels) - a.count(b.labels), a.count([*involved])

    return min(itertools.combinations(terms, 2), key=cost)


@functools.lru_cache(maxsize=1024)
def _plan(equation: str, *shapes: tuple[int, ...]) -> Recipe:
    inputs, output = parse(equation, [len(shape) for shape in shapes])
    sizes = label_sizes(inputs, shapes)
    terms = [_Term(operator.itemgetter(n), labels, sizes) for n, labels in enumerate(inputs)]
    for term, labels, shape in zip(terms, inputs, shapes, strict=True):
        term.take_diagonals()
        broadcast = [x for x in term.labels if shape[labels.index(x)] != sizes[x]]
        term.drop("squeeze", broadcast)
    for term in terms:
        needed = _needed_beyond([term], terms, output)
        term.drop("sum", [label for label in term.labels if label not in needed])
    while len(terms) > 1:
        pair = _cheapest_pair(terms, output)
        product = _product(*pair, _needed_beyond(pair, terms, output))
        terms = [product, *(term for term in terms if term not in pair)]
    terms[0].arrange([*zip(output)])
    return terms[0].recipe


def _from_sublists(args: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    equation = ",".join(map(term_of_sublist, args[1::2]))
    if len(args) % 2:
        return f"{equation}->{term_of_sublist(args[-1])}", args[:-1:2]
    return equation, args[::2]


@export
def einsum(*args: Any) -> Tensor:
    """Sum products as an equation says: `einsum("ij,jk->ik", a, b)` is `a @ b`.

    The same call may be written `einsum(a, [0, 1], b, [1, 2], [0, 2])`. Without "->", the output
    has the dims under "..." and then the letters that appear once, in alphabetical order.
    """
    if len(args) < 2:
        raise ValueError(
            "einsum() needs an equation and an operand, or an operand and its subscripts"
        )
    equation, given = (args[0], args[1:]) if isinstance(args[0], str) else _from_sublists(args)
    operands = tensors_among("einsum", given)
    result = _plan(equation, *[x.shape for x in operands])(operands)
    return result._alias() if result is operands[0] else result
