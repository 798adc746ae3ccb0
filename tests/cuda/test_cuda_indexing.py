"""Concatenation, indexing, nonzero and ranges on CUDA, against the CPU."""

import numpy as np
import pytest
from against_the_cpu import assert_same, check, indices, numbers
from planning import operand, plan

import ctensor as ct
from ctensor._backends.cuda import compiler
from ctensor._backends.kernel import Kernel


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_concatenation(dtype, dim):
    a, b = numbers((5, 30, 32), dtype), numbers((5, 30, 32), dtype, 1)
    check(lambda a, b: ct.cat([a, b.narrow(dim, 0, 0), b, a], dim), a, b)
    check(lambda a, b: ct.cat([a.narrow(dim, 1, 3), b, a.narrow(dim, 4, 1)], dim), a, b)
    check(
        lambda a, b: ct.cat([a.permute(2, 1, 0), b[:1].permute(2, 1, 0).expand(-1, -1, 5)], dim),
        a,
        b,
    )
    check(lambda a, b: ct.stack([a[0], b[1]], dim), a, b)


@pytest.mark.parametrize("count", [1, 31, 32, 33, 70])
def test_many_parts(count):
    x = numbers(6000)
    check(lambda x: ct.cat([x[i : i + 1 + i * i] for i in range(count)]), x)
    check(lambda x: ct.cat([x.view(6, 10, 100)[:, :7, i : i + 3] for i in range(count)], 2), x)


def test_parts_that_need_their_own_copy():
    check(lambda x: ct.cat([x.T, x[:3], x]), numbers((260, 260)))
    check(lambda x: ct.cat([x, x.permute(5, 4, 3, 2, 1, 0)], 1), numbers((2,) * 6))


def test_small_parts_share_one_launch():
    parts = [operand((4, 3))] * 32
    (launch,) = plan("concatenate", ct.float32, [operand((4, 96)), *parts], (1,))
    assert 8 * len(launch.arguments) <= 4096


@pytest.mark.parametrize("width", [1, 13, 32])
def test_rows_are_read_and_written(dtype, width):
    table, rows = numbers((500, width), dtype), indices((9, 70), 500, -500)
    distinct, values = ct.randperm(500, generator=ct.Generator().manual_seed(0))[:300], table[:300]
    check(lambda table, rows: table[rows], table, rows)
    check(lambda table, rows: table[:, : (width + 1) // 2][rows.T], table, rows)
    check(lambda table, rows: table.view(-1)[1:].unsqueeze(1)[rows // 2], table, rows)
    check(lambda table, rows, values: table.index_put_([rows], values), table, distinct, values)
    check(lambda table, rows: table.index_put_([rows], table.new_ones(())), table, distinct)


def test_rows_that_start_between_packs():
    check(lambda table, rows: table[:, :8][rows], numbers((20, 9)), indices(30, 20))


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_gather_and_scatter_add_along_a_dim(dtype, dim):
    x, index = numbers((9, 20, 17), dtype), indices((8, 19, 15), 8)
    check(lambda x, index: x.gather(dim, index), x, index)
    check(lambda x, index: x.scatter_add(dim, index, x), x, index)


@pytest.mark.parametrize("dtype", [ct.bool, ct.uint8, ct.int8, ct.int16, ct.int32, ct.float64])
def test_accumulation_wraps_and_spares_the_neighbours(dtype):
    x, index, values = numbers(12, dtype), indices(3000, 9), numbers(3000, dtype, 1) * 99
    check(lambda x, i, v: (x[1:].index_put_([i], v.to(dtype), True), x)[1], x, index, values)


@pytest.mark.parametrize("count", [2, 5])
def test_several_indices(count):
    x, index = numbers((3,) * count + (4,)), indices((count, 700), 3, -3)
    check(lambda x, index: x[tuple(index)], x, index)
    check(lambda x, index: x.index_put_(tuple(index), x.new_ones(()), True), x, index)


def test_a_number_is_assigned_through_a_mask_that_is_on_the_cpu():
    mask = numbers((3, 4)) > 0

    def assigned(x):
        x = x.clone()
        x[mask] = 2.5
        return x

    check(assigned, numbers((3, 4)))


def test_a_mask_of_64_dims():
    x = numbers(12).view(3, *[1] * 62, 4)
    check(lambda x: x[x > 0], x)


@pytest.mark.parametrize("width", [3, 4])
@pytest.mark.parametrize("bad", [5, -6, 2**40])
def test_a_bad_index_raises_and_is_skipped(width, bad):
    x, index = ct.ones(5, width, device="cuda"), ct.tensor([1, bad, -1]).cuda()
    message = f"index {bad} is out of bounds .* size 5"
    with pytest.raises(IndexError, match=message):
        found = x[index]
        ct.cuda.synchronize()
    assert found[:, -1].tolist() == [1, 0, 1]
    for accumulate in (False, True):
        with pytest.raises(IndexError, match=message):
            x.index_put_([index], x.new_full((3, width), 2), accumulate).cpu()
    assert x[:, -1].tolist() == [1, 4, 1, 1, 4]


def test_gather_refuses_a_negative_index():
    with pytest.raises(IndexError, match="index -1 is out of bounds"):
        ct.ones(3, device="cuda").gather(0, ct.tensor([-1]).cuda()).cpu()


@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (4096,), (4097,), (7, 1, 50, 61)])
@pytest.mark.parametrize("share", [0, 0.03, 1])
def test_nonzero(shape, share):
    mask = ct.from_numpy(np.asarray(np.random.default_rng(0).random(shape) < share))
    check(ct.nonzero, mask)
    check(lambda mask: mask.view(-1)[1:].nonzero(), mask)


@pytest.mark.parametrize("shape", [(2,), (3, 7), (70, 64), (2, 3, 1000)])
def test_flip(dtype, shape):
    check(lambda x: x.flip(-1), numbers(shape, dtype))
    check(lambda x: x.view(-1)[1:-15].flip(0), numbers(shape, dtype))
    check(lambda x: x.transpose(0, -1).flip(-1), numbers(shape, dtype))


def test_nonzero_of_numbers_and_views():
    check(ct.nonzero, ct.tensor([0.0, -0.0, 1e-300, float("nan"), -2.0]))
    check(lambda x: x.T.nonzero(), numbers((70, 90)))
    check(lambda x: x[x > 3], numbers((70, 90)))


@pytest.mark.parametrize("spans", [1, 2, 300])
def test_spans_of_several_tiles_or_of_none(spans):
    mask = numbers((5, 4099)) > 3
    expected, on_device = mask.nonzero(), mask.cuda()
    counts = ct.empty(spans, dtype=ct.int64, device="cuda")
    found = ct.empty_like(expected, device="cuda")
    Kernel("count_true")(ct.bool, (counts, on_device))
    Kernel("locate_true")(ct.bool, (found, counts, on_device))
    assert_same(found, expected)


@pytest.mark.parametrize("args", [(0,), (1,), (101,), (120, 3, -7), (0, 99.5, 0.013)])
def test_arange(dtype, args):
    args = args[:2] if dtype is ct.int64 and len(args) == 3 and args[0] == 0 else args
    assert_same(ct.arange(*args, dtype=dtype, device="cuda"), ct.arange(*args, dtype=dtype))


def test_arange_across_all_of_int64():
    args = (-(2**63), 2**63 - 1, 2**62 + 1)
    assert ct.arange(*args, device="cuda").tolist() == list(range(*args))


@pytest.mark.parametrize("steps", [1, 2, 33, 4099])
def test_linspace(dtype, steps):
    args = (0.1, 100.7, steps)
    assert_same(ct.linspace(*args, dtype=dtype, device="cuda"), ct.linspace(*args, dtype=dtype))


def test_large_operands_get_64_bit_offsets():
    shape = (2**21, 2**10)
    huge, index = operand(shape), operand(shape, (1, 0), ct.int64)
    rows, counts = operand(shape, (0, 1)), operand((2048,), dtype=ct.int64)
    found, mask = operand((9, 2), dtype=ct.int64), operand(shape, dtype=ct.bool)
    launches = [
        *plan("gather", ct.float32, [huge, rows, index], (2**10,)),
        *plan("scatter_add", ct.float32, [rows, huge, index]),
        *plan("concatenate", ct.float32, [operand((2**22, 2**10)), huge, huge], (0,)),
        *plan("locate_true", ct.bool, [found, counts, mask]),
    ]
    for launch in launches:
        assert "<uint64_t" in launch.kernel and launch.grid[0] < 2**31
        assert compiler.compiled(launch.kernel, (7, 5)).cubin


def test_64_bit_offsets_give_the_same_results(monkeypatch):
    """No other test has these shapes, so their plans are made here."""
    for module in ("layout", "copy", "concatenate", "nonzero"):
        monkeypatch.setattr(f"ctensor._backends.cuda.planners.{module}.index_bits", lambda dims: 64)
    x, rows = numbers((3, 149, 151)), indices(23, 149)
    check(lambda x: x[:, 1:] * x[0, 0], x)
    check(lambda x: x.mT.contiguous(), x)
    check(lambda x, rows: x[:, rows], x, rows)
    check(lambda x: ct.cat([x, x[:, :5]], 1), x)
    check(ct.nonzero, x > 7)
