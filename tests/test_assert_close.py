"""`testing.assert_close`."""

import numpy as np
import pytest

import ctensor as ct
from ctensor.testing import assert_close

ONES, NAN, INF = ct.ones(2), ct.full((1,), ct.nan), ct.full((1,), ct.inf)


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        (ONES + 1e-6, ct.nn.Parameter(ONES), {}),
        (ONES.bfloat16() + 0.01, ONES, {"check_dtype": False}),
        (ONES * 2, ONES * 4, {"rtol": 0.5, "atol": 0}),
        (ONES.to_sparse(), ONES, {"check_layout": False}),
        (NAN, NAN, {"equal_nan": True}),
        ([10**400, np.uint64(2**63)], [10**400, 2**63], {}),
        (2**63, 2**63 - 1, {"rtol": 0, "atol": 1}),
        (-(2**70) - 99, -(2.0**70), {"check_dtype": False}),
        ({"a": [INF, None, 1.0, np.ones(0)]}, {"a": (INF, None, 1 + 1e-9, np.ones(0))}, {}),
    ],
)
def test_close(actual, expected, options):
    assert assert_close(actual, expected, **options) is None


def test_sparse_tensors_are_compared_without_their_dense_forms():
    def vast(indices, values):
        return ct.sparse_coo_tensor(indices, ct.tensor(values), (10**6, 10**6, 2))

    halves = vast([[5, 5], [9, 9]], [[1.0, 2.0], [1.0, 2.0]])
    assert_close(halves, vast([[5, 5, 7], [9, 9, 7], [0, 1, 0]], [2.0, 4.0, 0.0]))
    with pytest.raises(AssertionError, match=r"(?s)elements: 2 / .* 4.0 at index \(5, 9, 1\)"):
        assert_close(halves, vast([[5, 7], [9, 7], [0, 0]], [2.0, 1.0]))


@pytest.mark.parametrize(
    ("actual", "expected", "options", "message"),
    [
        (ct.eye(2), ct.eye(2).flip(0) * 3, {}, r"4 / 4.*\n.*3.0 at index \(0, 1\)"),
        (ONES * 4, ONES * 2, {"rtol": 0.5, "atol": 0}, "not close"),
        (NAN, NAN, {}, "nan"),
        (-INF, INF, {}, "not close"),
        (2**62, 2**62 + 1, {}, "not equal"),
        (-(2**63), 2**63 - 1, {"rtol": 0, "atol": 2}, str(2**64 - 1)),
        (10**400 + 1, 10**400, {}, "not equal!\n\nExpected 10+ but got 10+1"),
        (2**64, 0, {}, "not equal"),
        (2**64, float("inf"), {"check_dtype": False}, "not close"),
        (2**64, 2.0**64, {}, "'dtype'"),
        (ONES, ONES[:1], {}, "'shape'"),
        (ONES, ONES.double(), {}, "'dtype'"),
        (ONES, ONES[:1].expand(2), {"check_stride": True}, "stride"),
        ({"a": [0, 1]}, {"a": [0, 2]}, {}, r"item \['a'\]\[1\]"),
        ({"a": 1}, {"b": 1}, {}, "keys"),
        ([1], [1, 1], {}, "length"),
        (None, ONES, {}, "None"),
        (1.0, 2.0, {"msg": str.upper}, "SCALARS ARE NOT CLOSE"),
    ],
)
def test_not_close(actual, expected, options, message):
    with pytest.raises(AssertionError, match=message):
        assert_close(actual, expected, **options)


def test_misuse():
    with pytest.raises(ValueError, match="both rtol and atol"):
        assert_close(ONES, ONES, atol=1)
    with pytest.raises(TypeError, match="Tensor with a float"):
        assert_close(ONES, 1.0)
    with pytest.raises(TypeError, match="Parameter"):
        assert_close(ct.nn.Parameter(ONES), ONES, allow_subclasses=False)
