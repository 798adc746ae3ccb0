"""Matrix products on CUDA, by our own kernels and by cuBLAS."""

import functools
import itertools

import numpy as np
import pytest

import ctensor as ct
from ctensor._backends import cuda
from ctensor._backends.cuda import compiler, cublas
from ctensor._backends.cuda.plan import Hardware, Launch, LibraryCall, temporary
from ctensor._backends.cuda.planners import gemm
from ctensor._backends.kernel import Kernel

H100 = Hardware(0, "H100", (9, 0), 132, 80 << 30)
GEMM = Kernel("gemm")


@pytest.fixture(autouse=True)
def fresh_plans():
    ct.manual_seed(0)
    cuda.backend_for(0).plans.clear()
    yield
    cuda.backend_for(0).plans.clear()


@pytest.fixture
def cublas_calls(monkeypatch):
    """Sends even the smallest product of floats to cuBLAS."""
    if not cublas.serves(ct.float32, H100):
        pytest.skip("cuBLAS is not installed")
    calls, real = [], cublas.gemm
    monkeypatch.setattr(gemm, "SMALL_WORK", 0)
    monkeypatch.setattr(cublas, "gemm", lambda *words: calls.append(real(*words)))
    return calls


@pytest.fixture(params=["own", "cublas"])
def route(request, monkeypatch, dtype):
    if dtype is ct.bool:
        pytest.skip("bools have no product")
    if request.param == "own":
        monkeypatch.setenv("CTENSOR_CUBLAS", "0")
        yield
    elif cublas.serves(dtype, cuda.backend_for(0).hardware) and dtype.is_floating_point:
        calls = request.getfixturevalue("cublas_calls")
        yield
        assert calls
    else:
        pytest.skip(f"cuBLAS does not serve {dtype} here")


def sample(dtype, *shape):
    """Small whole numbers, whose sums float32 holds exactly in any order."""
    return ct.randint(-3, 4, shape).to(dtype).cuda()


def exact(tensor):
    return tensor.cpu().to(ct.float64 if tensor.is_floating_point() else ct.int64).numpy()


def check(result, a, b, bias=None, alpha=1, beta=1):
    expected = alpha * (exact(a) @ exact(b)) + (0 if bias is None else beta * exact(bias))
    assert result.is_cuda and result.dtype is a.dtype
    np.testing.assert_array_equal(
        exact(result), exact(ct.as_tensor(expected).to(a.dtype)), strict=True
    )


def layouts(dtype, rows, columns):
    """Row-major, column-major, misaligned with padding, with gaps, and broadcast."""
    yield sample(dtype, rows, columns)
    yield sample(dtype, columns, rows).t()
    yield sample(dtype, rows + 1, columns + 3)[1:, 2:-1]
    yield sample(dtype, 2 * rows, 3 * columns)[::2, ::3]
    yield sample(dtype, 1, columns).expand(rows, columns)


SHAPES = {
    "dots, packed with a tail": (1, 1, 1003),
    "dots in runs": (1, 1, 70001),
    "matrix and vector": (67, 1, 136),
    "vector and matrix": (1, 300, 77),
    "vector and matrix in runs": (1, 40, 3000),
    "the largest tiny result": (8, 8, 9),
    "the smallest tiles": (5, 13, 1),
    "small tiles": (33, 47, 65),
    "small tiles in runs": (9, 11, 1100),
    "middling tiles": (64, 600, 19),
    "large tiles": (257, 390, 19),
    "large tiles in runs": (70, 90, 2100),
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_shapes(route, dtype, shape):
    m, n, k = shape
    a, b, bias = sample(dtype, m, k), sample(dtype, k, n), sample(dtype, n)
    check(ct.addmm(bias, a, b, alpha=2, beta=3), a, b, bias, 2, 3)
    a, b = sample(dtype, k, m).t(), sample(dtype, n, k).t()
    check(a @ b, a, b)


@pytest.mark.parametrize("shape", [(9, 35, 37), (1, 9, 40), (9, 1, 40), (3, 4, 1)])
def test_every_pair_of_layouts(route, dtype, shape):
    m, n, k = shape
    for a, b in itertools.product(layouts(dtype, m, k), layouts(dtype, k, n)):
        check(a @ b, a, b)


@pytest.mark.parametrize("matrices", [(3, 2, 4), (9, 10, 7), (1, 5, 600)])
def test_batches_broadcast(route, dtype, matrices):
    m, n, k = matrices
    for left, right in [
        ((3,), (3,)),
        ((2, 3), (1, 1)),
        ((), (3,)),
        ((2, 1), (3,)),
        ((2, 3), (2, 1)),
    ]:
        a, b = sample(dtype, *left, m, k), sample(dtype, *right, k, n)
        check(a @ b, a, b)
    heads, keys = (sample(dtype, 2, rows, 3, k).transpose(1, 2) for rows in (m, n))
    check(heads @ keys.mT, heads, keys.mT)


@pytest.mark.parametrize("dtype", [ct.float32])
def test_more_batch_dims_than_usual(route, dtype):
    a, b = sample(dtype, 2, 1, 3, 1, 9, 4), sample(dtype, 3, 1, 2, 4, 9)
    check(a @ b, a, b)


def test_any_bias_and_any_result(route, dtype):
    a, b = sample(dtype, 2, 9, 5), sample(dtype, 2, 5, 12)
    biases = [sample(dtype, *shape) for shape in [(), (12,), (9, 1), (2, 1, 12), (2, 9, 12)]]
    for bias in biases:
        result = sample(dtype, 2, 9, 12)
        GEMM(dtype, (result, a, b, bias), (2, 3))
        check(result, a, b, bias, 2, 3)
    for result in (sample(dtype, 2, 12, 9).mT, sample(dtype, 9, 2, 24)[..., 1::2].transpose(0, 1)):
        before = result.clone()
        GEMM(dtype, (result, a, b, result), (1, 2))
        check(result, a, b, before, beta=2)


@pytest.mark.parametrize("dtype", [ct.float32])
def test_a_zero_beta_ignores_the_bias_and_nan_stays_in_its_row(route, dtype):
    a, b = sample(dtype, 20, 33), sample(dtype, 33, 20)
    a[3, 32] = float("nan")
    check(ct.addmm(a.new_full((20,), float("nan")), a, b, beta=0), a, b)


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16, ct.float32, ct.float64])
def test_fractions_are_added_in_at_least_float32(route, dtype):
    a, b = ct.rand(9, 3000).to(dtype).cuda(), ct.rand(3000, 9).to(dtype).cuda()
    tolerance = ct.finfo(dtype).eps * (1 if dtype.itemsize == 2 else 60)
    result = ct.addmm(a[:, :9], a, b, alpha=0.1, beta=-0.3)
    expected = 0.1 * exact(a) @ exact(b) - 0.3 * exact(a[:, :9])
    np.testing.assert_allclose(exact(result), expected, rtol=tolerance)


@pytest.mark.parametrize("side", [3, 20])
def test_no_terms_leave_the_bias(side):
    a, b = sample(ct.float32, side, 0), sample(ct.float32, 0, side)
    bias = sample(ct.float32, side)
    check(a @ b, a, b)
    check(ct.addmm(bias, a, b, alpha=float("inf"), beta=2), a, b, bias, beta=2)
    assert (b @ a).shape == (0, 0)


def test_integer_factors_are_exact_and_sums_wrap():
    a, b, bias = (ct.randint(-(2**62), 2**62, (9, 9)).cuda() for _ in range(3))
    alpha, beta = 2**60 + 1, -(2**55) - 3
    check(ct.addmm(bias, a, b, alpha=alpha, beta=beta), a, b, bias, alpha, beta)
    a, b = a.to(ct.int8), b.to(ct.int8)
    check(a @ b, a, b)
    with pytest.raises(RuntimeError, match="whole numbers"):
        ct.addmm(a, a, b, alpha=0.5)


@pytest.mark.parametrize("dtype", [ct.float32, ct.int64])
def test_mixed_devices_are_named(dtype):
    a = sample(dtype, 2, 2)
    for operands in [(a, a, a.cpu()), (a, a.cpu(), a), (a.cpu(), a, a)]:
        with pytest.raises(RuntimeError, match=r"cuda:0 and cpu|cpu and cuda:0"):
            ct.addmm(*operands)


def test_each_device_has_its_own_handle(cublas_calls):
    for index in range(ct.cuda.device_count()):
        a = sample(ct.float32, 4, 4).to(f"cuda:{index}")
        check(a @ a, a, a)
    assert len(cublas_calls) == ct.cuda.device_count()


def test_a_failure_of_cublas_is_named(cublas_calls):
    a = sample(ct.float32, 4, 4)
    short_pitch = [a.data_ptr(), 3, 0]
    words = [0, ct.float32, 1, 4, 4, 4, 1.0, 0.0, 0, *short_pitch, 0, *short_pitch, *short_pitch]
    with pytest.raises(RuntimeError, match="CUBLAS_STATUS_INVALID_VALUE"):
        cuda.backend_for(0).context.call(functools.partial(cublas.gemm, *words))


def planned(m, n, k, dtype=ct.float32):
    result, a, b = (temporary(dtype, shape) for shape in [(m, n), (m, k), (k, n)])
    return gemm.plan_gemm(dtype, result, a, b, None, 1, 0, H100)


def test_only_large_products_of_floats_go_to_cublas(monkeypatch):
    monkeypatch.setattr(cublas, "_library", object)
    monkeypatch.delenv("CTENSOR_CUBLAS", raising=False)
    assert [type(step) for step in planned(256, 256, 128)] == [Launch]
    assert [type(step) for step in planned(256, 256, 129)] == [LibraryCall]
    assert [type(step) for step in planned(4096, 4096, 4096, ct.int32)] == [Launch]
    monkeypatch.setattr(cublas, "_library", lambda: None)
    assert [type(step) for step in planned(4096, 4096, 4096)] == [Launch]


@pytest.mark.parametrize(
    "shape", [(2**17, 2**17, 8), (1, 1, 2**33), (2**32, 1, 2), (40, 40, 2**32)]
)
def test_sizes_beyond_32_bits_fit_a_launch(monkeypatch, shape):
    monkeypatch.setenv("CTENSOR_CUBLAS", "0")
    steps = planned(*shape)
    assert set(shape) <= set(steps[0].arguments)
    for step in steps:
        assert step.grid[0] < 2**31 and max(step.grid[1:], default=1) < 2**16
        assert compiler.compiled(step.kernel, (9, 0)).cubin
