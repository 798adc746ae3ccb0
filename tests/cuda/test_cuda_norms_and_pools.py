"""Norms and pools on CUDA, against the CPU in float64."""

import math

import numpy as np
import pytest

import ctensor as ct
import ctensor.nn.functional as F
from ctensor._backends.cuda import compiler, planners  # noqa: F401
from ctensor._backends.cuda.plan import PLANNERS, Hardware, Request, temporary

H100 = Hardware(0, "H100", (9, 0), 132, 80 << 30)
TOLERANCES = {ct.bfloat16: 3e-2, ct.float16: 4e-3, ct.float32: 2e-5, ct.float64: 1e-11}


def sample(*shape, dtype=ct.float32, seed=0):
    return ct.tensor(np.random.default_rng(seed).normal(1, 2, shape)).to(dtype)


def result_and_gradients(function, inputs, dtype):
    inputs = [x.detach().requires_grad_() for x in inputs]
    result = function(*inputs)
    upstream = sample(*result.shape, dtype=dtype, seed=9).to(result.device, result.dtype)
    return result.detach(), *ct.autograd.grad(result, inputs, upstream)


def assert_close(actual, expected, dtype):
    assert actual.device.type == "cuda"
    expected = expected.numpy()
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(
        actual.cpu().double().numpy(), expected, 0, TOLERANCES[dtype] * scale
    )


def assert_agrees(function, *inputs):
    dtype = inputs[0].dtype
    found = result_and_gradients(function, [x.cuda() for x in inputs], dtype)
    wanted = result_and_gradients(function, [x.double() for x in inputs], dtype)
    for actual, expected in zip(found, wanted, strict=True):
        assert_close(actual, expected, dtype)


def parameters(length, dtype=ct.float32):
    return sample(length, dtype=dtype, seed=1), sample(length, dtype=dtype, seed=2)


def layer_norm(x, *affine):
    return F.layer_norm(x, x.shape[-1:], *affine)


def batch_norm(x, *affine):
    return F.batch_norm(x, None, None, *affine, training=True)


@pytest.mark.parametrize("shape", [(1, 3), (70, 10), (33, 128), (2, 9001), (3, 8200), (9000, 16)])
def test_rows(shape):
    weight, bias = parameters(shape[1])
    assert_agrees(layer_norm, sample(*shape), weight, bias)
    assert_agrees(lambda x: F.rms_norm(x, shape[1:], None, 0.1), sample(*shape))


@pytest.mark.parametrize(
    "shape", [(9, 6), (70, 48), (9000, 16), (5, 6, 7, 7), (3, 4, 8, 8), (2, 2, 40_000), (2, 600, 3)]
)
def test_channels(shape):
    x, affine = sample(*shape), parameters(shape[1])
    assert_agrees(batch_norm, x, *affine)
    if shape[0] < 1000:
        assert_agrees(lambda x, *affine: F.group_norm(x, 2, *affine), x, *affine)


def test_each_dtype(float_dtype):
    x = sample(6, 8, 16, dtype=float_dtype)
    for dtype in {float_dtype, ct.promote_types(float_dtype, ct.float32)}:
        assert_agrees(layer_norm, x, *parameters(16, dtype))
        assert_agrees(batch_norm, x, *parameters(8, dtype))
    assert_agrees(lambda x: F.max_pool1d(x, 3, 2), x)
    assert_agrees(lambda x: F.avg_pool1d(x, 3, 2), x)


def test_misaligned_and_strided_operands():
    for norm in layer_norm, batch_norm:
        assert_agrees(lambda x, w: norm(x[1:].view(4, 8, 8), w[1:]), sample(257), sample(9))  # noqa: B023
        assert_agrees(lambda x: norm(x.transpose(1, 2)), sample(4, 8, 8))  # noqa: B023


@pytest.mark.parametrize("shape", [(20, 8), (2, 2, 40_000)])
def test_running_statistics_and_evaluation(shape):
    x, running = sample(*shape), ct.ones(2, shape[1])
    on_device = running.cuda()
    F.batch_norm(x.cuda(), *on_device, training=True, momentum=0.3)
    F.batch_norm(x, *running, training=True, momentum=0.3)
    assert_close(on_device, running, ct.float32)
    assert_agrees(
        lambda x, *affine: F.batch_norm(x, *running.to(x), *affine), x, *parameters(shape[1])
    )


def test_the_variance_is_centred():
    x = sample(2, 3, 500) + 1e4
    for norm in layer_norm, batch_norm:
        np.testing.assert_allclose(
            norm(x.cuda()).cpu().numpy(), norm(x.double()).numpy(), atol=2e-3
        )
        assert not norm(ct.full((2, 3, 77), 1234.567, device="cuda")).any()


POOLS = {
    "dilated": ((3, 3, 50), lambda x: F.max_pool1d(x, 3, 2, 1, 2, True)),
    "overlapping": ((1, 5, 9, 20), lambda x: F.max_pool2d(x, 3, 2, 1)),
    "with gaps": ((2, 2, 5, 6, 7), lambda x: F.max_pool3d(x, 2, 3)),
    "adaptive maxima": ((1, 3, 7, 5), lambda x: F.adaptive_max_pool2d(x, (3, 8))),
    "padded": ((1, 5, 9, 20), lambda x: F.avg_pool2d(x, 3, 2, 1, True)),
    "padding left out": ((1, 1, 4, 5, 6), lambda x: F.avg_pool3d(x, 3, 1, 1, False, False)),
    "divisor": ((1, 2, 8, 8), lambda x: F.avg_pool2d(x, 2, 3, divisor_override=5)),
    "adaptive means": ((1, 3, 7, 5), lambda x: F.adaptive_avg_pool2d(x, (3, 8))),
}


@pytest.mark.parametrize("name", POOLS)
def test_pools(name):
    shape, pool = POOLS[name]
    assert_agrees(pool, sample(*shape).round())


def test_maxima_of_ties_infinities_and_nans():
    x = ct.tensor([[1, 1, -math.inf, -math.inf, math.nan, 2, math.nan, math.nan]], dtype=ct.float32)
    assert F.max_pool1d(x.cuda(), 2, return_indices=True)[1].tolist() == [[0, 2, 4, 7]]
    assert_agrees(lambda x: F.max_pool1d(x, 2), x)


def test_vast_operands_get_64_bit_instances():
    side = 2**16
    x, row, pair = (temporary(ct.float32, s) for s in [(side, side), (side,), (2, side)])
    indices, lines = temporary(ct.int64, x.shape), (1, side, 1, side, side)
    axes = (1, 1, 1, 1, 0, 1) * 2 + (side, side, 3, 1, 1, 1)
    for kernel, operands, params in [
        ("layer_norm", [x, pair, x, row, row], ()),
        ("layer_norm_backward", [x, row, row, x, x, pair, row], ()),
        ("channel_moments", [row, row, row, row, x], lines),
        ("channel_norm", [x, x, row, row, row, row], lines),
        ("channel_norm_backward", [row, row, x, x, x, row, row, row], lines),
        ("max_pool", [x, indices, x], axes),
        ("avg_pool_backward", [x, x], axes),
    ]:
        planner, _ = PLANNERS[kernel, ct.float32]
        for launch in planner(Request(ct.float32, operands, params, H100)):
            assert "int64_t" in launch.kernel or "finish" in launch.kernel
            assert launch.grid[0] < 2**31 and max(launch.grid[1:], default=1) < 2**16
            assert compiler.compiled(launch.kernel, H100.capability)
