"""Many small tensors travel as one, since each collective has a fixed cost."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ctensor import distributed, ops
from ctensor._core import Tensor
from ctensor.distributed._group import start_collective
from ctensor.distributed._memory import describe
from ctensor.distributed._transfers import broadcast_each


def fill_buckets(tensors: Iterable[Tensor], first_limit: float, limit: float) -> list[list[Tensor]]:
    """Group tensors of one dtype and device, in order. A group closes once it has `limit` bytes."""
    closed: list[list[Tensor]] = []
    filling: dict[object, tuple[list[Tensor], int]] = {}
    for tensor in tensors:
        kind = tensor.dtype, tensor.device
        members, size = filling.pop(kind, ([], 0))
        members.append(tensor)
        size += tensor.numel() * tensor.dtype.itemsize
        if size >= (limit if closed else first_limit):
            closed.append(members)
        else:
            filling[kind] = members, size
    return closed + [members for members, _ in filling.values()]


class Bucket:
    """One flat tensor, and in it a slot shaped like each of `members`, and then `spare` elements."""

    def __init__(self, members: Sequence[Tensor], spare: int = 0) -> None:
        self.members = members
        sizes = [member.numel() for member in members]
        self.flat = members[0].new_empty(sum(sizes) + spare)
        *parts, self.spare = self.flat.split([*sizes, spare])
        self.slots = [
            part.view(member.shape).detach() for part, member in zip(parts, members, strict=True)
        ]


def copy_from_first_rank(
    tensors: Iterable[Tensor], group: distributed.ProcessGroup, bucket_bytes: float, name: str
) -> None:
    """`name` is what errors call this collective, which the program never asked for itself."""
    # Through `data`, or a second forward pass would spoil the buffers that the first has saved.
    memories = [tensor.data for tensor in tensors]
    is_source = group.rank() == 0
    for members in fill_buckets(memories, bucket_bytes, bucket_bytes):
        bucket = Bucket(members)
        for slot, member in zip(bucket.slots, members, strict=True) if is_source else ():
            slot.copy_(member)
        steps = broadcast_each(group, {0: bucket.flat})
        start_collective(group, name, describe(bucket.flat), steps).wait()
        for slot, member in () if is_source else zip(bucket.slots, members, strict=True):
            # A constant, such as an expanded mask, may be impossible to write.
            if not ops.equal(member, slot):
                member.copy_(slot)
