"""The pools' kernels on each of their paths, and what pooling and resizing refuse."""

import pickle

import numpy as np
import pytest
from op_samples import pooling

import ctensor as ct
import ctensor.nn.functional as F

# A shape, and a window's size, stride, padding, dilation and ceil_mode.
CASES = [
    ((1, 2, 300), 3, 1, 1, 1, False),
    ((1, 1, 301), 2, 2, 0, 1, True),
    ((2, 1, 200), 4, 3, 2, 1, True),
    ((1, 3, 203), 4, 4, 0, 1, False),
    ((2, 3, 1, 131), 3, 3, 1, 1, True),
    ((1, 2, 9, 131), 4, 4, 0, 1, False),
    ((2, 2, 23), 3, 3, 0, 1, False),
    ((1, 2, 6, 30), 5, 1, 2, 1, False),
    ((1, 3, 90), 3, 2, 1, 2, False),
    ((3, 7, 9, 40), 3, 2, 1, 1, False),
    ((5, 9, 4, 4), 2, 2, 0, 1, False),
    ((9, 20, 21, 23), (3, 2), (2, 1), 1, 1, True),
    ((1, 2, 5, 4, 21), 3, 2, 1, 1, True),
]
each_dtype = pytest.mark.parametrize("dtype", [ct.float32, ct.float64])


def small_integers(shape, dtype):
    """They tie often, and add up exactly."""
    return ct.tensor(np.random.default_rng(0).integers(-4, 5, shape)).to(dtype).requires_grad_()


def check_maxima(pool, x, axes):
    values, indices = pooling.maxima(x.detach().numpy(), axes, True)
    result, (gathered, found) = pool(x), pool(x, return_indices=True)
    np.testing.assert_array_equal(found.numpy(), indices)
    for maxima in result, gathered, pool(x.detach()):
        np.testing.assert_array_equal(maxima.detach().numpy(), values)
    upstream = small_integers(values.shape, x.dtype).detach()
    assert ct.equal(*[ct.autograd.grad(y, x, upstream)[0] for y in (result, gathered)])


def check_means(result, x, expected):
    np.testing.assert_allclose(result.detach().numpy(), expected, atol=1e-6)
    # A linear map's gradient is its transpose.
    upstream = small_integers(expected.shape, x.dtype).detach()
    (grad,) = ct.autograd.grad(result, x, upstream)
    dots = (grad * x).double().sum().item(), (upstream * result).double().sum().item()
    assert dots[0] == pytest.approx(dots[1], rel=1e-5, abs=1e-3)


@each_dtype
@pytest.mark.parametrize("case", CASES, ids=str)
def test_sliding_windows(case, dtype):
    shape, size, stride, padding, _, ceil_mode = case
    x, dims = small_integers(shape, dtype), len(shape) - 2
    max_pool, avg_pool = getattr(F, f"max_pool{dims}d"), getattr(F, f"avg_pool{dims}d")
    axes = pooling.windows_of(x, dims, *case[1:])
    check_maxima(lambda x, **options: max_pool(x, *case[1:], **options), x, axes)
    for counts_padding in True, False:
        window = size, stride, padding, ceil_mode, counts_padding
        check_means(avg_pool(x, *window), x, pooling.avg_pool(dims)(x.detach().numpy(), *window))


@each_dtype
@pytest.mark.parametrize("counts", [(3, 5), (14, 4), (1, 1), (5, 6)])
def test_adaptive_windows(counts, dtype):
    x = small_integers((2, 11, 10, 12), dtype)
    axes = pooling.adaptive(x, 2, counts)
    check_maxima(lambda x, **options: F.adaptive_max_pool2d(x, counts, **options), x, axes)
    check_means(F.adaptive_avg_pool2d(x, counts), x, pooling.means(x.detach().numpy(), axes))


def test_int64_pools_are_exact():
    x = ct.tensor([[[2**60, 2**60 + 1, -7, 2]]])
    assert F.max_pool2d(x, (1, 2)).tolist() == [[[2**60 + 1, 2]]]
    assert F.avg_pool2d(x + 1, (1, 2)).tolist() == [[[2**60 + 1, -1]]]


def test_the_functions_can_be_pickled():
    assert pickle.loads(pickle.dumps(F.max_pool2d)) is F.max_pool2d


REFUSALS = {
    "at most half": lambda x: F.max_pool2d(x, 2, padding=2),
    "too small": lambda x: F.avg_pool2d(x, 5),
    "stride must be at least 1": lambda x: F.max_pool2d(x, 2, 0),
    "kernel_size must be an int": lambda x: F.max_pool2d(x, 2.0),
    "Expected a 2D or 3D": lambda x: F.max_pool1d(x, 2),
    "holds no element": lambda x: F.max_pool1d(x[0, 0, :, :1], 2, 1, 1, 2),
    "divisor must be not zero": lambda x: F.avg_pool2d(x, 2, divisor_override=0),
    "output_size must be at least 0": lambda x: F.adaptive_avg_pool2d(x, -1),
    "out of bounds": lambda x: F.max_unpool2d(x, x.long() * 64, 2),
    "invalid output_size": lambda x: F.max_unpool2d(x, x.long(), 2, output_size=(4, 8)),
    "exactly one of size and scale_factor": lambda x: F.interpolate(x, 2, 2),
    "linear mode needs 3D": lambda x: F.interpolate(x, 2, mode="linear"),
    "align_corners can be set": lambda x: F.interpolate(x, 2, align_corners=False),
    "antialias can be set": lambda x: F.interpolate(x, 2, antialias=True),
    "greater than 0": lambda x: F.interpolate(x, scale_factor=0.1),
    "divisible by 4": lambda x: F.pixel_shuffle(x, 2),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause(message):
    with pytest.raises((RuntimeError, ValueError, TypeError, IndexError), match=message):
        REFUSALS[message](ct.ones(1, 2, 4, 4))
