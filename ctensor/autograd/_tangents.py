"""Where forward mode keeps its tangents.

Note [Tangents and views]
A tangent is laid out with the strides of the tensor that owns it, which is usually a base. A view
has none of its own: its sizes, strides and offset pick its tangent out of the owner's. A write makes
a new tangent for the owner, so a tangent that was handed out or saved never changes.

Note [Tangents of saved tensors]
A backward pass inside a level differentiates its own rules, so what they unpack needs its tangent.
A node often saves only a stand-in: an alias of its output, or whatever a pack hook made. The stand-in
keeps the tangents, and they are put back on the tensor that is unpacked.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

from ctensor import _saved
from ctensor._core import Tensor
from ctensor._mode import Mode, is_on
from ctensor._node import Node
from ctensor._view_nodes import overlaps_itself
from ctensor.autograd._levels import Level, levels
from ctensor.ops.views import gather_into_base


class _Geometry(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @classmethod
    def of(cls, tensor: Tensor) -> _Geometry:
        return cls(tensor.shape, tensor.stride(), tensor.storage_offset())

    def last_offset(self) -> int:
        steps = zip(self.shape, self.strides, strict=True)
        return self.offset + sum((size - 1) * stride for size, stride in steps)


@dataclasses.dataclass(slots=True)
class Cell:
    """One owner's tangent. With no `values`, it says that the owner has none, whatever its base has."""

    owner: _Geometry
    values: Tensor | None = None
    only_at_version: int | None = None
    saved_part: _Geometry | None = None

    def part(self, values: Tensor, view: _Geometry) -> Tensor:
        if view == self.owner:
            return values
        if 0 in view.shape:
            return values.as_strided(view.shape, view.strides, 0)
        if view.offset < self.owner.offset or view.last_offset() > self.owner.last_offset():
            raise RuntimeError("this view reaches outside the dual tensor that it was made from")
        offset = values.storage_offset() + view.offset - self.owner.offset
        return values.as_strided(view.shape, view.strides, offset)

    def blank(self, like: Tensor) -> Tensor:
        return like.new_empty_strided(self.owner.shape, self.owner.strides)

    def laid_out(self, values: Tensor) -> Tensor:
        if (values.shape, values.stride()) == (self.owner.shape, self.owner.strides):
            return values
        blank = self.blank(values)
        if overlaps_itself(blank):
            return gather_into_base(values, self.owner, self.owner)
        return blank.copy_(values)


def _cell(tensor: Tensor, level: Level) -> Cell | None:
    for holder in (tensor, tensor._base):
        if holder is not None and holder._tangents and level in holder._tangents:
            cell: Cell = holder._tangents[level]
            if cell.only_at_version is not None and cell.only_at_version != tensor._version:
                raise RuntimeError(
                    "a view that a custom Function returned has been modified inplace, or its base "
                    "has, and its tangent cannot follow the write. clone() the view first."
                )
            return cell
    return None


def hold(holder: Any, cells: dict[Level, Cell]) -> None:
    """Add to the cells of a tensor or a stand-in, until their levels end."""
    holder._tangents = {**(holder._tangents or {}), **cells}
    for level in cells:
        level.holders[id(holder)] = holder


def levels_of(values: Iterable[Any]) -> list[Level]:
    """The active levels at which a tensor among the values has a tangent, outermost first."""
    if not levels.active or is_on(Mode.INFERENCE):
        return []
    tensors = [value for value in values if isinstance(value, Tensor)]
    return [
        level
        for level in levels.active
        if any((cell := _cell(x, level)) and cell.values is not None for x in tensors)
    ]


def get(tensor: Tensor, level: Level) -> Tensor | None:
    cell = _cell(tensor, level)
    if cell is None or cell.values is None:
        return None
    return cell.part(cell.values, _Geometry.of(tensor))


def checked(primal: Tensor, tangent: object) -> Tensor:
    """A tangent that came from the user, in the primal's dtype."""
    if not isinstance(tangent, Tensor):
        raise TypeError(f"a tangent must be a Tensor, not {type(tangent).__name__}")
    if not (primal.is_floating_point() and tangent.is_floating_point()):
        raise ValueError(
            "a primal and its tangent must be floating point, "
            f"but are {primal.dtype} and {tangent.dtype}"
        )
    if tangent.shape != primal.shape:
        raise RuntimeError(
            "Trying to set a forward gradient that has a different size than that of the original "
            f"Tensor: {list(tangent.shape)} for {list(primal.shape)}"
        )
    if tangent.device != primal.device:
        raise RuntimeError(f"the tangent is on {tangent.device}, but its primal on {primal.device}")
    return tangent.to(primal.dtype)


def give(tensor: Tensor, level: Level, tangent: Tensor | None) -> Cell:
    """Make `tensor` the owner of a tangent."""
    if tensor.is_sparse or (tangent is not None and tangent.is_sparse):
        raise RuntimeError("forward mode has no sparse form: call to_dense() first")
    cell = Cell(_Geometry.of(tensor))
    cell.values = None if tangent is None else cell.laid_out(tangent)
    hold(tensor, {level: cell})
    return cell


def overwrite(tensor: Tensor, level: Level, tangent: Tensor | None) -> None:
    """Follow a write into `tensor`, which may be a view."""
    base = tensor if tensor._base is None else tensor._base
    cell, written = _cell(tensor, level) or give(base, level, None), _Geometry.of(tensor)
    values = cell.blank(tensor)
    if written != cell.owner:
        values = values.zero_() if cell.values is None else values.copy_(cell.values)
    cell.part(values, written)[...] = 0 if tangent is None else tangent
    cell.values = values


def _keep(tensor: Tensor, stand_in: Any) -> None:
    for level in levels.open:
        if (cell := _cell(tensor, level)) and cell.values is not None:
            hold(stand_in, {level: Cell(cell.owner, cell.values, saved_part=_Geometry.of(tensor))})


def keep_for_backward(output: Tensor, node: Node, number: int) -> None:
    """An output gets its tangent only after its node has saved it."""
    for stand_in in _saved.stand_ins(node, number):
        _keep(output, stand_in)


def _restore(unpacked: Tensor, kept: dict[Level, Cell]) -> None:
    for level, cell in kept.items():
        if cell.values is not None:
            give(unpacked, level, cell.part(cell.values, cell.saved_part or cell.owner))


_saved.keep_tangents, _saved.restore_tangents = _keep, _restore
