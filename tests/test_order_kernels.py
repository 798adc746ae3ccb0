"""Scans, sorts and searches at the sizes where their kernels change method."""

import math
import pickle

import numpy as np
import pytest

import ctensor as ct

DTYPES = ["bool", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]


def elements(shape, dtype):
    """With many ties, and the dtype's most awkward values."""
    rng, kind = np.random.default_rng(0), np.dtype(dtype).kind
    if kind == "f":
        pool = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, *rng.normal(size=200)]
    elif kind == "b":
        pool = [False, True]
    else:
        limits = np.iinfo(dtype)
        pool = [limits.min, limits.max, *rng.integers(limits.min, limits.max, 200)]
    return rng.choice(np.array(pool, dtype), shape)


def stable_order(x, dim, descending):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    return np.argsort(-ranks if descending else ranks, dim, kind="stable")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(3, 1), (9, 17), (300, 64), (300, 65), (1, 70_001)])
def test_sorting_is_stable_with_nan_last(dtype, shape):
    x = elements(shape, dtype)
    for dim, descending in (1, False), (1, True), (0, False):
        found = ct.from_numpy(x).argsort(dim, descending)
        np.testing.assert_array_equal(found, stable_order(x, dim, descending))


@pytest.mark.parametrize("span", [1, 256, 257, 65537])
def test_sorting_keys_of_a_narrow_range(span):
    x = np.random.default_rng(0).permutation(np.linspace(-9, span - 10, 500).astype(np.int64))
    np.testing.assert_array_equal(ct.from_numpy(x).argsort(), x.argsort(kind="stable"))


@pytest.mark.parametrize("dtype", ["int16", "int64", "float32", "float64"])
@pytest.mark.parametrize("k", [1, 2, 46, 47, 3001])
@pytest.mark.parametrize("largest", [True, False])
def test_topk(dtype, k, largest):
    x = elements((5, 3001), dtype)
    values, indices = ct.from_numpy(x).topk(k, largest=largest)
    np.testing.assert_array_equal(
        values, np.take_along_axis(x, stable_order(x, 1, largest), 1)[:, :k]
    )
    assert all(len(set(row)) == k for row in indices.tolist())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [64, 65, 20_000])
def test_kthvalue_agrees_with_a_stable_sort(dtype, length):
    x = elements((3, length), dtype)
    order = stable_order(x, 1, False)
    for k in 1, length // 3, length:
        np.testing.assert_array_equal(ct.from_numpy(x).kthvalue(k).indices, order[:, k - 1])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [1, 2, 7, 64, 301])
def test_searchsorted(dtype, side, length):
    bounds, values = np.sort(elements((3, length), dtype)), elements((3, 2001), dtype)
    found = ct.searchsorted(ct.from_numpy(bounds), ct.from_numpy(values), side=side)
    expected = [np.searchsorted(*pair, side) for pair in zip(bounds, values, strict=True)]
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("shape", [(1, 50_000, 1), (70, 1001, 1), (3, 40, 513), (900, 9, 5)])
def test_float32_sums_run_in_float64(shape):
    x = np.random.default_rng(0).uniform(size=shape).astype(np.float32)
    expected = x.cumsum(1, np.float64).astype(np.float32)
    np.testing.assert_array_equal(ct.from_numpy(x).cumsum(1), expected)


def test_half_sums_do_not_stall():
    assert ct.ones(4096, dtype=ct.bfloat16).cumsum(0)[-1].item() == 4096


def test_logcumsumexp_keeps_a_tiny_term():
    assert ct.tensor([0.0, -50.0]).logcumsumexp(0)[1].item() == pytest.approx(math.exp(-50), abs=0)


def test_logcumsumexp_has_a_gradient_beside_empty_sums():
    x = ct.tensor([-math.inf, -math.inf, 1.0, 1.0], requires_grad=True)
    x.logcumsumexp(0)[2:].sum().backward()
    assert x.grad.tolist() == pytest.approx([0, 0, 1.5, 0.5])


def test_nan_in_medians_and_scatters():
    x = ct.tensor([[1.0, math.nan, 3.0, math.nan, 0.0], [4.0, 2.0, 5.0, 6.0, 1.0]])
    assert x.median(1).indices.tolist() == [1, 0]
    assert x.nanmedian(1).values.tolist() == [1, 4]
    assert ct.empty(0).median().isnan()
    for reduce in "amax", "amin":
        joined = x[1, :2].scatter_reduce(0, ct.tensor([0, 0, 0]), x[0], reduce)
        assert joined.isnan().tolist() == [True, False]


def test_large_scatter_reductions():
    rng = np.random.default_rng(0)
    source, index = rng.normal(size=(2000, 70)), rng.integers(0, 50, 2000)
    expected = np.zeros((50, 70))
    found = ct.from_numpy(expected).index_reduce(0, *map(ct.from_numpy, (index, source)), "amax")
    np.maximum.at(expected, index, source)
    np.testing.assert_array_equal(found, expected)


def test_results_are_named_after_their_op():
    result = pickle.loads(pickle.dumps(ct.tensor([2, 1]).sort()))
    assert isinstance(result, ct.return_types.sort)
    assert (
        repr(result) == "torch.return_types.sort(\nvalues=tensor([1, 2]),\nindices=tensor([1, 0]))"
    )


REFUSALS = {
    "k out of range: it is 4": lambda x: x.topk(4),
    "k out of range: it is 0": lambda x: x.kthvalue(0),
    "non-zero size": lambda x: x[:0].mode(),
    "has no median": lambda x: x[:0].long().median(),
    r"range \[0, 1\]": lambda x: x.quantile(1.5),
    "interpolation must be": lambda x: x.quantile(0.5, interpolation="cubic"),
    "agree with right": lambda x: ct.searchsorted(x, x, right=True, side="left"),
    "all dims but the last": lambda x: ct.searchsorted(x.view(3, 1), x),
    "non-negative": lambda x: (-x).long().bincount(),
    "integral inputs": lambda x: x.bincount(),
    "must be finite": lambda x: (x / 0).histc(),
    "increasing order": lambda x: x.histogram(-x),
    "reduce must be": lambda x: x.scatter_reduce(0, x.long(), x, "max"),
    "dtypes must match": lambda x: x.float().scatter_reduce(0, x.long(), x.half(), "mean"),
    "out of bounds": lambda x: x.scatter_reduce(0, x.long(), x, "amax"),
    "source of shape": lambda x: x.index_reduce(0, x.long(), x[:2], "prod"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause(message):
    with pytest.raises((RuntimeError, IndexError), match=message):
        REFUSALS[message](ct.tensor([1.0, 2.0, 3.0]))
