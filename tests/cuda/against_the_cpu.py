"""Inputs for CUDA kernels, and comparing their results with the CPU's."""

import math

import numpy as np

import ctensor as ct

SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 300.7, -7e4, 3e9, 1e19, math.inf, -math.inf, math.nan]


def numbers(shape, dtype=ct.float32, seed=0):
    return ct.from_numpy(np.random.default_rng(seed).integers(-9, 10, shape)).to(dtype)


def indices(shape, limit, low=0):
    return ct.from_numpy(np.random.default_rng(2).integers(low, limit, shape))


def assert_same(found, expected, rtol=0):
    assert found.is_cuda and (found.dtype, found.shape) == (expected.dtype, expected.shape)
    wide = ct.float64 if found.is_floating_point() else ct.int64
    found, expected = found.cpu().to(wide).numpy(), expected.to(wide).numpy()
    if rtol:
        np.testing.assert_allclose(found, expected, rtol=rtol)
    else:
        np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()


def check(function, *tensors, rtol=0):
    """Views are taken inside `function`, so that both devices see the same strides and offsets."""
    found = function(*(tensor.cuda() for tensor in tensors))
    assert_same(found, function(*(tensor.clone() for tensor in tensors)), rtol)
