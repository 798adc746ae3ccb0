"""Infinities, NaN, products that leave the range and odd bool bytes on CUDA, against the CPU."""

import math

import numpy as np
import pytest
from against_the_cpu import check, indices, numbers

import ctensor as ct
import ctensor.nn.functional as F
from ctensor._backends.cuda.planners.elementwise import LARGE
from ctensor.ops.scans import recurrence


def line(*runs):
    return ct.cat([ct.full((count,), value, dtype=ct.float32) for value, count in runs])


@pytest.mark.parametrize("length", [30, 20_003])
def test_a_zero_outlasts_a_run_that_overflows(length):
    factors = line((3, 2), (0, 1), (-6e4, length))
    check(lambda x: x.cumprod(0), factors)
    terms = line((1, 2), (0, length + 1))
    check(lambda x, factors: recurrence(x, factors, 0).abs(), terms, factors)


@pytest.mark.parametrize("base", [2.0, 0.5])
def test_a_product_crosses_the_whole_range(base):
    factors = line((base**-120, 1), (1, 7), (base**30, 8), (base**-30, 8))
    check(lambda x: x.cumprod(0), factors)
    check(lambda x, factors: recurrence(x, factors, 0), line((1, 1), (0, 23)), factors.roll(1))


def test_products_of_special_values():
    values = ct.tensor([0.0, -0.0, -2.0, 0.5, 1e-40, math.inf, math.nan], dtype=ct.float32)
    check(lambda x: x.cumprod(1), values[indices((200, 3), len(values))], rtol=1e-6)


@pytest.mark.parametrize("length", [5, 4100])
def test_an_infinity_spoils_only_its_own_element_of_an_rms_norm(length):
    x = numbers((3, length))
    x[0, 0], x[1, -1] = math.inf, -math.inf
    check(lambda x: F.rms_norm(x, (length,)), x, rtol=1e-5)


def multiply_into(x, y):
    return x.scatter_reduce(0, indices(len(x), len(x)).to(x.device), y, "prod").int()


OF_BOOLS = {
    "cast": lambda x, y: x.float(),
    "large cast": lambda x, y: x.float(),
    "large transposing cast": lambda x, y: y.float().view(16, -1).copy_(x.view(-1, 16).t()),
    "not": lambda x, y: ~x,
    "and": lambda x, y: x & y,
    "equal": lambda x, y: x == y,
    "promoted": lambda x, y: x * y.float(),
    "sum": lambda x, y: x.sum(),
    "all": lambda x, y: x.view(-1, 4).all(1),
    "argmax": lambda x, y: x.view(-1, 4).argmax(1),
    "cummax": lambda x, y: x.cummax(0).indices,
    "scatter": multiply_into,
}


@pytest.mark.parametrize("name", OF_BOOLS)
def test_any_byte_but_zero_is_one_true(name):
    count = LARGE if "large" in name else 48
    first, second = np.random.default_rng(0).choice(np.uint8([0, 1, 2, 128, 255]), (2, count))
    odd = [ct.from_numpy(x).cuda().view(ct.bool) for x in (first, second)]
    expected = OF_BOOLS[name](ct.from_numpy(first != 0), ct.from_numpy(second != 0))
    assert OF_BOOLS[name](*odd).cpu().numpy().tobytes() == expected.numpy().tobytes()
