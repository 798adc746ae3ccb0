"""Elementwise ops and copies on CUDA, against the CPU, in each form that their planners choose."""

import math
import re
from pathlib import Path

import pytest
from against_the_cpu import SPECIAL, assert_same, check, numbers
from planning import H100, operand

import ctensor as ct
from ctensor._backends.cuda import compiler
from ctensor._backends.cuda.plan import (
    PLANNERS,
    Request,
)
from ctensor._backends.cuda.planners.copy import plan_copy
from ctensor._backends.cuda.planners.elementwise import LARGE, plan_formula
from ctensor._backends.cuda.planners.layout import divisor_words


def test_every_elementwise_kernel_of_the_cpu_has_the_same_formula():
    kinds = {"floats": ct.float64, "integers": ct.int16, "bools": ct.bool}
    folder = Path(__file__).parents[2] / "ctensor/_backends/cpu/kernels"
    source = "".join(path.read_text() for path in folder.glob("elementwise_*.cpp"))
    rows = re.findall(r'KernelsOf<(\w+).*?>\(table, "(\w+)"\)(.*);', source)
    assert len(rows) > 70
    for formula, kernel, calls in rows:
        for dtype in (kinds[kind] for kind in re.findall(r"\w+", calls)):
            planner, _ = PLANNERS[kernel, dtype]
            (launch,) = planner(Request(dtype, [operand((4,), dtype=dtype)] * 3, (), H100))
            assert f"formulas::{formula}<" in launch.kernel


@pytest.mark.parametrize("size", [1, 3, 8, 2048, 2051, LARGE - 1, LARGE + 4099])
def test_dense_misaligned_and_strided(dtype, size):
    a, b = numbers(2 * size + 1, dtype), numbers(2 * size + 1, dtype, 1)
    check(lambda a, b: a[:size] * b[:size], a, b)
    check(lambda a, b: a[1 : size + 1] * b[:size], a, b)
    check(lambda a, b: a[:size] * b[1::2], a, b)
    check(lambda a, b: (a[:size].mul_(b[:size]), a)[1], a, b)
    check(lambda a, b: (a[1::2].mul_(a[1::2]), a)[1], a, b)


@pytest.mark.parametrize("rows", [5, 1500])
@pytest.mark.parametrize("columns", [48, 45])
def test_broadcasts(dtype, rows, columns):
    a, b = numbers((rows, columns), dtype), numbers((rows, columns), dtype, 1)
    check(lambda a, b: a * b[0], a, b)
    check(lambda a, b: a * b[:, :1], a, b)
    check(lambda a, b: a[:, :1] * b[:1], a, b)
    check(lambda a, b: a[:, :32] * b[:, :32], a, b)
    check(lambda a, b: a.T * b.T, a, b)
    check(lambda a, b: a * b.view(columns, rows).T, a, b)
    check(lambda a, b: a * b[1, 1], a, b)


@pytest.mark.parametrize("size", [1, 37, LARGE + 3])
def test_numbers_from_the_host(dtype, size):
    x = numbers(size, dtype)
    for number in (True, ct.tensor(True)) if dtype is ct.bool else (3, 2, ct.tensor(5)):
        check(lambda x, number=number: x * number, x)
        check(lambda x, number=number: number * x, x)


def test_a_large_integer_from_the_host_stays_exact():
    check(lambda x: x * (2**59 + 1), numbers(9, ct.int64))


@pytest.mark.parametrize("size", [37, LARGE + 3])
def test_mixed_dtypes(size):
    a, b = numbers(size), numbers(size, ct.int8, 1)
    check(lambda a, b: a * b, a, b)
    check(lambda a, b: ct.where(b.bool(), a, 0.5), a, b)
    check(lambda a, b: a.half().mul_(a.double()), a, b)
    check(lambda a, b: b < 300, a, b)


@pytest.mark.parametrize("rank", [5, 12, 64])
def test_many_dims(rank):
    shape = [2] * min(rank, 12) + [1] * (rank - 12)
    x = numbers(math.prod(shape)).view(shape)
    found = x.cuda() * x.cuda().permute(*range(min(rank, 12))[::-1], *range(12, rank))
    expected = x * x.permute(*range(min(rank, 12))[::-1], *range(12, rank))
    assert_same(found.reshape(-1), expected.reshape(-1))


@pytest.mark.parametrize("exponent", [2, 3, 0.5, 1, 0, -0.5, -1, -2, 1.7])
def test_pow_takes_the_shortcuts_of_the_cpu(exponent):
    x = ct.tensor(SPECIAL, dtype=ct.float32)
    check(lambda x: x**exponent, x, rtol=1e-6 if exponent == 1.7 else 0)
    check(lambda x: x ** x.new_full((1,), exponent), x, rtol=1e-6 if exponent == 1.7 else 0)


@pytest.mark.parametrize("op", [ct.abs, ct.sigmoid, ct.nn.functional.gelu, ct.sign])
def test_special_values(op):
    check(op, ct.tensor(SPECIAL, dtype=ct.float32), rtol=1e-5)


def test_integer_division_by_zero_raises_and_keeps_the_dividend():
    a, b = ct.tensor([7, -7, 5, -(2**63)]).cuda(), ct.tensor([2, 2, 0, -1]).cuda()
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        a.floor_divide_(b).cpu()
    assert a.tolist() == [3, -4, 5, -(2**63)]
    assert ct.floor_divide(a[:3], 2).tolist() == [1, -2, 2]


def test_every_conversion(dtype):
    values = ct.tensor(SPECIAL)
    for source in ct.dtypes.ALL:
        check(lambda x: x.to(dtype, copy=True), values.to(source))
    check(lambda x: x.to(dtype, copy=True), values.float().repeat(LARGE // 12))


@pytest.mark.parametrize("size", [1, 37, LARGE + 3])
def test_fills(dtype, size):
    x = numbers(size + 2, dtype)
    check(lambda x: (x[:size].fill_(3), x)[1], x)
    check(lambda x: (x[1:-1].fill_(x[-1]), x)[1], x)


@pytest.mark.parametrize(
    "shape", [(1, 9, 11), (1, 259, 257), (3, 33, 700), (2, 8, 4100), (2, 7, 4700)]
)
def test_transposing_copies(dtype, shape):
    x = numbers(shape, dtype)
    check(lambda x: x.mT.contiguous(), x)
    check(lambda x: x[:, :, 1:].mT.to(ct.float64, memory_format=ct.contiguous_format), x)


def test_the_planner_chooses_packs_and_tiles():
    matrix = operand((4096, 4096))
    for other in (matrix, operand((4096,)), operand((4096, 1))):
        assert (
            ", 4, 2, float" in plan_formula("formulas::Add<float>", [matrix, matrix, other]).kernel
        )
    (launch,) = plan_copy(matrix, operand((4096, 4096), (1, 4096)), H100)
    assert launch.kernel.startswith("transpose::copy<int32_t, int32_t, 64,")


@pytest.mark.parametrize("bits", [32, 64])
def test_division_by_multiplying(bits):
    top = 2 ** (bits - 1) - 1
    for value in (1, 2, 3, 7, 641, 2**20, 2**20 + 1, top // 3, top):
        _, multiplier, shift = divisor_words(value, bits)
        assert multiplier < 2**bits
        for dividend in (0, value - 1, value, top - top % value - 1, top):
            assert ((dividend * multiplier >> bits) + dividend) >> shift == dividend // value


def test_large_operands_get_64_bit_offsets():
    huge, sparse = operand((2**16, 2**15)), operand((3,), (2**30,))
    launches = [
        plan_formula("formulas::Add<float>", [huge, huge, operand((2**15,))]),
        *plan_copy(operand((3,)), sparse, H100),
        *plan_copy(huge, operand(huge.shape, (1, 2**16)), H100),
    ]
    for launch in launches:
        assert "Layout<uint64_t" in launch.kernel and launch.grid[0] < 2**31
        assert compiler.compiled(launch.kernel, (7, 5)).cubin
    (launch,) = plan_copy(operand((2**31 - 1,)), operand((2**31 - 1,)), H100)
    assert "Layout<uint32_t" in launch.kernel
