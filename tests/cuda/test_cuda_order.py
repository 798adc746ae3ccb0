"""Scans, sorts, searches, reducing scatters and samplers on CUDA."""

import math

import pytest
from against_the_cpu import SPECIAL, check, indices, numbers
from planning import operand, plan
from sampler_samples import DISTRIBUTIONS, REFUSALS, check_moments

import ctensor as ct
from ctensor._backends.cuda import compiler
from ctensor.ops.scans import cumsum_from_end, recurrence

# Short and long rows, a line cut into spans, and columns that are few, many, and cut.
SCANNED = [
    (70, 5, 1),
    (9, 264, 1),
    (2, 4100, 1),
    (1, 40_003, 1),
    (3, 9, 70),
    (5, 300, 3),
    (1, 9000, 2),
]


def special(count):
    return ct.tensor(SPECIAL).float()[indices(count, len(SPECIAL))]


@pytest.mark.parametrize("shape", SCANNED)
def test_sums(dtype, shape):
    check(lambda x: x.cumsum(1), numbers(shape, dtype))
    check(lambda x: cumsum_from_end(x, 1), numbers(shape, dtype))


def test_sums_of_a_misaligned_line():
    check(lambda x: x[3:].cumsum(0), numbers(500))


@pytest.mark.parametrize("shape", [(9, 264, 1), (1, 20_003, 1), (1, 9000, 2)])
def test_scans_whose_order_matters(shape):
    x = numbers(shape)
    signs = 1 - 2 * (numbers(shape, seed=1) > 0).float()
    check(lambda x: x.cumprod(1), signs)
    check(lambda x, signs: recurrence(x, signs, 1, True).abs(), x, signs)
    check(lambda x: x.cummax(1).indices, x)
    check(lambda x: x.logcumsumexp(1), x + 20, rtol=1e-5)


def test_scans_of_special_values():
    x = special((40, 20))
    check(lambda x: x.cummax(1).indices, x)
    check(lambda x: x.cummin(1).indices, x)
    check(lambda x: x.logcumsumexp(1), x, rtol=1e-5)


@pytest.mark.parametrize("shape", [(300, 3), (70, 33), (3, 2048), (2, 2049), (2, 10_300)])
def test_sorting(dtype, shape):
    check(lambda x: x.argsort(), numbers(shape, dtype))


@pytest.mark.parametrize("dtype", [ct.float32, ct.float64])
def test_sorting_special_values(dtype):
    x = special((2500, 2)).to(dtype)
    check(lambda x: x.argsort(0), x)
    check(lambda x: x.argsort(0, True), x)


@pytest.mark.parametrize("k", [1, 50, 2048, 2500, 10_299])
def test_topk_keeps_ties_in_order(k):
    x = numbers((2, 10_300))
    assert x.cuda().topk(k).indices.cpu().equal(x.argsort(-1, True)[:, :k])
    check(lambda x: x.kthvalue(k).indices, x)


@pytest.mark.parametrize("right", [False, True])
def test_searchsorted(dtype, right):
    bounds = numbers((3, 37), dtype).sort().values
    check(lambda *x: ct.searchsorted(*x, right=right), bounds, numbers((3, 300), dtype, 1))
    check(lambda x: ct.searchsorted(x.sort().values, x, right=right), special(50))


@pytest.mark.parametrize("dtype", [ct.int8, ct.int64, ct.float32])
@pytest.mark.parametrize("reduce", ["prod", "amax", "amin"])
def test_scatter_reductions(dtype, reduce):
    tensors = numbers(301, dtype), indices(400, 301), numbers(400, dtype, 1)
    check(lambda x, index, src: x.scatter_reduce(0, index, src, reduce), *tensors)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_moments(name):
    check_moments(name, "cuda")


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_parameters_are_reported_before_a_result_is_read(message):
    with pytest.raises(RuntimeError, match=message):
        REFUSALS[message](ct.ones(3, device="cuda")).tolist()
    assert ct.ones(1, device="cuda").item() == 1


def test_slopes_of_samples():
    x = ct.linspace(0.05, 0.95, 7, dtype=ct.float64)
    check(lambda x: ct._standard_gamma_grad(1 + x, 5 * x), x, rtol=1e-10)
    check(lambda x: ct._dirichlet_grad(x, 1 + x, 4 + x), x, rtol=1e-10)


@pytest.mark.parametrize("shape", [(2**32 + 1,), (2**21, 2**11 + 1)])
def test_sizes_beyond_32_bits_fit_a_launch(shape):
    x, out = operand(shape), operand(shape, dtype=ct.int64)
    sorting = plan("argsort", ct.float32, [out, x])
    assert all(("uint64_t" in step.kernel) == (shape[-1] > 2**32) for step in sorting)
    for step in [*sorting, *plan("cumsum", ct.float32, [x, x], (0,))]:
        assert step.grid[0] < 2**31 and math.prod(step.grid[1:]) < 2**16
        assert compiler.compiled(step.kernel, (7, 5)).cubin
