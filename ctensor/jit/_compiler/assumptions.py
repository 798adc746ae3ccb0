"""What a capture took for granted, and what it leaves behind, as lists that are quick to go through.

A call has a list of *values*: its tensor arguments, the `tensors` that it reaches by itself, the
`fixed` objects, what was found in each slot, and last the tensors that the replay made.
A *place* is an index into that list.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ctensor._core import Tensor
from ctensor._storage import Storage
from ctensor.jit._compiler._guards import Expectation


@dataclass
class Assumptions:
    arguments: list[Expectation] = field(default_factory=list)
    # The places of arguments whose `.grad` is used, and which so must not also be among `tensors`.
    unshared: list[int] = field(default_factory=list)
    fixed: list[Any] = field(default_factory=list)
    # The place of an object, the name of an attribute, and its value or an Expectation of it.
    slots: list[tuple[int, str, Any]] = field(default_factory=list)
    # These must also not have moved. One that has died was replaced by another, in some variable.
    tensors: list[tuple[weakref.ref[Tensor], Expectation]] = field(default_factory=list)
    # A dict or a cell, a key and its value; and a dict or a list with all its contents.
    entries: list[tuple[Any, Any, Any]] = field(default_factory=list)
    contents: list[tuple[Any, tuple[Any, ...]]] = field(default_factory=list)
    conditions: list[Callable[[], bool]] = field(default_factory=list)
    # The memory that kernels use, and whether they write it: by storage, and by a tensor's place.
    held: list[tuple[Storage, bool]] = field(default_factory=list)
    inputs: list[tuple[int, bool]] = field(default_factory=list)


@dataclass
class Effects:
    # The place of an object, the name of an attribute, and the place of its new value.
    assignments: list[tuple[int, str, int]] = field(default_factory=list)
    # The places of tensors whose old gradient is never read, and so can be freed first.
    cleared: list[int] = field(default_factory=list)
    # The places of tensors that lose their history, as by `detach_`.
    detached: list[int] = field(default_factory=list)
    # The place of a tensor that is written, and the name of its last writer.
    writes: list[tuple[int, str]] = field(default_factory=list)
