"""What each fused group computes. A launch tells the planner by its recipe's number."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ctensor.dtypes import DType


class Member(NamedTuple):
    """An elementwise kernel, and the places among the group's operands of its output and inputs."""

    kernel: str
    dtype: DType
    places: tuple[int, ...]


class Recipe(NamedTuple):
    """The operands at the places in `locals` have no memory. The first operand is never one."""

    members: tuple[Member, ...]
    locals: frozenset[int]


RECIPES: list[Recipe] = []


@functools.cache
def number_of(recipe: Recipe) -> int:
    RECIPES.append(recipe)
    return RECIPES.index(recipe)  # another thread may have added one since
