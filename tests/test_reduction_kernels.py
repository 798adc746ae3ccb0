"""Reductions, softmax and cross-entropy against NumPy in float64, around every threshold."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ctensor as ct

FLOATS = [np.float32, np.float64]
INTEGERS = [np.bool_, np.uint8, np.int8, np.int16, np.int32, np.int64]
TOLERANCE = {np.float32: 1e-5, np.float64: 1e-12}

# A vector has 2 to 16 lanes, a block 128 vectors, a piece 16 blocks, a task 65,536 elements.
LENGTHS = [*range(1, 35), 63, 64, 65] + [
    2**power + step for power in (8, 9, 10, 11, 12, 13, 14, 15, 16) for step in (-1, 0, 1)
]
SHAPES = [
    (16, 1), (16, 16), (32, 10), (32, 128), (129, 17), (2049, 3), (3, 2049), (513, 5), (9, 4100),
    (130, 1030), (30000, 3), (5, 7, 9), (40, 2, 2), (17, 33, 130), (18, 5, 7, 7),
    (3, 2, 2500),
]  # fmt: skip
LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.permute(*reversed(range(x.ndim))),
    "stepped": lambda x: x[..., ::2],
    "cropped": lambda x: x[..., :2],
    "expanded": lambda x: x[:1].expand(*x.shape),
}


def normal(shape, dtype, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def wide(tensor):
    return tensor.detach().contiguous().numpy().astype(np.float64)


def assert_close(tensor, expected, dtype, scale=1.0):
    assert tuple(tensor.shape) == np.shape(expected)
    assert_allclose(wide(tensor), expected, rtol=TOLERANCE[dtype], atol=TOLERANCE[dtype] * scale)


def dim_sets(ndim):
    for count in range(1, ndim + 1):
        yield from itertools.combinations(range(ndim), count)


def check_reductions(x, dims, dtype):
    values = wide(x)
    count = np.prod([x.shape[dim] for dim in dims])
    assert_close(x.sum(dims), values.sum(dims), dtype, scale=count**0.5)
    assert_close(x.mean(dims), values.mean(dims), dtype)
    assert_close(x.var(dims, correction=0), values.var(dims), dtype)
    assert_close(x.norm(dim=dims), np.sqrt((values**2).sum(dims)), dtype)
    assert_array_equal(wide(x.amax(dims)), values.max(dims))
    assert_array_equal(wide(x.amin(dims)), values.min(dims))


def check_positions(x):
    values = x.contiguous().numpy()
    for dim in [None, *range(x.ndim)]:
        assert_array_equal(x.argmax(dim).numpy(), values.argmax(dim))
        assert_array_equal(x.argmin(dim).numpy(), values.argmin(dim))


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_length(dtype):
    for length in LENGTHS:
        x = ct.from_numpy(normal(length, dtype))
        check_reductions(x, (0,), dtype)
        check_positions(x)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("rows", [1, 2, 3, 4, 7, 8, 15, 16, 17, 2051])
def test_short_rows_gathered_or_not(rows, dtype):
    for length, padding in itertools.product([3, 4, 14, 15, 16], [0, 1]):
        x = ct.from_numpy(normal((rows, length + padding), dtype).round(1))[:, :length]
        check_reductions(x, (1,), dtype)
        check_positions(x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_overlapping_windows_with_a_nan(dtype):
    values = normal(50, dtype).round(1)
    values[[20, 23]] = np.nan
    x = ct.from_numpy(values)
    for step in (1, 2, 10):
        check_reductions(x.unfold(0, 10, step), (1,), dtype)
        check_positions(x.unfold(0, 10, step))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_set_of_dims(shape, layout, dtype):
    # Rounding makes ties, where the first position must win.
    x = LAYOUTS[layout](ct.from_numpy(normal(shape, dtype).round(1)))
    for dims in dim_sets(x.ndim):
        check_reductions(x, dims, dtype)
    check_positions(x)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(32, 10), (2049, 3), (70, 1030), (5, 7, 9)], ids=str)
def test_integers_are_exact(shape, layout, dtype):
    random = np.random.default_rng(0)
    low, high = (0, 1) if dtype is np.bool_ else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    x = LAYOUTS[layout](ct.from_numpy(random.integers(low, high, shape, dtype, endpoint=True)))
    values = x.contiguous().numpy()
    for dims in dim_sets(x.ndim):
        assert x.sum(dims).dtype == ct.int64
        assert_array_equal(x.sum(dims).numpy(), values.sum(dims, dtype=np.int64))
        assert_array_equal(x.amax(dims).numpy(), values.max(dims))
        assert_array_equal(x.amin(dims).numpy(), values.min(dims))
    for dim in range(x.ndim):
        assert_array_equal(x.prod(dim).numpy(), values.prod(dim, dtype=np.int64))
    if dtype is not np.bool_:
        check_positions(x)


@pytest.mark.parametrize("shape", [(3, 15), (3, 16), (4, 1030), (2100, 17), (2, 3, 40)], ids=str)
def test_bools_that_view_other_bytes(shape):
    values = np.random.default_rng(0).choice(np.uint8([0, 1, 2, 128, 255]), shape)
    x, truths = ct.from_numpy(values).view(ct.bool), values != 0
    for dims in dim_sets(x.ndim):
        assert_array_equal(x.sum(dims).numpy(), truths.sum(dims))
        assert_array_equal(x.all(dims).view(ct.uint8).numpy(), truths.all(dims))
        assert_array_equal(x.any(dims).view(ct.uint8).numpy(), truths.any(dims))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(1, 1), (32, 10), (3, 130), (130, 19)], ids=str)
def test_product(shape, dtype):
    x = ct.from_numpy(1 + normal(shape, dtype) / 10)
    for dim in (0, 1):
        assert_close(x.prod(dim), wide(x).prod(dim), dtype)


def test_zero_dim_input():
    x = ct.from_numpy(np.array(-2.5))
    assert [x.sum().item(), x.prod().item(), x.amax().item()] == [-2.5] * 3
    assert (x.norm().item(), x.argmax().item()) == (2.5, 0)


@pytest.mark.parametrize(
    "shape, dim", [((2_000_000,), 0), ((2_000_000, 3), 0), ((3, 2_000_000), 1)]
)
def test_long_sums_keep_their_digits(shape, dim):
    x = ct.from_numpy(np.full(shape, 0.1, np.float32))
    assert_allclose(wide(x.sum(dim)), 200_000, rtol=1e-6)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("length", [3, 37, 40_000])
def test_the_first_nan_wins(length, dtype):
    for place in np.unique(np.linspace(0, length - 1, 37).astype(int)):
        values = normal((3, length), dtype)
        values[:, 0] = [np.inf, -np.inf, 0]
        values[:, [place, -1]] = np.nan
        for x, dim in [(ct.from_numpy(values), 1), (ct.from_numpy(values.T.copy()), 0)]:
            assert np.isnan(wide(x.amax(dim))).all() and np.isnan(wide(x.amin(dim))).all()
            assert x.argmax(dim).tolist() == x.argmin(dim).tolist() == [place] * 3


@pytest.mark.parametrize("value", [-np.inf, np.inf])
def test_extremes_of_infinities(value):
    x = ct.from_numpy(np.full((11, 13), value, np.float32))
    check_positions(x)
    assert x.amax().item() == x.amin().item() == value


def test_argmax_beyond_what_float32_can_count():
    values = np.zeros(2**24 + 4, np.float32)
    values[2**24 + 1] = 1
    assert ct.from_numpy(values).argmax().item() == 2**24 + 1


@pytest.mark.parametrize("dtype, offset", [(np.float32, 1e6), (np.float64, 1e14)])
@pytest.mark.parametrize("dim", [0, 1])
def test_variance_far_from_zero(dim, dtype, offset):
    x = ct.from_numpy(normal((301, 53), dtype) + dtype(offset))
    assert_close(x.var(dim), (wide(x) - offset).var(dim, ddof=1), dtype)
    assert_close(x.std(dim), (wide(x) - offset).std(dim, ddof=1), dtype)


@pytest.mark.parametrize("dtype, large", [(np.float32, 1e25), (np.float64, 1e200)])
def test_norm_where_squares_overflow_or_underflow(dtype, large):
    units = np.array([large, 1 / large, np.finfo(dtype).smallest_subnormal, 1, 0, np.inf, np.nan])
    values = np.outer(units, [3, -4] * 9).astype(dtype)
    for x, dim in [(values, 1), (values.T.copy(), 0)]:
        assert_allclose(wide(ct.from_numpy(x).norm(dim=dim)), 15 * units, rtol=TOLERANCE[dtype])


def log_softmax(values, dim):
    shifted = values - values.max(dim, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(dim, keepdims=True))


def check_softmax(shape, dim, dtype):
    x = ct.from_numpy(normal(shape, dtype) * 3 + 100).requires_grad_()
    grad = ct.from_numpy(normal(shape, dtype, seed=1))
    logs, upstream = log_softmax(wide(x), dim), wide(grad)
    shares = np.exp(logs)

    result = x.softmax(dim)
    result.backward(grad)
    assert_close(result, shares, dtype, scale=0)
    assert_close(x.grad, shares * (upstream - (upstream * shares).sum(dim, keepdims=True)), dtype)

    x.grad = None
    result = x.log_softmax(dim)
    result.backward(grad)
    assert_close(result, logs, dtype)
    expected = upstream - shares * upstream.sum(dim, keepdims=True)
    assert_close(x.grad, expected, dtype, scale=shape[dim] ** 0.5)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("rows", [1, 7, 67])
def test_softmax_of_every_row_length(rows, dtype):
    for length in [length for length in LENGTHS if rows * length < 70_000]:
        check_softmax((rows, length), 1, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_softmax_along_every_dim(shape, dtype):
    for dim in range(len(shape)):
        check_softmax(shape, dim, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("length", [3, 37, 2100])
def test_softmax_of_infinities_and_nan(length, dtype):
    values = normal((9, length), dtype)
    values[0, 1:] = -np.inf
    values[1] = -np.inf
    values[2, 1] = np.inf
    values[3, 0] = values[4, -1] = np.nan
    with np.errstate(invalid="ignore"):
        logs = log_softmax(values.astype(np.float64), 1)
    for x, dim, expected in [(values, 1, logs), (values.T.copy(), 0, logs.T)]:
        assert_close(ct.from_numpy(x).log_softmax(dim), expected, dtype)
        assert_close(ct.from_numpy(x).softmax(dim), np.exp(expected), dtype, scale=0)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize(
    "shape", [(1, 1), (3, 5), (32, 10), (67, 25), (9001, 3), (9, 5000)], ids=str
)
def test_cross_entropy(shape, reduction, weighted, dtype):
    rows, classes = shape
    random = np.random.default_rng(0)
    target = random.integers(classes, size=rows)
    one_hot = target[:, None] == np.arange(classes)
    ignored = np.arange(rows) % 5 == 2
    values = normal(shape, dtype) * 3
    values[~one_hot & (random.random(shape) < 0.2)] = -np.inf
    weight = random.uniform(0.5, 2, classes).astype(dtype) if weighted else np.ones(classes)

    logs = log_softmax(values.astype(np.float64), 1)
    scales = np.where(ignored, 0, weight[target]).astype(np.float64)
    scales /= scales.sum() if reduction == "mean" else 1
    losses = -logs[one_hot] * scales

    logits = ct.from_numpy(values).requires_grad_()
    loss = ct.nn.functional.cross_entropy(
        logits,
        ct.from_numpy(np.where(ignored, -100, target)),
        weight=ct.from_numpy(weight) if weighted else None,
        reduction=reduction,
    )
    grad = ct.from_numpy(normal(tuple(loss.shape), dtype, seed=1))
    loss.backward(grad)
    assert_close(loss, losses if reduction == "none" else losses.sum(), dtype)
    expected = (np.exp(logs) - one_hot) * (scales * wide(grad))[:, None]
    assert_close(logits.grad, expected, dtype, scale=scales.max())


@pytest.mark.parametrize("classes", [3, 40])
def test_ignored_rows_give_zero_whatever_they_hold(classes):
    values = normal((8, classes), np.float32)
    values[0], values[1] = np.nan, -np.inf
    logits = ct.from_numpy(values).requires_grad_()
    target = ct.from_numpy(np.array([2, 2, 0, 1, 0, 1, 0, 1]))
    losses = ct.nn.functional.cross_entropy(logits, target, reduction="none", ignore_index=2)
    losses.sum().backward()
    assert_array_equal(wide(losses)[:2], 0)
    assert_array_equal(wide(logits.grad)[:2], 0)
    assert np.isfinite(wide(logits.grad)).all()


@pytest.mark.parametrize("bad", [-1, 3, 2**40])
def test_a_target_out_of_range_is_named(bad):
    logits = ct.from_numpy(normal((2, 3), np.float32))
    with pytest.raises(IndexError, match=str(bad)):
        ct.nn.functional.cross_entropy(logits, ct.from_numpy(np.array([0, bad])))


@pytest.mark.parametrize("shape", [(300_000, 3), (30_000, 10), (700, 1100)], ids=str)
def test_results_do_not_depend_on_the_number_of_threads(shape):
    x = ct.from_numpy(normal(shape, np.float32))
    target = ct.from_numpy(np.arange(shape[0]) % shape[1])

    def results(threads):
        ct.set_num_threads(threads)
        whole = [x.sum(), x.var(), x.norm(), ct.nn.functional.cross_entropy(x, target)]
        return whole + [op(dim) for op in (x.sum, x.std, x.softmax) for dim in (0, 1)]

    for alone, shared in zip(results(1), results(3), strict=True):
        assert_array_equal(alone.numpy(), shared.numpy())


@pytest.mark.parametrize("scale", [1e-25, 1e25])
@pytest.mark.parametrize("dtype", [ct.float32, ct.bfloat16])
def test_a_deviation_whose_squares_leave_float32(scale, dtype):
    x = ct.tensor([[3 * scale, -4 * scale], [1.0, 2.0], [5.0, 5.0]], dtype=dtype)
    expected = x.double().numpy().std(1, ddof=1)
    assert x.std(1).dtype == dtype
    np.testing.assert_allclose(x.std(1).double().numpy(), expected, rtol=ct.finfo(dtype).eps)


def test_a_variance_that_fits_although_its_sum_of_squares_does_not():
    x = ct.tensor([1e19, -1e19] * 50, dtype=ct.float32)
    assert x.var(correction=0).item() == pytest.approx(1e38, rel=1e-6)
