"""Reductions on CUDA, against the CPU's and against NumPy in float64."""

import math

import numpy as np
import pytest

import ctensor as ct
from ctensor._backends.cuda import compiler, planners  # noqa: F401
from ctensor._backends.cuda.plan import PLANNERS, Hardware, Request, temporary

H100 = Hardware(0, "H100", (9, 0), 132, 80 << 30)
TOLERANCES = {ct.bfloat16: 1e-2, ct.float16: 2e-3, ct.float32: 1e-5, ct.float64: 1e-13}
NAN, INF = math.nan, math.inf


def whole(x):
    return x


# A shape, a view of it, and the dims to reduce.
LAYOUTS = {
    "one element": ((1,), whole, (0,)),
    "nothing to reduce": ((5, 1), whole, (1,)),
    "short rows": ((300, 3), whole, (1,)),
    "packed rows": ((37, 64), whole, (1,)),
    "rows with loose ends": ((9, 1001), whole, (1,)),
    "misaligned short rows": ((9, 20), lambda x: x[:, 1:17], (1,)),
    "strided rows": ((9, 600), lambda x: x[:, ::3], (1,)),
    "shared rows": ((3, 70_001), lambda x: x[:, 1:], (1,)),
    "packed columns": ((70, 48), whole, (0,)),
    "wide columns": ((3, 2048), whole, (0,)),
    "odd columns": ((70, 33), whole, (0,)),
    "misaligned columns": ((70, 48), lambda x: x[:, 1:33], (0,)),
    "shared columns": ((5000, 16), whole, (0,)),
    "middle dim": ((5, 19, 24), whole, (1,)),
    "permuted": ((6, 7, 8), lambda x: x.permute(2, 0, 1), (2,)),
    "expanded": ((1, 40), lambda x: x.expand(9, 40), (0,)),
    "all of a transpose": ((40, 48), lambda x: x.t(), (0, 1)),
    "channels": ((6, 5, 32), whole, (0, 2)),
    "scattered": ((60, 9, 2), whole, (0, 2)),
}


def sample(shape, dtype):
    """Whole numbers have many ties, and any order of adding them gives the same sum."""
    numbers = np.random.default_rng(0).integers(-3, 4, shape)
    return ct.tensor(numbers).to(dtype)


def assert_matches(actual, expected, tolerance=0.0):
    assert actual.is_cuda
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    found, wanted = actual.cpu(), expected
    if expected.is_floating_point():
        found, wanted = found.double(), wanted.double()
        np.testing.assert_allclose(found.numpy(), wanted.numpy(), rtol=tolerance)
    else:
        np.testing.assert_array_equal(found.numpy(), wanted.numpy())


def on_both(layout, dtype):
    shape, view, dims = LAYOUTS[layout]
    host = sample(shape, dtype)
    return view(host.to("cuda")), view(host), dims


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sum(layout, dtype):
    device, host, dims = on_both(layout, dtype)
    assert_matches(device.sum(dims), host.sum(dims))


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if LAYOUTS[name][2] != (0, 2)])
def test_argmax_finds_the_first_winner(layout):
    device, host, dims = on_both(layout, ct.float32)
    dim = dims[0] if len(dims) == 1 else None
    assert_matches(device.argmax(dim), host.argmax(dim))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_var(layout):
    device, host, dims = on_both(layout, ct.float32)
    assert_matches(device.var(dims, correction=0), host.var(dims, correction=0), 1e-5)


@pytest.mark.parametrize("op", ["prod", "amax", "amin", "argmax", "argmin", "mean", "std", "norm"])
def test_each_reducer(op, dtype):
    if op in ("mean", "std", "norm") and not dtype.is_floating_point:
        return
    host = sample((50, 3), dtype)
    expected = getattr(host, op)(dim=1)
    assert_matches(getattr(host.to("cuda"), op)(dim=1), expected, TOLERANCES.get(dtype, 0))


def test_any_and_all():
    host = ct.zeros(4, 999, dtype=ct.bool)
    host[1, 998], host[2] = True, True
    assert_matches(host.to("cuda").any(1), host.any(1))
    assert_matches(host.to("cuda").all(1), host.all(1))


@pytest.mark.parametrize("op", ["sum", "amax", "amin", "argmax", "argmin", "var", "norm"])
def test_nan_and_infinities(op):
    rows = [[1, NAN, NAN], [-INF] * 3, [INF] * 3, [1, INF, -INF], [INF, 1, NAN], [0, 0, 0]]
    host = ct.tensor(rows, dtype=ct.float32)
    assert_matches(getattr(host.to("cuda"), op)(dim=1), getattr(host, op)(dim=1))


def test_integers_wrap_and_keep_their_extremes():
    host = ct.tensor([[-(2**63)] * 3, [2**63 - 1] * 3])
    for op in ("sum", "prod", "amax", "amin", "argmax", "argmin"):
        assert_matches(getattr(host.to("cuda"), op)(dim=1), getattr(host, op)(dim=1))


@pytest.mark.parametrize("shape", [(300_000, 1), (100_000, 3)])
def test_a_long_sum_stays_accurate(shape):
    sums = ct.full(shape, 0.1, dtype=ct.float32).to("cuda").sum(0).cpu().numpy()
    np.testing.assert_allclose(sums, shape[0] * float(np.float32(0.1)), rtol=5e-7)


def test_var_is_centred():
    numbers = (1e6 + np.random.default_rng(0).normal(size=50_000)).astype(np.float32)
    found = ct.tensor(numbers).to("cuda").var().item()
    assert found == pytest.approx(numbers.astype(np.float64).var(ddof=1), rel=1e-6)
    assert ct.full((1001,), 0.1, dtype=ct.float32).to("cuda").var().item() == 0


@pytest.mark.parametrize(
    ("dtype", "exponents"),
    [(ct.float32, range(-120, 122, 10)), (ct.float64, range(-1010, 1011, 101))],
)
def test_squares_stay_in_range(dtype, exponents):
    base = ct.tensor(np.random.default_rng(0).uniform(-1, 1, 1000)).float().double().numpy()
    scales = np.array([2.0**exponent for exponent in exponents])
    x = ct.tensor(np.outer(scales, base)).to(dtype).to("cuda")
    for found, expected in [(x.std(1), base.std(ddof=1)), (x.norm(dim=1), np.linalg.norm(base))]:
        np.testing.assert_allclose(found.cpu().numpy(), scales * expected, rtol=TOLERANCES[dtype])


def test_var_of_the_largest_numbers():
    x = ct.tensor([[3e38, -3e38, 3e38, -3e38], [3e38] * 4, [1.5e19, -1.5e19] * 2], dtype=ct.float32)
    x = x.to("cuda")
    assert x.std(1, correction=0).tolist() == pytest.approx([3e38, 0, 1.5e19])
    assert x.var(1, correction=0).tolist() == pytest.approx([INF, 0, 2.25e38])


def plan(name, shape, out_shape):
    operands = [temporary(ct.float32, out_shape), temporary(ct.float32, shape)]
    return PLANNERS[name, ct.float32][0](Request(ct.float32, operands, (), H100))


def test_a_small_input_takes_one_launch_and_a_large_one_fills_the_device():
    assert len(plan("sum", (1000, 10), (1, 10))) == len(plan("sum", (32768,), (1,))) == 1
    for shape, out_shape in [((1 << 24,), (1,)), ((4096, 4096), (1, 4096))]:
        assert math.prod(plan("sum", shape, out_shape)[0].grid) >= 4 * H100.multiprocessors


@pytest.mark.parametrize("name", ["sum", "argmax"])
@pytest.mark.parametrize(("shape", "out_shape"), [((2**33,), (1,)), ((2**20, 4096), (1, 4096))])
def test_huge_inputs_get_64_bit_indices(name, shape, out_shape):
    first, last = plan(name, shape, out_shape)
    assert "uint32_t" not in first.kernel + last.kernel
    assert first.grid[1] <= 65535
    assert compiler.compiled(first.kernel, H100.capability).cubin
