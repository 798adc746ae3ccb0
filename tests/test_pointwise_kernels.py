"""The elementwise kernels and casts: accuracy, special values, layouts and thresholds."""

import itertools
import math

import numpy as np
import pytest

import ctensor as ct
import ctensor.nn.functional as F

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOATS = ["float32", "float64"]
INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
NUMPY_DTYPES = ["bool", *INTEGERS, "float16", *FLOATS]


def call(function, *arrays):
    return function(*map(ct.from_numpy, arrays)).numpy()


def in_float64(function):
    return lambda x: np.vectorize(function)(x.astype("float64"))


def sigmoid(x):
    decayed = np.exp(-np.abs(x))
    return np.where(x < 0, decayed, 1) / (1 + decayed)


def special_values(dtype):
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        values = [0, 1, -1, 2, -2, 3, -7, 8, 31, 64, -100, limits.min, limits.max]
        return np.array(values).astype(dtype)
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 1e4]
    sizes = np.array([*sizes, limits.max, np.inf], dtype)
    return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])


def all_combinations(values, count):
    return [grid.ravel() for grid in np.meshgrid(*[values] * count)]


def whole_range(dtype):
    """Special values, random bit patterns, ordinary sizes, and the zeros of sine and cosine."""
    rng = np.random.default_rng(0)
    patterns = np.frombuffer(rng.bytes(16000), dtype)
    ordinary = [rng.uniform(-size, size, 2000) for size in (1, 5, 110, 750, 5e4, 2e7)]
    turns = np.arange(2000) * (np.pi / 2)
    parts = [special_values(dtype), patterns[~np.isnan(patterns)], *ordinary, turns]
    return np.concatenate(parts).astype(dtype)


def assert_identical(actual, expected):
    """Equal in dtype, value and the sign of zero."""
    np.testing.assert_array_equal(actual, expected, strict=True)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]))


def assert_within_ulp(actual, exact, limit):
    rounded = exact.astype(actual.dtype)
    special = ~np.isfinite(rounded) | (exact == 0)
    assert_identical(actual[special], rounded[special])
    ulp = np.abs(rounded - np.nextafter(rounded, 0 * rounded))
    ulp = np.maximum(ulp, np.finfo(actual.dtype).smallest_subnormal)
    assert (np.abs(actual - exact) / ulp)[~special].max() <= limit


EXPONENTIALS = ["exp", "expm1", "log", "log1p", "log2", "log10", "sinh", "cosh", "tanh"]

ACCURATE = {
    **{name: getattr(np, name) for name in [*EXPONENTIALS, "sin", "cos", "tan", "sqrt"]},
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sigmoid": sigmoid,
    "erf": in_float64(math.erf),
    "rsqrt": lambda x: 1 / np.sqrt(x),
}

ACTIVATIONS = {
    "gelu": (F.gelu, lambda x: x * in_float64(math.erfc)(-x / math.sqrt(2)) / 2),
    "gelu_tanh": (
        lambda x: F.gelu(x, approximate="tanh"),
        lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    ),
    "elu": (F.elu, lambda x: np.where(x > 0, x, np.expm1(x))),
    "silu": (F.silu, lambda x: x * sigmoid(x)),
    "leaky_relu": (lambda x: F.leaky_relu(x, 0.25), lambda x: np.where(x > 0, x, x / 4)),
    "logsigmoid": (F.logsigmoid, lambda x: -np.logaddexp(0, -x)),
    "softplus": (
        lambda x: F.softplus(x, beta=2, threshold=5),
        lambda x: np.where(2 * x > 5, x, np.logaddexp(0, 2 * x) / 2),
    ),
}


@pytest.mark.parametrize("dtype", FLOATS)
class TestFloats:
    @pytest.mark.parametrize("name", ACCURATE)
    def test_accuracy(self, name, dtype):
        x = whole_range(dtype)
        assert_within_ulp(call(getattr(ct, name), x), ACCURATE[name](x.astype(np.longdouble)), 4)

    @pytest.mark.parametrize("name", [*ACCURATE, *ACTIVATIONS])
    def test_result_ignores_position_and_neighbours(self, name, dtype):
        function = ACTIVATIONS[name][0] if name in ACTIVATIONS else getattr(ct, name)
        x = whole_range(dtype)
        expected = call(function, x)
        order = np.random.default_rng(1).permutation(len(x))
        for chosen in [order, *(order[:count] for count in range(1, 35))]:
            assert_identical(call(function, x[chosen]), expected[chosen])
        assert_identical(call(function, x[::3]), expected[::3])

    @pytest.mark.parametrize("name", ACTIVATIONS)
    def test_activations(self, name, dtype):
        function, reference = ACTIVATIONS[name]
        x = np.concatenate([np.linspace(-12, 12, 2001), [-1e4, -200, 200, 1e4]]).astype(dtype)
        tolerance = 4 * np.finfo(dtype).eps
        expected = reference(x.astype("float64"))
        np.testing.assert_allclose(call(function, x), expected, rtol=tolerance, atol=tolerance)

    def test_gelu_keeps_its_digits_in_the_negative_tail(self, dtype):
        limits = np.finfo(dtype)
        x = np.linspace(-42, 6, 9601).astype(dtype)
        leaf, wide = ct.from_numpy(x).requires_grad_(), x.astype(np.longdouble)
        result = F.gelu(leaf)
        result.sum().backward()
        pdf, root = np.exp(-(wide**2) / 2) / math.sqrt(2 * math.pi), np.sqrt(np.longdouble(2))
        # The second term makes up for rounding erfc's argument.
        rounded = (wide / root).astype("float64")
        cdf = in_float64(math.erfc)(-rounded) / 2 + pdf * (wide - rounded * root)
        slope = wide * pdf
        # Rounding x would change the result by about x^2 ulp.
        relative, absolute = (4 + wide**2) * limits.eps, 64 * limits.smallest_subnormal
        error = np.abs(result.detach().numpy() - wide * cdf)
        assert (error <= relative * np.abs(wide * cdf) + absolute).all()
        error = np.abs(leaf.grad.numpy() - (cdf + slope))
        assert (error <= relative * (cdf + np.abs(slope)) + absolute).all()

    def test_gelu_of_extremes(self, dtype):
        largest = np.finfo(dtype).max
        x = np.array([-largest, -50, -0.0, 0, 50, largest, np.inf, np.nan], dtype)
        assert_identical(call(F.gelu, x), np.where(x < 0, -0.0, x).astype(dtype))

    def test_elu_passes_nan_among_positive_numbers(self, dtype):
        x = np.where(np.arange(70) == 37, np.nan, 2).astype(dtype)
        leaf = ct.from_numpy(x).requires_grad_()
        result = F.elu(leaf)
        result.sum().backward()
        assert_identical(result.detach().numpy(), x)
        assert_identical(leaf.grad.numpy(), x / 2)

    def test_powers_over_the_whole_range_of_results(self, dtype):
        rng, reach = np.random.default_rng(9), 1.06 * math.log(np.finfo(dtype).max)
        logs = np.concatenate([rng.uniform(-size, size, 4000) for size in (1e-4, 0.4, 2, 80)])
        base = np.exp(logs).astype(dtype)
        exponent = (rng.uniform(-reach, reach, len(logs)) / logs).astype(dtype)
        base[::3], exponent[::6] = -base[::3], exponent[::6].round()
        result = call(ct.pow, base, exponent)
        assert_within_ulp(result, base.astype(np.longdouble) ** exponent, 4)
        order = rng.permutation(len(base))
        assert_identical(call(ct.pow, base[order], exponent[order]), result[order])

    def test_exact_powers(self, dtype):
        base, exponent = all_combinations(np.arange(8), 2)
        result = call(ct.pow, -base.astype(dtype), exponent.astype(dtype))
        np.testing.assert_array_equal(result, (-base) ** exponent)

    @pytest.mark.parametrize("steps", [(1, 2), (2, 2), (3, 1), (5, 2), (0, 3)], ids=str)
    def test_two_arguments_with_gaps(self, steps, dtype):
        x = np.random.default_rng(10).normal(size=(2, 6, 200)).astype(dtype)
        for columns in range(1, 36):
            a, b = (
                part[:, ::step][:, :columns] if step else part[:, :1]
                for part, step in zip(x, steps, strict=True)
            )
            assert_identical(call(ct.div, a, b), a / b)

    def test_exact_points(self, dtype):
        powers = np.arange(11, dtype=dtype)
        assert_identical(call(ct.log10, (10 ** np.arange(11)).astype(dtype)), powers)
        assert_identical(call(ct.log2, (2 ** np.arange(11)).astype(dtype)), powers)
        for function, result in [(ct.exp, 1), (ct.cos, 1), (ct.cosh, 1), (ct.sigmoid, 0.5)]:
            assert call(function, np.zeros(1, dtype)) == result

    @pytest.mark.parametrize("name", ["floor", "ceil", "round", "trunc", "abs", "neg"])
    def test_exact_functions(self, name, dtype):
        x = whole_range(dtype)
        reference = np.negative if name == "neg" else getattr(np, name)
        assert_identical(call(getattr(ct, name), x), reference(x))

    @pytest.mark.parametrize(("name", "reference"), [("pow", np.power), ("atan2", np.arctan2)])
    def test_accuracy_of_two_arguments(self, name, reference, dtype):
        ordinary = np.random.default_rng(2).uniform(-30, 30, 60).astype(dtype)
        a, b = all_combinations(np.concatenate([special_values(dtype), ordinary]), 2)
        exact = reference(a.astype(np.longdouble), b.astype(np.longdouble))
        assert_within_ulp(call(getattr(ct, name), a, b), exact, 4)

    @pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, 0.5, -0.5, -1, -2, 1.75])
    def test_scalar_exponents(self, exponent, dtype):
        x = np.random.default_rng(3).uniform(-9, 9, 99).astype(dtype)
        assert_within_ulp(call(lambda t: t**exponent, x), x.astype(np.longdouble) ** exponent, 4)

    @pytest.mark.parametrize("name", ["fmod", "remainder", "floor_divide"])
    def test_rounding_divisions(self, name, dtype):
        a, b = all_combinations(whole_range(dtype)[::97], 2)
        special_a, special_b = all_combinations(special_values(dtype), 2)
        a, b = np.concatenate([a, special_a]), np.concatenate([b, special_b])
        np.testing.assert_array_equal(call(getattr(ct, name), a, b), getattr(np, name)(a, b))


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
class TestAllNumbers:
    @pytest.mark.parametrize(
        ("name", "reference"),
        [
            ("add", np.add),
            ("sub", np.subtract),
            ("mul", np.multiply),
            ("maximum", np.maximum),
            ("minimum", np.minimum),
            ("eq", np.equal),
            ("ne", np.not_equal),
            ("lt", np.less),
            ("le", np.less_equal),
            ("gt", np.greater),
            ("ge", np.greater_equal),
        ],
    )
    def test_two_arguments(self, name, reference, dtype):
        a, b = all_combinations(special_values(dtype), 2)
        np.testing.assert_array_equal(call(getattr(ct, name), a, b), reference(a, b), strict=True)

    def test_nan_wins_in_clamp_and_relu(self, dtype):
        x, low, high = all_combinations(special_values(dtype), 3)
        expected = np.minimum(np.maximum(x, low), high)
        np.testing.assert_array_equal(call(ct.clamp, x, low, high), expected)
        np.testing.assert_array_equal(call(ct.relu, x), np.maximum(x, 0))


@pytest.mark.parametrize("dtype", INTEGERS)
class TestIntegers:
    @pytest.mark.parametrize("name", ["fmod", "remainder", "floor_divide"])
    def test_divisions(self, name, dtype):
        a, b = all_combinations(special_values(dtype), 2)
        a, b = a[b != 0], b[b != 0]
        assert_identical(call(getattr(ct, name), a, b), getattr(np, name)(a, b))

    def test_zero_divisor_changes_nothing(self, dtype):
        x, divisor = np.full(5000, 9, dtype), np.full(10000, 2, dtype)[::2]
        divisor[-1] = 0
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            ct.from_numpy(x).floor_divide_(ct.from_numpy(divisor))
        assert (x == 9).all()

    @pytest.mark.parametrize("name", ["left_shift", "right_shift"])
    def test_shifts(self, name, dtype):
        a, b = all_combinations(special_values(dtype), 2)
        assert_identical(call(getattr(ct, f"bitwise_{name}"), a, b), getattr(np, name)(a, b))

    def test_pow(self, dtype):
        a, b = all_combinations(special_values(dtype), 2)
        wrapped = np.power(a, np.where(b < 0, b % 2, b))
        assert_identical(call(ct.pow, a, b), wrapped * ((b >= 0) | (np.abs(a) == 1)))


class TestCasts:
    @pytest.mark.parametrize(("source", "target"), list(itertools.product(NUMPY_DTYPES, repeat=2)))
    def test_every_pair(self, source, target):
        x = np.random.default_rng(4).uniform(0, 127, (37, 70))
        x = x.astype("float32").astype(source)  # float64 reaches float16 through float32
        x[::5] = 0
        for view in (x, x.T, x[:, ::2], x[:, 3:6], x[:, 3:40], x[0, :1]):
            out = np.empty(view.shape, target)
            ct.from_numpy(out).copy_(ct.from_numpy(view))
            assert_identical(out, view.astype(target))

    @pytest.mark.parametrize("dtype", NUMPY_DTYPES)
    def test_through_bfloat16(self, dtype):
        x = np.arange(100).astype(dtype)
        assert_identical(call(lambda t: t.to(ct.bfloat16).to(t.dtype), x), x)

    def test_bfloat16_rounds_to_even(self):
        x = np.array([257, 258, 259, -261, 3.4e38, np.nan], "float32")
        expected = np.array([256, 258, 260, -260, np.inf, np.nan], "float32")
        assert_identical(call(lambda t: t.to(ct.bfloat16).to(ct.float32), x), expected)

    def test_float16(self):
        halves = np.arange(1 << 16).astype("uint16").view("float16")
        widened = halves.astype("float32")
        assert_identical(call(lambda t: t.to(ct.float32), halves), widened)
        x = np.concatenate([(widened[1:] + widened[:-1]) / 2, whole_range("float32")])
        assert_identical(call(lambda t: t.to(ct.float16), x), x.astype("float16"))

    @pytest.mark.parametrize("dtype", FLOATS)
    def test_floats_truncate_and_wrap(self, dtype):
        x = np.array([-1.0, -0.9, 0.9, 255.9, 256.0], dtype)
        assert call(lambda t: t.to(ct.uint8), x).tolist() == [255, 0, 0, 255, 0]
        assert call(lambda t: t.to(ct.int64), x).tolist() == [-1, 0, 0, 255, 256]
        special = special_values(dtype)
        assert_identical(call(lambda t: t.to(ct.bool), special), special != 0)

    def test_int64_is_exact(self):
        x = np.array([2**62 + 1, -(2**63), 2**32, 0])
        assert_identical(call(lambda t: t + 1, x), x + 1)
        assert_identical(call(lambda t: t.to(ct.bool), x), x != 0)


def layouts(shape, dtype, rng):
    """Arrays of one shape: dense, with padded rows, with gaps, and with their axes reversed."""

    def dense(*sizes):
        return rng.integers(0, 11, sizes).astype(dtype)

    *outer, last = shape
    yield dense(*shape)
    yield dense(*outer, last + 3)[..., 1:-2]
    yield dense(*outer, 2 * last)[..., ::2]
    yield dense(*shape[::-1]).T


# On both sides of a vector, a short row, a chunk, a block, a patch and a thread's share.
SHAPES = [
    *[(count,) for count in (1, 7, 8, 9, 17, 128, 129, 1024, 1025, 32767, 32768, 65535, 65537)],
    *[(4, 7), (5, 7), (5, 8), (32, 32), (33, 32), (31, 70), (65, 129), (3, 1025)],
    *[(22001, 3), (3, 22001), (2, 40000), (259, 301)],
    *[(2, 3, 4, 5), (3, 1, 9, 1), (70, 31, 33), (2, 200, 170)],
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
class TestLayouts:
    @pytest.mark.parametrize("dtype", ["uint8", "int16", *FLOATS])
    def test_copy_and_fill(self, shape, dtype):
        rng = np.random.default_rng(5)
        sources = list(layouts(shape, dtype, rng))
        for out in layouts(shape, dtype, rng):
            for source in sources:
                ct.from_numpy(out).copy_(ct.from_numpy(source))
                assert np.array_equal(out, source)
            ct.from_numpy(out).fill_(12)
            assert (out == 12).all()

    @pytest.mark.parametrize(
        "dtypes",
        [("float32", "float32"), ("float64", "int16"), ("float16", "float32"), ("int32", "int32")],
        ids="-".join,
    )
    def test_in_place_with_broadcasting(self, shape, dtypes):
        rng = np.random.default_rng(6)
        others = list(layouts(shape, dtypes[1], rng))
        others += [others[0][:1], others[0][..., :1], others[0].ravel()[:1]]
        for x, other in itertools.product(layouts(shape, dtypes[0], rng), others):
            expected = x - other
            ct.from_numpy(x).sub_(ct.from_numpy(other))
            assert np.array_equal(x, expected)

    def test_masks(self, shape):
        rng = np.random.default_rng(7)
        arrays = list(layouts(shape, "float32", rng))
        for a, b, mask in zip(arrays, arrays[::-1], layouts(shape, "bool", rng), strict=True):
            assert np.array_equal(call(ct.lt, a, b), a < b)
            assert np.array_equal(call(ct.where, mask, a, b), np.where(mask, a, b))
            filled = call(lambda t, m: t.masked_fill(m, -1), a, mask)
            assert np.array_equal(filled, np.where(mask, -1, a))

    def test_costly_function(self, shape):
        for x in layouts(shape, "float32", np.random.default_rng(8)):
            np.testing.assert_allclose(call(ct.exp, x), np.exp(x.astype("float64")), rtol=3e-7)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("length", [2048, 2049, 2064, 4096, 4097, 4127, 4128, 4129])
def test_a_long_row_gives_the_bits_of_short_ones(length, dtype):
    """Rows of over 16 KiB have a loop of their own on AVX-512."""
    a, b = np.random.default_rng(9).normal(0, 50, (2, length)).astype(dtype)
    starts = range(0, length, 100)
    for function in (ct.sub, lambda x, _: 3 - x, lambda x, y: F.gelu(x) * y.exp()):
        pieces = [call(function, a[i : i + 100], b[i : i + 100]) for i in starts]
        assert_identical(call(function, a, b), np.concatenate(pieces))


@pytest.mark.parametrize("columns", [3, 8, 13, 40, 1100, 4200])
def test_nothing_is_written_around_the_output(columns):
    whole = np.zeros((9, columns + 40), "float32")
    expected = whole.copy()
    expected[1:-1, 20:-20] = 1
    ct.from_numpy(whole[1:-1, 20:-20]).exp_()
    assert_identical(whole, expected)
