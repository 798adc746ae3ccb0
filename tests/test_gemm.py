"""Matrix products against NumPy in float64, on both sides of every change of method and block."""

import itertools

import numpy as np
import pytest

import ctensor as ct

LAYOUTS = ["rows", "columns", "padded", "strided", "expanded"]

# (m, n, k), grouped by the way in which the kernel computes them.
SHAPES = {
    "scalar": [(1, 1, 1), (16, 1, 2), (16, 2, 1), (1, 2, 16), (3, 3, 3), (4, 4, 4), (5, 13, 1)],
    "tiles": [(16, 16, 16), (32, 128, 64), (32, 10, 128), (128, 32, 1), (128, 1, 32), (100, 3, 3)],
    "dots": [(1, 9, 7), (1, 9, 8), (4, 97, 31), (4, 97, 32), (12, 50, 144), (13, 50, 160)],
    "long dots": [(1, 1, 4096), (1, 1, 4097), (2, 9, 4099), (1, 600, 4100)],
    "streamed": [(1, 4200, 17), (4, 1030, 33), (12, 700, 50), (13, 700, 50), (700, 2, 40)],
    "blocks": [(20, 64, 256), (20, 65, 257), (20, 256, 256), (97, 530, 260), (200, 40, 130)],
    "runs": [(10, 64, 2047), (10, 64, 2048), (64, 64, 2050), (65, 64, 2050), (1, 1, 120_001)],
}
ALL_SHAPES = [shape for shapes in SHAPES.values() for shape in shapes]


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def uniform(rng, shape, dtype):
    return ct.from_numpy(np.asarray(rng.random(shape, dtype) - dtype.type(0.5)))


def matrix(rng, rows, columns, dtype, layout="rows"):
    if layout == "columns":
        return uniform(rng, (columns, rows), dtype).T
    if layout == "padded":
        return uniform(rng, (rows, columns + 3), dtype)[:, 1 : columns + 1]
    if layout == "strided":
        return uniform(rng, (rows, 2 * columns), dtype)[:, ::2]
    if layout == "expanded":
        return uniform(rng, (rows, 1), dtype).expand(rows, columns)
    return uniform(rng, (rows, columns), dtype)


def exact(tensor):
    return tensor.numpy().astype(np.float64)


def check_product(result, a, b, bias=0.0, alpha=1.0):
    """The error is bounded by the size of the terms, as the sum itself may cancel."""
    expected = alpha * (exact(a) @ exact(b)) + bias
    terms = abs(alpha) * (abs(exact(a)) @ abs(exact(b))) + abs(bias)
    assert result.dtype == a.dtype
    assert tuple(result.shape) == expected.shape
    assert np.all(abs(exact(result) - expected) <= 64 * np.finfo(a.numpy().dtype).eps * terms)


@pytest.mark.parametrize(("m", "n", "k"), ALL_SHAPES)
def test_every_method_in_every_layout(rng, dtype, m, n, k):
    lefts = [matrix(rng, m, k, dtype, layout) for layout in LAYOUTS]
    rights = [matrix(rng, k, n, dtype, layout) for layout in LAYOUTS]
    for a, b in itertools.product(lefts, rights):
        check_product(a @ b, a, b)


@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("k", [5, 15, 16, 31, 32, 33, 150])
def test_every_edge_of_a_tile(rng, dtype, layout, k):
    a, b = matrix(rng, 14, k, dtype), matrix(rng, k, 209, dtype, layout)
    for m, n in itertools.product(range(1, 15), [*range(1, 19), 31, 32, 33, 48, 63, 64, 65, 209]):
        check_product(a[:m] @ b[:, :n], a[:m], b[:, :n])


@pytest.mark.parametrize(("m", "n", "k"), ALL_SHAPES)
def test_bias_of_every_shape_with_scales(rng, dtype, m, n, k):
    a = matrix(rng, m, k, dtype)
    biases = [uniform(rng, shape, dtype) for shape in [(), (1,), (n,), (m, 1), (m, n)]]
    biases.append(matrix(rng, m, n, dtype, "columns"))
    for layout in ["rows", "columns"]:
        b = matrix(rng, k, n, dtype, layout)
        for bias in biases:
            result = ct.addmm(bias, a, b, alpha=-1.5, beta=0.25)
            check_product(result, a, b, 0.25 * exact(bias), alpha=-1.5)


@pytest.mark.parametrize(("m", "n", "k"), ALL_SHAPES)
def test_accumulating_in_place_leaves_the_neighbours_alone(rng, dtype, m, n, k):
    a, b = matrix(rng, m, k, dtype, "columns"), matrix(rng, k, n, dtype)
    whole = matrix(rng, m + 1, n + 2, dtype)
    before = exact(whole)
    whole[:m, 1:-1].addmm_(a, b, beta=0.5)
    check_product(whole[:m, 1:-1], a, b, 0.5 * before[:m, 1:-1])
    np.testing.assert_array_equal(exact(whole)[:, [0, -1]], before[:, [0, -1]])
    np.testing.assert_array_equal(exact(whole)[m], before[m])


def test_bias_is_not_read_when_beta_is_zero(rng, dtype):
    a, b = matrix(rng, 9, 20, dtype), matrix(rng, 20, 35, dtype)
    bias = ct.from_numpy(np.full((9, 35), np.nan, dtype))
    check_product(ct.addmm(bias, a, b, beta=0), a, b)


def test_sums_of_no_terms(rng, dtype):
    a, b, bias = matrix(rng, 7, 0, dtype), matrix(rng, 0, 20, dtype), uniform(rng, (20,), dtype)
    np.testing.assert_array_equal(exact(a @ b), np.zeros((7, 20)))
    result = ct.addmm(bias, a, b, beta=2)
    np.testing.assert_array_equal(exact(result), np.tile(2 * exact(bias), (7, 1)))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((50,), (50,)),
        ((50,), (50, 37)),
        ((37, 50), (50,)),
        ((5, 7, 9), (9, 11)),
        ((5, 1, 9), (9, 11)),
        ((7, 9), (5, 9, 11)),
        ((5, 40, 64), (5, 64, 1)),
        ((2, 1, 3, 7, 9), (4, 1, 9, 11)),
        ((2, 3, 7, 9), (2, 1, 9, 11)),
        ((3, 90, 80), (3, 80, 100)),
        ((5001, 3, 3), (5001, 3, 3)),
    ],
)
def test_vectors_and_broadcast_batches(rng, dtype, left, right):
    a, b = uniform(rng, left, dtype), uniform(rng, right, dtype)
    check_product(a @ b, a, b)


def test_batches_that_are_interleaved_in_memory(rng, dtype):
    a = uniform(rng, (16, 4, 24), dtype).transpose(0, 1)
    b = uniform(rng, (20, 24, 4), dtype).permute(2, 1, 0)
    check_product(ct.bmm(a, b), a, b)
    check_product(a @ b[0], a, b[0])


@pytest.mark.parametrize("shape", [(30,), (8, 30), (3, 8, 30)])
def test_linear(rng, dtype, shape):
    x, weight, bias = (uniform(rng, size, dtype) for size in [shape, (10, 30), (10,)])
    check_product(ct.nn.functional.linear(x, weight, bias), x, weight.T, exact(bias))


@pytest.mark.parametrize(("m", "n", "k"), [(3, 3, 3), (7, 19, 13), (3, 29, 67), (40, 1, 21)])
@pytest.mark.parametrize("layout", ["rows", "columns"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_and_infinity_reach_only_their_own_sums(rng, dtype, m, n, k, layout, value):
    a, b = matrix(rng, m, k, dtype), matrix(rng, k, n, dtype, layout)
    a[0, -1], a[1, 0], b[0, -1] = value, 0.0, value
    with np.errstate(invalid="ignore"):
        expected = (exact(a)[:, :, None] * exact(b)).sum(axis=1)
    np.testing.assert_allclose(exact(a @ b), expected, atol=1e-5)


@pytest.mark.parametrize("step", [1, 2])
def test_long_float32_dot_stays_accurate(step):
    x = ct.from_numpy(np.full(4_000_000, 0.1, np.float32))[::step]
    assert (x @ x).item() == pytest.approx(exact(x) @ exact(x), rel=5e-6)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((150, 300), (300, 170)),
        ((4, 512), (512, 1001)),
        ((1001, 700), (700, 1)),
        ((10, 9000), (9000, 33)),
        ((3, 90, 300), (3, 300, 100)),
        ((33, 32, 32), (33, 32, 32)),
    ],
)
def test_result_does_not_depend_on_the_number_of_threads(rng, dtype, left, right):
    a, b = uniform(rng, left, dtype), uniform(rng, right, dtype)
    for operand in [b, b.transpose(-1, -2).contiguous().transpose(-1, -2)]:
        ct.set_num_threads(1)
        alone = a @ operand
        check_product(alone, a, operand)
        for threads in [2, 3, 8]:
            ct.set_num_threads(threads)
            np.testing.assert_array_equal((a @ operand).numpy(), alone.numpy())
