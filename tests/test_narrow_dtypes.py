"""Where a result fits a narrow dtype, no step on the way may overflow, wrap or round it away."""

import numpy as np
import pytest

import ctensor as ct
from ctensor.nn import functional as F

RNG = np.random.default_rng(0)
MORE_THAN_FLOAT16_COUNTS = 70_000


def normal(*shape, mean=0.0, std=1.0):
    return RNG.normal(mean, std, shape)


def uniform(low, high, *shape):
    return RNG.uniform(low, high, shape)


def one_outlier():
    return np.append(normal(63), 900)


def all_to_first(x):
    return ct.zeros(len(x), dtype=ct.int64)


# Each has a function, the size of the gradient that reaches its result, and its arguments.
HALF_CASES = {
    "addr": (lambda x, y: ct.addr(x, y, y, alpha=0.01), 1, normal(3, 3), normal(3, mean=300)),
    "atan": (ct.atan, 1e3, uniform(300, 900, 9)),
    "corrcoef": (ct.corrcoef, 1, normal(3, 99, std=300)),
    "cross": (ct.linalg.cross, 1, *normal(2, 3, mean=300, std=9)),
    "cumulative_trapezoid": (lambda x: ct.cumulative_trapezoid(x, dx=0.01), 1, uniform(4e4, 6e4, 9)),
    "erfcx": (ct.special.erfcx, 1e3, uniform(10, 30, 9)),
    "fold": (lambda x: F.fold(x, (1, 599), (1, 300)), 1, uniform(0.9, 1, 300, 300)),
    "gaussian_nll_loss": (F.gaussian_nll_loss, 1, *normal(2, 9, std=300), uniform(1e4, 2e4, 9)),
    "gradient": (lambda x: ct.gradient(x, spacing=10)[0], 1, [6e4, -6e4, 6e4, 0]),
    "histogram": (
        lambda x: ct.histogram(x, 2, range=(0, 1), density=True).hist,
        1,
        uniform(0, 1, MORE_THAN_FLOAT16_COUNTS),
    ),
    "i0e": (ct.special.i0e, 1e3, uniform(30, 90, 9)),
    "i1e": (ct.special.i1e, 1e3, uniform(30, 90, 9)),
    "kl_div": (
        lambda x, y: F.kl_div(x, y, reduction="batchmean"),
        1e3,
        uniform(-9, -5, 20_000, 2),
        uniform(0.1, 1, 20_000, 2),
    ),
    "log10": (ct.log10, 1e3, uniform(3e4, 6e4, 9)),
    "logcumsumexp": (lambda x: x.logcumsumexp(0), 1, normal(64, mean=1000)),
    "logsumexp": (lambda x: x.logsumexp(0), 1, normal(64, mean=1000)),
    "lp_pool": (lambda x: F.lp_pool1d(x, 2, 4), 1, normal(1, 16, std=300)),
    "mse_loss": (F.mse_loss, 1, one_outlier(), normal(64)),
    "mse_loss of many": (F.mse_loss, 1, *normal(2, 600_000, std=30)),
    "mse_loss weighted": (
        lambda x, y: F.mse_loss(x, y, weight=ct.ones_like(y)), 1, one_outlier(), normal(64),
    ),
    "multi_margin_loss": (lambda x: F.multi_margin_loss(x, ct.tensor(1), p=2), 1, one_outlier()),
    "normalize": (F.normalize, 1, normal(2, 5000, std=3000)),
    "normalize zeros": (lambda x: F.normalize(x.detach()), 1, np.zeros((2, 3))),
    "poisson_nll_loss": (
        lambda x, y: F.poisson_nll_loss(x, y, full=True), 1, uniform(8, 8.5, 9), uniform(8e3, 9e3, 9),
    ),
    "prod": (ct.prod, 1, [300, 300, 0.01, 0.01, 2]),
    "quantile": (lambda x: x.quantile(0.3), 1, np.arange(-3000, 7001)),
    "rsqrt": (ct.rsqrt, 0.01, uniform(1e-4, 4e-4, 9)),
    "scatter_reduce": (
        lambda x: x.new_zeros(1).scatter_reduce(0, all_to_first(x), x, "amax"),
        1e3,
        np.ones(MORE_THAN_FLOAT16_COUNTS),
    ),
    "softsign": (F.softsign, 1e3, uniform(300, 900, 9)),
    "std": (ct.std, 1, normal(MORE_THAN_FLOAT16_COUNTS, std=1000)),
    "tanhshrink": (F.tanhshrink, 1, uniform(0.05, 0.1, 9)),
    "trapezoid": (lambda x: ct.trapezoid(x, dx=0.01), 1, uniform(4e4, 6e4, 9)),
    "unfold": (lambda x: x.unfold(0, 600, 1), 1, normal(1200)),
    "var": (ct.var, 1, normal(64, mean=1000, std=3)),
    "vecdot": (ct.linalg.vecdot, 1, [300, 300, 1], [300, -299, 1]),
    "xlogy": (ct.xlogy, 1e3, uniform(100, 200, 4), uniform(100, 200, 4)),
}  # fmt: skip


def value_and_gradients(function, scale, arguments, rounding):
    leaves = [x.detach().requires_grad_() for x in arguments]
    result = function(*leaves)
    if not result.requires_grad:
        return [result]
    upstream = np.random.default_rng(1).uniform(0.5, 1, tuple(result.shape)) * scale
    upstream = ct.tensor(upstream).to(rounding).to(result.dtype)
    return [result.detach(), *ct.autograd.grad(result, leaves, upstream)]


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16])
@pytest.mark.parametrize("name", HALF_CASES)
def test_16_bit_floats_give_the_float64_answer(name, dtype):
    function, scale, *arrays = HALF_CASES[name]
    narrow = [ct.tensor(np.asarray(array)).to(dtype) for array in arrays]
    found = value_and_gradients(function, scale, narrow, dtype)
    expected = value_and_gradients(function, scale, [x.double() for x in narrow], dtype)
    limits = ct.finfo(dtype)
    for ours, exact in zip(found, expected, strict=True):
        assert ours.dtype is dtype
        tolerance = limits.eps * (2 * exact.abs().max().item() + limits.tiny)
        np.testing.assert_allclose(ours.double().numpy(), exact.numpy(), 0, tolerance)


@pytest.mark.parametrize("name", HALF_CASES)
def test_a_tangent_keeps_its_16_bit_dtype(name):
    function, _, *arrays = HALF_CASES[name]
    narrow = tuple(ct.tensor(np.asarray(array)).half() for array in arrays)
    assert ct.func.jvp(function, narrow, narrow)[1].dtype is ct.float16


INTEGER_CASES = {
    "cosine_embedding_loss": lambda x, y: F.cosine_embedding_loss(x, y, ct.tensor(1)),
    "gaussian_nll_loss": lambda x, y: F.gaussian_nll_loss(x, y, 2.5),
    "hardshrink": lambda x, y: F.hardshrink(x, 3),
    "kl_div": lambda x, y: F.kl_div(x, y, reduction="sum"),
    "l1_loss": lambda x, y: F.l1_loss(x, y, reduction="sum"),
    "margin_ranking_loss": lambda x, y: F.margin_ranking_loss(x, y, ct.ones_like(x)),
    "mse_loss": lambda x, y: F.mse_loss(x // 4, y // 4, reduction="sum"),
    "pairwise_distance": F.pairwise_distance,
    "poisson_nll_loss": lambda x, y: F.poisson_nll_loss(ct.full_like(x, 4), y),
    "softmin": lambda x, y: F.softmin(x, 0, dtype=ct.float64),
    "softsign": lambda x, y: F.softsign(x),
}


@pytest.mark.parametrize("dtype", [ct.uint8, ct.int8, ct.int16, ct.int32])
@pytest.mark.parametrize("name", INTEGER_CASES)
def test_narrow_integers_give_the_float64_answer(name, dtype):
    low, high = ct.iinfo(dtype).min, ct.iinfo(dtype).max
    x, y = ct.tensor([low, high, 7, 100], dtype=dtype), ct.tensor([high, 1, 90, 100], dtype=dtype)
    found, expected = INTEGER_CASES[name](x, y), INTEGER_CASES[name](x.double(), y.double())
    np.testing.assert_allclose(found.double().numpy(), expected.numpy(), 1e-5)


def test_a_wider_operand_decides_the_dtype_unless_it_has_no_dims():
    half = ct.ones(3, dtype=ct.float16)
    assert ct.trapezoid(half, half.float()).dtype is ct.float32
    assert F.poisson_nll_loss(half, half.long()).dtype is ct.float16
    assert F.poisson_nll_loss(half, ct.tensor(1.0)).dtype is ct.float16


def test_hardtanh_refuses_a_bound_that_bytes_cannot_hold():
    with pytest.raises(RuntimeError, match="negative bound"):
        F.hardtanh(ct.zeros(2, dtype=ct.uint8))


@pytest.mark.parametrize("dtype", [ct.uint8, ct.int8, ct.int16, ct.int32])
@pytest.mark.parametrize(
    "name", ["minimum", "clamp_max", "floor_divide", "remainder", "fmod", "gcd"]
)
def test_a_wider_tensor_without_dims_keeps_its_value(name, dtype):
    small, large = ct.tensor([1, 7, 45, 100], dtype=dtype), ct.tensor(2**32 + 44)
    result = getattr(ct, name)(small, large)
    assert result.dtype is dtype
    assert result.tolist() == getattr(ct, name)(small.long(), large).tolist()


@pytest.mark.parametrize("function", [F.pairwise_distance, F.poisson_nll_loss])
def test_a_first_operand_without_dims_does_not_choose_the_dtype(function):
    assert function(ct.ones(()), ct.ones(3, dtype=ct.float16)).dtype is ct.float16


def test_integer_bilinear_keeps_its_dtype():
    ones = ct.ones(1, 2, dtype=ct.int32)
    result = ct.bilinear(ones, ones, ct.ones(1, 2, 2, dtype=ct.int32))
    assert result.dtype is ct.int32 and result.tolist() == [[4]]
