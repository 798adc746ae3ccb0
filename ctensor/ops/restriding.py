"""Methods that keep a tensor object, and change which memory it shows or in what shape."""

from __future__ import annotations

import math
import mmap
import weakref
from typing import Any

from ctensor import _history
from ctensor._construct import as_shape
from ctensor._core import Tensor
from ctensor.grad_mode import is_grad_enabled
from ctensor.layouts import MemoryFormat, contiguous_format, strides_in_format
from ctensor.ops import _restride, _views
from ctensor.ops._declare import attach, export, method
from ctensor.ops._types import Ints, Shape
from ctensor.ops.raw_memory import UntypedStorage, asarray, frombuffer


def _attach_in_place(view_name: str) -> None:
    name, view = f"{view_name}_", getattr(Tensor, view_name)

    def in_place(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        _restride.check_changeable(self, name)
        return _restride.become(self, view(self, *args, **kwargs), name)

    in_place.__name__ = name
    in_place.__doc__ = f"Become what `{view_name}` would return."
    attach(name, in_place)


for _name in ("squeeze", "swapaxes", "swapdims", "t", "transpose", "unsqueeze"):
    _attach_in_place(_name)


def _check_untracked(name: str, tensor: Tensor, *sources: Tensor) -> None:
    """These methods can show elements that no history or tangent describes."""
    _restride.check_changeable(tensor, name)
    for x in (tensor, *sources):
        if x.requires_grad and is_grad_enabled():
            raise RuntimeError(
                f"{name}() cannot be recorded, but a tensor requires grad: detach() it"
            )
        if x._tangents or (x._base is not None and x._base._tangents):
            raise NotImplementedError(f"{name} has no forward-mode derivative")


def _move(tensor: Tensor, source: Tensor, name: str) -> Tensor:
    tensor.set_data(source)
    _history.note_write(tensor, name)
    return tensor


@method
def as_strided_(
    self: Tensor, size: Ints, stride: Ints, storage_offset: int | None = None
) -> Tensor:
    """Become what `as_strided` would return."""
    _check_untracked("as_strided_", self)
    return _restride.become(self, self.as_strided(size, stride, storage_offset), "as_strided_")


@method
def resize_(
    self: Tensor, size: Ints, *more: int, memory_format: MemoryFormat | None = None
) -> Tensor:
    """Show the storage, from the first element on, in another shape. New elements are not set.

    If the storage is too small the tensor moves to a larger copy, and its views stay behind.
    """
    shape = as_shape((size, *more))
    if self.requires_grad:
        raise RuntimeError("cannot resize variables that require grad")
    _check_untracked("resize_", self)
    if shape == self.shape and memory_format is None:
        return self
    strides = strides_in_format(shape, memory_format or contiguous_format)
    available = _views.whole_storage(self)[self.storage_offset() :]
    if math.prod(shape) <= len(available):
        return _restride.become(self, self.as_strided(shape, strides), "resize_")
    grown = self.new_empty(math.prod(shape))
    grown[: len(available)] = available
    return _move(self, grown.as_strided(shape, strides), "resize_")


@export
@method
def resize_as_(
    self: Tensor, the_template: Tensor, *, memory_format: MemoryFormat | None = None
) -> Tensor:
    """`resize_(the_template.shape)`."""
    return resize_(self, the_template.shape, memory_format=memory_format)


@method
def set_(
    self: Tensor,
    source: Tensor | UntypedStorage | None = None,
    storage_offset: int = 0,
    size: Shape | None = None,
    stride: Shape | None = None,
) -> Tensor:
    """Show the memory of a tensor or a storage, or none. With `size`, show that part of it."""
    if source is None:
        source = self.new_empty(0)
    elif isinstance(source, UntypedStorage):
        source = asarray(source, dtype=self.dtype, copy=False)
    if not isinstance(source, Tensor):
        raise TypeError(f"set_() takes a Tensor or a storage, not {type(source).__name__}")
    _check_untracked("set_", self, source)
    if (source.dtype, source.device) != (self.dtype, self.device):
        raise RuntimeError(
            f"set_() cannot show {source.dtype} on {source.device} as {self.dtype} on {self.device}"
        )
    if size is not None:
        strides = stride or strides_in_format(size, contiguous_format)
        source = source.as_strided(size, strides, source.storage_offset() + storage_offset)
    elif storage_offset or stride:
        raise TypeError("set_() needs a size to go with a storage offset or strides")
    return _move(self, source, "set_")


_shared_blocks: weakref.WeakValueDictionary[int, mmap.mmap] = weakref.WeakValueDictionary()


@method
def is_shared(self: Tensor) -> bool:
    """Whether the tensor is on a GPU, or in memory from `share_memory_`."""
    return self.is_cuda or _views.whole_storage(self).data_ptr() in _shared_blocks


@method
def share_memory_(self: Tensor) -> Tensor:
    """Move to memory that processes forked from now on share. Existing views stay behind."""
    if is_shared(self):
        return self
    _restride.check_changeable(self.detach(), "share_memory_")
    storage = _views.whole_storage(self)
    block = mmap.mmap(-1, max(storage.nbytes, self.itemsize))
    shared = frombuffer(block, dtype=self.dtype)
    shared[: len(storage)] = storage
    _shared_blocks[shared.data_ptr()] = block
    self.set_data(shared.as_strided(self.shape, self.stride(), self.storage_offset()))
    return self
