"""Collectives, messages and groups. Each function runs on every rank: see test_ranks.py."""

import functools
import os
from datetime import timedelta

import numpy as np
import pytest
from pytest import raises

import ctensor as ct
import ctensor.distributed as dist
from ctensor.distributed import ReduceOp
from ctensor.distributed._memory import PIECE_BYTES, byte_pieces, flat_on_host, receiving
from ctensor.testing import assert_close

COMBINERS = {
    ReduceOp.SUM: ct.add, ReduceOp.PRODUCT: ct.mul, ReduceOp.MIN: ct.minimum,
    ReduceOp.MAX: ct.maximum, ReduceOp.BAND: ct.bitwise_and, ReduceOp.BOR: ct.bitwise_or,
    ReduceOp.BXOR: ct.bitwise_xor,
}  # fmt: skip
LAYOUTS = [
    lambda x: x,
    lambda x: x.t(),
    lambda x: x[:, ::2],
    lambda x: x[1],
    lambda x: x[1, 1],
    lambda x: x[:0],
]


def sample(rank, dtype=ct.float32):
    return ct.randint(0, 4, (3, 4), generator=ct.Generator().manual_seed(rank)).to(dtype)


def check_every_reduction_in_every_dtype(rank, size):
    for dtype in ct.dtypes.ALL:
        for op, combine in list(COMBINERS.items())[: 4 if dtype.is_floating_point else None]:
            x = sample(rank, dtype)
            assert dist.all_reduce(x, op) is None
            assert_close(x, functools.reduce(combine, (sample(r, dtype) for r in range(size))))


def check_a_mean_of_halves_does_not_overflow(rank, size):
    x = ct.full((2,), 60000, dtype=ct.float16)
    dist.all_reduce(x, ReduceOp.AVG)
    assert x.tolist() == [60000, 60000]


def exchange_in_every_way(rank, size, of):
    """`of(r)` makes a tensor for rank r."""
    everyones, last = [of(r) for r in range(size)], size - 1
    total = functools.reduce(ct.add, everyones)

    dist.all_reduce(x := of(rank))
    assert ct.equal(x, total)
    dist.reduce(x := of(rank), last)
    assert ct.equal(x, total if rank == last else of(rank))
    dist.broadcast(x := of(rank), last)
    assert ct.equal(x, of(last))
    dist.all_gather(gathered := [of(9) for _ in range(size)], of(rank))
    assert all(map(ct.equal, gathered, everyones))
    gathered = [of(9) for _ in range(size)] if rank == last else []
    dist.gather(of(rank), gathered, last)
    assert all(map(ct.equal, gathered, everyones))
    dist.scatter(x := of(9), everyones if rank == 0 else None)
    assert ct.equal(x, of(rank))
    dist.reduce_scatter(x := of(9), [of(rank + r) for r in range(size)])
    assert ct.equal(x, functools.reduce(ct.add, (of(rank + r) for r in range(size))))
    sending = dist.isend(of(rank), (rank + 1) % size)
    assert dist.recv(x := of(9), (rank - 1) % size) == (rank - 1) % size
    assert sending.wait() and ct.equal(x, of((rank - 1) % size))


def check_every_collective_in_every_dtype(rank, size):
    for dtype in ct.dtypes.ALL:
        exchange_in_every_way(rank, size, functools.partial(sample, dtype=dtype))


def check_strided_scalar_and_empty_tensors(rank, size):
    for layout in LAYOUTS:
        exchange_in_every_way(rank, size, lambda r, layout=layout: layout(sample(r)))


def check_tensors_of_several_pieces(rank, size):
    exchange_in_every_way(rank, size, lambda r: ct.arange(PIECE_BYTES // 8 + 5) + r)


def check_contiguous_memory_is_not_copied(rank, size):
    x = ct.ones(PIECE_BYTES)
    with receiving(x) as flat:
        assert byte_pieces(flat)[0].ctypes.data == flat_on_host(x).data_ptr() == x.data_ptr()


def check_joined_stacked_and_ragged_forms(rank, size):
    stacked = ct.stack([sample(r) for r in range(size)])
    for expected in stacked, stacked.view(-1, 4):
        dist.all_gather_into_tensor(x := ct.zeros_like(expected), sample(rank))
        assert_close(x, expected)
        dist.reduce_scatter_tensor(x := ct.zeros(3, 4), expected, ReduceOp.AVG)
        assert_close(x, sample(rank))
    whole = stacked * (ct.arange(size) == rank).view(-1, 1, 1)
    dist.all_gather_single(whole, whole[rank])
    assert_close(whole, stacked)
    dist.reduce_scatter_single(whole[0], whole)
    assert_close(whole[0], sample(rank) * size)
    dist.all_gather(ragged := [ct.zeros(r) for r in range(size)], ct.full((rank,), rank + 0.5))
    assert [x.tolist() for x in ragged] == [[r + 0.5] * r for r in range(size)]


def check_a_sparse_sum(rank, size):
    x = sample(rank).to_sparse()
    assert dist.all_reduce(x, async_op=True).wait()
    assert_close(x.to_dense(), sum(map(sample, range(size))))


def check_async_operations_keep_their_order(rank, size):
    x, strided = ct.ones(3), ct.ones(3, 2)[:, 0]
    works = [dist.all_reduce(y, async_op=True) for y in (x, strided, x, strided)]
    for work in works if rank else reversed(works):
        assert isinstance(work, dist.Work) and work.wait() and work.is_completed()
    assert x.tolist() == strided.tolist() == [size**2] * 3 and works[0].result()[0] is x
    work = dist.barrier(async_op=True)
    while not work.is_completed():
        os.sched_yield()


def check_tags_and_any_source(rank, size):
    if rank:
        works = [dist.isend(ct.full((tag,), rank), 0, tag=tag) for tag in (1, 2)]
        assert all(work.wait() for work in works)
        return
    for tag in 2, 1:
        x = ct.zeros(tag, dtype=ct.int64)
        heard = sorted((dist.recv(x, tag=tag), x.tolist()) for _ in range(1, size))
        assert heard == [(r, [r] * tag) for r in range(1, size)]


def check_objects(rank, size):
    def of(r):
        return {"rank": r, "text": "x" * 1000 * r}

    everyones, last = list(map(of, range(size))), size - 1
    dist.all_gather_object(gathered := [None] * size, of(rank))
    assert gathered == everyones
    dist.gather_object(of(rank), gathered := [None] * size if rank == last else None, last)
    assert gathered == (everyones if rank == last else None)
    dist.broadcast_object_list(objects := [of(rank), sample(rank, ct.bfloat16)], last)
    assert objects[0] == of(last) and ct.equal(objects[1], sample(last, ct.bfloat16))
    dist.scatter_object_list(own := [None], everyones if rank == 0 else None)
    assert own == [of(rank)]


def check_groups(rank, size):
    last = size - 1
    ends, alone = dist.new_group([last, 0], sort_ranks=False), dist.new_group([last])
    x = ct.tensor([rank])
    if rank in (0, last):
        assert dist.get_process_group_ranks(ends) == [last, 0] and ends.size() == 2
        assert dist.get_rank(ends) == dist.get_group_rank(ends, rank) == int(rank == 0)
        assert dist.get_global_rank(ends, 0) == last
        dist.broadcast(x, last, ends)
        dist.all_reduce(x, group=ends)
        assert x.item() == 2 * last
    if rank == last:
        dist.all_reduce(x, group=alone)
        assert x.item() == 2 * last
        with raises(ValueError, match="src is rank 0, but the group has"):
            dist.broadcast(x, 0, alone)
        dist.destroy_process_group(alone)
        with raises(ValueError, match="destroyed"):
            dist.barrier(alone)
    else:
        assert alone == dist.GroupMember.NON_GROUP_MEMBER
        assert dist.get_rank(alone) == dist.get_world_size(alone) == -1
        with pytest.warns(UserWarning, match="outside the given group"):
            dist.all_reduce(x, group=alone)
    assert dist.group.WORLD.rank() == rank and dist.get_backend() == dist.Backend.GLOO


def check_the_write_gate(rank, size):
    weight, x = ct.ones(2, requires_grad=True), ct.ones(2)
    loss = (weight * x).sum()
    dist.all_reduce(x)
    with raises(RuntimeError, match="all_reduce"):
        loss.backward()
    dist.all_reduce(weight)
    assert weight.is_leaf and weight.tolist() == [size, size]
    with raises(RuntimeError, match="read-only"):
        dist.all_reduce(ct.from_numpy(np.frombuffer(bytes(8))))
    with raises(RuntimeError, match="single memory location"):
        dist.all_reduce(ct.ones(1).expand(3))
    with ct.inference_mode():
        total = ct.ones(2, 2).t()
    dist.all_reduce(total)
    assert total.sum() == 4 * size


def check_ranks_that_disagree_are_all_told(rank, size):
    odd, x = rank == 1, ct.ones(2)
    for call, message in [
        (lambda: dist.all_reduce(ct.ones(2 + odd)), r"\(2 x float32, SUM\), but rank 1 .*3 x"),
        (lambda: dist.all_reduce(x.int() if odd else x), "2 x int32"),
        (lambda: dist.all_reduce(x, ReduceOp.MAX if odd else ReduceOp.SUM), "MAX"),
        (lambda: dist.broadcast(x, int(odd)), "src=1"),
        (lambda: dist.barrier() if odd else dist.all_reduce(x), r"rank 1 called barrier\(\)"),
        (lambda: dist.all_gather_single(ct.ones(size * (1 + odd)), x[: 1 + odd]), r"\[2, 2"),
        (lambda: dist.broadcast_object_list([0] * (1 + odd)), "2 objects"),
        (lambda: dist.new_group([int(odd)]), r"new_group\(\[1\]\)"),
    ]:
        with raises(RuntimeError, match=f"the ranks disagree.*{message}"):
            call()
    assert x.tolist() == [1, 1]
    for sent in ct.ones(1), ct.ones(10**5), x.int():
        if rank == 0:
            dist.send(sent, 1)
        elif odd:
            with raises(RuntimeError, match=f"2 x float32, but rank 0 sent {len(sent)} x"):
                dist.recv(x, 0)


def check_a_wait_can_time_out_and_be_resumed(rank, size):
    x = ct.zeros(1)
    if rank == 0:
        work = dist.irecv(x, 1)
        with raises(RuntimeError, match=r"timed out after 0\.02 s in recv"):
            work.wait(timedelta(seconds=0.02))
    dist.barrier()
    if rank == 0:
        assert work.wait() and x.item() == 1
    elif rank == 1:
        dist.send(x + 1, 0)


def check_bad_arguments(rank, size):
    x = ct.ones(2)
    for call, kind, message in [
        (lambda: dist.all_reduce([1]), TypeError, "expects a Tensor"),
        (lambda: dist.all_reduce(x, "sum"), TypeError, "ReduceOp"),
        (lambda: dist.all_reduce(x, group="world"), TypeError, "ProcessGroup"),
        (lambda: dist.all_reduce(x, ReduceOp.BAND), RuntimeError, "BAND"),
        (lambda: dist.all_reduce(x.long(), ReduceOp.AVG), RuntimeError, "AVG"),
        (lambda: dist.broadcast(x), ValueError, "one of src and group_src"),
        (lambda: dist.broadcast(x, size), ValueError, f"src is rank {size}"),
        (lambda: dist.broadcast(x.to_sparse(), 0), RuntimeError, "no sparse form"),
        (lambda: dist.all_gather([x], x), ValueError, f"list of {size} tensors"),
        (lambda: dist.all_gather([x] * size, x), ValueError, "repeated"),
        (lambda: dist.all_gather([x.int() for _ in range(size)], x), ValueError, "int32"),
        (lambda: dist.all_gather_single(ct.ones(5), x), ValueError, "cannot be divided"),
        (lambda: dist.all_gather_object([], 0), ValueError, f"list of {size} items"),
        (lambda: dist.send(x, rank), ValueError, "calling rank"),
        (lambda: dist.recv(x, tag=-1), ValueError, "tag must be"),
        (lambda: dist.barrier(timeout=5), TypeError, "timedelta"),
        (lambda: dist.new_group([0, 0]), ValueError, "distinct"),
        (lambda: dist.new_group(backend="ucc"), ValueError, "ucc"),
        (lambda: dist.new_group(use_local_synchronization=True), NotImplementedError, "use_local"),
        (dist.init_process_group, ValueError, "twice"),
    ]:
        with raises(kind, match=message):
            call()


def check_the_environment_and_the_threads(rank, size):
    names = "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"
    assert [int(os.environ[name]) for name in names] == [rank, rank, size, size]
    assert ct.get_num_threads() <= max(1, os.cpu_count() // size)
