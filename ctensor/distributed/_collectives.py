"""Operations that every rank of a group calls, in the same order.

Each writes its results in place, unrecorded by autograd. With `async_op` it returns a `Work`.
A `src` or `dst` is a rank of the whole job, and a `group_src` or `group_dst` a place in the group.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta

from ctensor._core import Tensor
from ctensor.distributed import _transfers
from ctensor.distributed._group import (
    Group,
    ProcessGroup,
    group_to_join,
    place_in,
    root_in,
    start_collective,
)
from ctensor.distributed._memory import describe, to_read, to_write
from ctensor.distributed._objects import gather_objects_on_all
from ctensor.distributed._reductions import ReduceOp, check_op, combine, combine_and_scatter
from ctensor.distributed._work import Work, checked_timeout
from ctensor.grad_mode import no_grad


def barrier(
    group: Group = None,
    async_op: bool = False,
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | None = None,
) -> Work | None:
    """Wait until every rank has got here. No device takes part, whatever `device_ids` says."""
    if not (members := group_to_join(group, "barrier")):
        return None
    limit = checked_timeout(timeout)
    work = start_collective(members, "barrier", "", None)
    work._timeout = limit or work._timeout
    return _finish(work, async_op)


def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Give every rank the `tensor` of rank `src`."""
    if not (members := group_to_join(group, "broadcast")):
        return None
    root = place_in(members, "src", src, group_src)
    memory = (to_read if root == members.rank() else to_write)(tensor, "broadcast")
    details = f"{describe(memory)}, src={members._ranks[root]}"
    steps = _transfers.broadcast_each(members, {root: memory})
    return _finish(start_collective(members, "broadcast", details, steps, [tensor]), async_op)


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Work | None:
    """Replace `tensor` with the combination of all the ranks' tensors. A sparse one can be summed."""
    if not (members := group_to_join(group, "all_reduce")):
        return None
    if isinstance(tensor, Tensor) and tensor.is_sparse:
        _sum_sparse(members, tensor, op)
        return start_collective(members, "all_reduce", "", None, [tensor]) if async_op else None
    memory = to_write(tensor, "all_reduce")
    check_op(op, memory.dtype)
    details, steps = f"{describe(memory)}, {op.name}", combine(members, memory, op)
    return _finish(start_collective(members, "all_reduce", details, steps, [tensor]), async_op)


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """As `all_reduce`, but only the tensor of rank `dst` changes."""
    if not (members := group_to_join(group, "reduce")):
        return None
    root = place_in(members, "dst", dst, group_dst)
    memory = (to_write if root == members.rank() else to_read)(tensor, "reduce")
    check_op(op, memory.dtype)
    details = f"{describe(memory)}, {op.name}, dst={members._ranks[root]}"
    steps = combine(members, memory, op, root)
    return _finish(start_collective(members, "reduce", details, steps, [tensor]), async_op)


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: Group = None, async_op: bool = False
) -> Work | None:
    """Fill `tensor_list` with each rank's `tensor`. Their sizes may differ."""
    if not (members := group_to_join(group, "all_gather")):
        return None
    input = to_read(tensor, "all_gather")
    outputs = _one_for_each(members, "all_gather", tensor_list, input, written=True, ragged=True)
    steps = _transfers.gather_on_all(members, outputs, input)
    work = start_collective(members, "all_gather", _describe_all(outputs), steps, tensor_list)
    return _finish(work, async_op)


def all_gather_single(
    output_tensor: Tensor, input_tensor: Tensor, group: Group = None, async_op: bool = False
) -> Work | None:
    """Fill `output_tensor` with the ranks' inputs, joined or stacked along its first dim."""
    if not (members := group_to_join(group, "all_gather")):
        return None
    parts = _equal_parts(members, to_read(output_tensor, "all_gather"), "output")
    work = all_gather(parts, input_tensor, members, async_op)
    if work:
        work._results = [output_tensor]
    return work


def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Fill the `gather_list` of rank `dst`, by default 0, with each rank's `tensor`."""
    if not (members := group_to_join(group, "gather")):
        return None
    root = root_in(members, "dst", dst, group_dst)
    input = to_read(tensor, "gather")
    if root == members.rank():
        outputs = _one_for_each(members, "gather", gather_list, input, written=True)
        steps = _transfers.gather_here(members, outputs, input)
    elif gather_list:
        raise ValueError("only the destination rank may give a gather_list")
    else:
        steps = _transfers.send_each(members, {root: input})
    details = f"{describe(input)}, dst={members._ranks[root]}"
    return _finish(start_collective(members, "gather", details, steps, gather_list or ()), async_op)


def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None = None,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Fill each rank's `tensor` from the `scatter_list` of rank `src`, by default 0."""
    if not (members := group_to_join(group, "scatter")):
        return None
    root = root_in(members, "src", src, group_src)
    output = to_write(tensor, "scatter")
    if root == members.rank():
        inputs = _one_for_each(members, "scatter", scatter_list, output)
        steps = _transfers.scatter_from_here(members, output, inputs)
    elif scatter_list:
        raise ValueError("only the source rank may give a scatter_list")
    else:
        steps = _transfers.receive_each(members, {root: output})
    details = f"{describe(output)}, src={members._ranks[root]}"
    return _finish(start_collective(members, "scatter", details, steps, [tensor]), async_op)


def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """Give rank i the combination of all the ranks' `input_list[i]`."""
    if not (members := group_to_join(group, "reduce_scatter")):
        return None
    memory = to_write(output, "reduce_scatter")
    check_op(op, memory.dtype)
    inputs = _one_for_each(members, "reduce_scatter", input_list, memory, ragged=True)
    details = f"{_describe_all(inputs)}, {op.name}"
    steps = combine_and_scatter(members, memory, inputs, op)
    return _finish(start_collective(members, "reduce_scatter", details, steps, [output]), async_op)


def reduce_scatter_single(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """As `reduce_scatter`, with the list joined or stacked along the first dim of `input`."""
    if not (members := group_to_join(group, "reduce_scatter")):
        return None
    parts = _equal_parts(members, to_read(input, "reduce_scatter"), "input")
    return reduce_scatter(output, parts, op, members, async_op)


def _finish(work: Work, async_op: bool) -> Work | None:
    if async_op:
        return work
    work.wait()
    return None


def _one_for_each(
    group: ProcessGroup,
    name: str,
    tensors: Sequence[Tensor] | None,
    own: Tensor,
    written: bool = False,
    ragged: bool = False,
) -> list[Tensor]:
    """Check a list of tensors like `own`. If `ragged`, only this rank's must have its size."""
    if not isinstance(tensors, list | tuple) or len(tensors) != group.size():
        raise ValueError(f"{name} needs a list of {group.size()} tensors, one for each rank")
    memories = [(to_write if written else to_read)(tensor, name) for tensor in tensors]
    for place, memory in enumerate(memories):
        fits = memory.numel() == own.numel() or (ragged and place != group.rank())
        if memory.dtype is not own.dtype or not fits:
            raise ValueError(
                f"{name} was given a tensor of {describe(own)}, "
                f"but the part for rank {group._ranks[place]} is {describe(memory)}"
            )
    starts = [memory.data_ptr() for memory in memories if memory.numel()]
    if written and len(set(starts)) < len(starts):
        raise ValueError(f"{name} needs a separate tensor for each rank, but one is repeated")
    return memories


def _equal_parts(group: ProcessGroup, whole: Tensor, role: str) -> Sequence[Tensor]:
    rows = whole if whole.ndim else whole.unsqueeze(0)
    if len(rows) % group.size():
        raise ValueError(
            f"the first dim of an {role} of shape {list(whole.shape)} "
            f"cannot be divided among {group.size()} ranks"
        )
    return rows.tensor_split(group.size())


def _describe_all(tensors: list[Tensor]) -> str:
    return f"{[tensor.numel() for tensor in tensors]} x {tensors[0].dtype.name}"


def _sum_sparse(group: ProcessGroup, tensor: Tensor, op: ReduceOp) -> None:
    if op is not ReduceOp.SUM:
        raise RuntimeError(f"all_reduce can only sum sparse tensors, but op is {op}")
    name = f"all_reduce of sparse {tensor.dtype.name} {list(tensor.shape)}"
    first, *rest = gather_objects_on_all(group, name, tensor.detach().cpu().coalesce())
    with no_grad():
        tensor.copy_(sum(rest, first).coalesce().to(tensor.device))
