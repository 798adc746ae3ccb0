"""The rarer elementwise functions, over their whole range and at its edges."""

import math
import statistics

import numpy as np
import pytest

import ctensor as ct

DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])
INF, NAN = math.inf, math.nan


def spread(low, high):
    return np.geomspace(low, high, 300) if low > 0 else np.linspace(low, high, 300)


RANGES = {
    "exp2": (ct.exp2, math.exp2, -140, 127),
    "asinh": (ct.asinh, math.asinh, 1e-30, 1e38),
    "acosh": (ct.acosh, math.acosh, 1.00001, 1e38),
    "atanh": (ct.atanh, math.atanh, 1e-30, 0.99999),
    "erfc": (ct.erfc, math.erfc, -4, 9),
    "ndtri": (ct.special.ndtri, statistics.NormalDist().inv_cdf, 1e-37, 0.4),
    "lgamma": (ct.lgamma, math.lgamma, 5, 1e30),
    "lgamma near zero": (ct.lgamma, math.lgamma, 1e-30, 0.4),
    "i0": (ct.i0, np.i0, -30, 30),
}


@DTYPES
@pytest.mark.parametrize("name", RANGES)
def test_within_a_few_ulp(name, dtype):
    function, answer, low, high = RANGES[name]
    x = spread(low, high).astype(dtype)
    expected = np.array([answer(float(value)) for value in x])
    error = np.abs(function(ct.from_numpy(x)).numpy() - expected)
    assert (error <= 8 * np.spacing(np.abs(expected).astype(dtype))).all()


@pytest.mark.parametrize("name", ["lgamma", "digamma", "erfinv", "special.erfcx", "special.ndtri"])
def test_a_result_does_not_depend_on_its_neighbours(name):
    function = getattr(ct.special if "." in name else ct, name.rpartition(".")[2])
    x = ct.tensor([0.3, -0.9999, 0.99999, -4.5, 7.0, 1e-9, 0.0, NAN, 0.7], dtype=ct.float32)
    np.testing.assert_array_equal(function(x), ct.stack([function(value) for value in x]))


def test_the_gamma_family_keeps_its_recurrences():
    x = ct.linspace(-9.95, 12.05, 221, dtype=ct.float64)
    np.testing.assert_allclose((x + 1).lgamma() - x.lgamma(), x.abs().log(), atol=1e-13)
    for n in range(5):
        step = (-1) ** n * math.factorial(n) / x ** (n + 1)
        size = ct.polygamma(n, x).abs() + 1
        error = ct.polygamma(n, x + 1) - ct.polygamma(n, x) - step
        assert (error.abs() < 1e-12 * size).all()


def test_the_incomplete_gamma_function_sums_a_poisson_distribution():
    for count, rate in (3, 0.5), (3, 40.0), (500, 480.0), (500, 530.0):
        terms = [math.exp(k * math.log(rate) - rate - math.lgamma(k + 1)) for k in range(count)]
        found = ct.igammac(ct.tensor(float(count)), ct.tensor(rate))
        assert found.item() == pytest.approx(sum(terms), rel=1e-11, abs=0)


@DTYPES
@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (ct.lgamma, [0, -3, 1, 2, INF, -INF, NAN], [INF, INF, 0, 0, INF, INF, NAN]),
        (ct.digamma, [0, -0.0, -3, INF, -INF], [-INF, INF, NAN, INF, NAN]),
        (ct.erfinv, [0, 1, -1, 1.5, NAN], [0, INF, -INF, NAN, NAN]),
        (ct.erfc, [0, INF, -INF, NAN], [1, 0, 2, NAN]),
        (ct.exp2, [3, -1, 5000, -5000, NAN], [8, 0.5, INF, 0, NAN]),
        (ct.acosh, [1, 0.5, -1e20, INF], [0, NAN, NAN, INF]),
        (ct.logit, [0, 0.5, 1, -1, 2], [-INF, 0, INF, NAN, NAN]),
        (ct.special.entr, [0, -1, 1], [0, -INF, 0]),
        (lambda x: ct.xlogy(0, x), [0, -1, INF, NAN], [0, 0, 0, NAN]),
    ],
)
def test_edges(function, x, expected, dtype):
    np.testing.assert_array_equal(function(ct.from_numpy(np.array(x, dtype))), expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_extremes_of_a_dtype(dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 1 - limits.epsneg, 1, 3, limits.max / 2]
    values = np.array([*sizes, *np.negative(sizes), INF], dtype)
    x, (mantissa, exponent) = ct.from_numpy(values), np.frexp(values)
    np.testing.assert_array_equal(x.frexp().mantissa, mantissa)
    np.testing.assert_array_equal(x.frexp().exponent, exponent)
    np.testing.assert_array_equal(ct.ldexp(*x.frexp()), values)
    np.testing.assert_array_equal(x.nextafter(x[:, None]), np.nextafter(values, values[:, None]))
    np.testing.assert_allclose(x.hypot(x[:, None]), np.hypot(values, values[:, None]), limits.eps)
