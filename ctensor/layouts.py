"""How a tensor's elements are arranged in memory."""

import enum
import math
from collections.abc import Sequence

__all__ = [
    "channels_last", "channels_last_3d", "contiguous_format", "layout", "memory_format",
    "preserve_format", "sparse_coo", "strided",
]  # fmt: skip


class _Constant(enum.Enum):
    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __str__(self) -> str:
        return repr(self)


class Layout(_Constant):
    """Whether every element is stored, or only those that are listed with their coordinates."""

    strided = enum.auto()
    sparse_coo = enum.auto()


class MemoryFormat(_Constant):
    """The order in memory of a new tensor's dimensions.

    It is row-major, or that of its source, or for a batch of images or volumes, channels innermost.
    """

    contiguous_format = enum.auto()
    preserve_format = enum.auto()
    channels_last = enum.auto()
    channels_last_3d = enum.auto()


layout, memory_format = Layout, MemoryFormat
strided, sparse_coo = Layout.strided, Layout.sparse_coo
contiguous_format, preserve_format = MemoryFormat.contiguous_format, MemoryFormat.preserve_format
channels_last, channels_last_3d = MemoryFormat.channels_last, MemoryFormat.channels_last_3d

CHANNELS_LAST_RANKS = {channels_last: 4, channels_last_3d: 5}


def strides_in_format(shape: Sequence[int], format: MemoryFormat) -> tuple[int, ...]:
    """The strides that leave no gaps in a tensor of this shape."""
    if format is contiguous_format:
        sizes = [max(size, 1) for size in shape]
        return tuple(math.prod(sizes[dim + 1 :]) for dim in range(len(sizes)))
    if type(format) is not MemoryFormat or format is preserve_format:
        raise TypeError(f"memory_format must name an order of dims, but is {format!r}")
    if len(shape) != CHANNELS_LAST_RANKS[format]:
        raise RuntimeError(
            f"required rank {CHANNELS_LAST_RANKS[format]} tensor to use {format.name} format"
        )
    batch, *space, channel = strides_in_format([shape[0], *shape[2:], shape[1]], contiguous_format)
    return batch, channel, *space
