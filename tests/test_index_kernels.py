"""The kernels that list, check and follow indices, or reverse rows, around every threshold."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ctensor as ct

# A word has 64 elements, a count 240, a span 4,096 and a task 65,536.
MASK_SHAPES = [
    *[(size + step,) for size in (64, 240, 4096, 65536) for step in (-1, 0, 1)],
    *[(), (0, 3), (3, 0), (1, 1), (9, 1), (1, 9), (50001, 3), (3, 50001), (7, 1, 50, 61)],
]


def random_mask(shape, share):
    return np.asarray(np.random.default_rng(0).random(shape) < share)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
@pytest.mark.parametrize("shape", MASK_SHAPES, ids=str)
def test_nonzero(shape, share):
    mask = random_mask(shape, share)
    for array in mask, mask.T, np.asarray(mask * 1e-300):
        assert_array_equal(ct.from_numpy(array).nonzero().numpy(), np.argwhere(array), strict=True)


def test_nonzero_where_the_last_spans_are_empty():
    mask = np.zeros(2048 * 4096 + 1, bool)
    mask[::4099] = mask[-1] = True
    assert_array_equal(ct.from_numpy(mask).nonzero().numpy(), np.argwhere(mask))


def test_any_byte_but_zero_is_true():
    flags = np.arange(300).astype("uint8")
    assert_array_equal(ct.from_numpy(flags.view(bool)).nonzero().numpy(), np.argwhere(flags))


@pytest.mark.parametrize("shape", [(5, 6), (5, 1), (1, 5), (4, 1, 1), (4, 1, 6), (70, 9, 130)])
def test_a_mask_of_several_dims(shape):
    for dims in range(2, len(shape) + 1):
        mask = random_mask(shape[:dims], 0.6)
        for order in "CF":
            x = np.random.default_rng(1).normal(size=shape).copy(order)
            assert_array_equal(ct.from_numpy(x)[ct.from_numpy(mask)].numpy(), x[mask], strict=True)
            expected = np.where(mask.reshape(mask.shape + (1,) * (x.ndim - dims)), 7, x)
            ct.from_numpy(x)[ct.from_numpy(mask)] = ct.from_numpy(np.full_like(x[mask], 7))
            assert_array_equal(x, expected)


@pytest.mark.parametrize("count", [5, 65536, 65537, 140000])
class TestLongIndices:
    def test_negative_ones_in_the_middle(self, count):
        index = np.random.default_rng(2).integers(0, 50, count)
        index[count // 2], index[-1] = -50, -1
        x, totals = np.arange(50), ct.zeros(50, dtype=ct.int64)
        assert_array_equal(ct.from_numpy(x)[ct.from_numpy(index)].numpy(), x[index])
        totals.index_put_([ct.from_numpy(index)], totals.new_ones(()), True)
        assert_array_equal(totals.numpy(), np.bincount(index % 50, minlength=50))

    @pytest.mark.parametrize("bad", [50, -51, 2**63 - 1, -(2**63)])
    def test_a_bad_one_at_the_end(self, count, bad):
        index, x = ct.zeros(count, dtype=ct.int64), ct.zeros(50)
        index[-1] = bad
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            x[index]
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            x[index] = ct.ones(count)
        assert not x.any()


@pytest.mark.parametrize("bins", [1, 999, 7900, 8100, 40000])
@pytest.mark.parametrize("count", [65535, 65536, 200001])
@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_many_updates_of_a_vector(bins, count, dtype):
    rng = np.random.default_rng(4)
    index = rng.integers(0, bins, count)
    start, values = (rng.integers(-9, 9, size).astype(dtype) for size in (bins, count))
    if dtype == "float32":
        values[5] = values[-5] = np.nan
    for name, join in [("sum", np.add), ("amax", np.maximum), ("amin", np.minimum)]:
        expected = start.copy()
        with np.errstate(invalid="ignore"):
            join.at(expected, index, values)
        result = ct.from_numpy(start).scatter_reduce(0, *map(ct.from_numpy, (index, values)), name)
        assert_array_equal(result.numpy(), expected, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float32", "int64"])
@pytest.mark.parametrize("shape", [(2,), (33,), (9, 1), (50001, 3), (131, 1001), (140001,)])
def test_flip(shape, dtype):
    x = np.random.default_rng(3).integers(0, 5, shape).astype(dtype)
    for array in x, x.T, x[..., 1:]:
        for dims in (-1,), tuple(range(x.ndim)):
            flipped = ct.from_numpy(array).flip(dims)
            assert_array_equal(flipped.numpy(), np.flip(array, dims), strict=True)
