"""The softmax family and cross-entropy on CUDA, against the CPU in float64."""

import math

import numpy as np
import pytest

import ctensor as ct
from ctensor._backends.cuda import compiler, planners  # noqa: F401
from ctensor._backends.cuda.plan import PLANNERS, Hardware, Request, temporary
from ctensor.nn import functional

H100 = Hardware(0, "H100", (9, 0), 132, 80 << 30)
TOLERANCES = {ct.bfloat16: 3e-2, ct.float16: 4e-3, ct.float32: 1e-5, ct.float64: 1e-13}
NAN, INF = math.nan, math.inf


def sample(shape, dtype=ct.float32, seed=0):
    return ct.tensor(np.random.default_rng(seed).normal(size=shape) * 2).to(dtype)


def result_and_gradient(function, x, dtype):
    x = x.detach().requires_grad_()
    result = function(x)
    upstream = sample(tuple(result.shape), dtype, seed=1).to(result.device, result.dtype)
    return result.detach(), ct.autograd.grad(result, x, upstream)[0]


def assert_agrees(function, host, view=lambda x: x):
    found = result_and_gradient(function, view(host.to("cuda")), host.dtype)
    wanted = result_and_gradient(function, view(host.double()), host.dtype)
    for actual, expected in zip(found, wanted, strict=True):
        assert (actual.device.type, actual.dtype) == ("cuda", host.dtype)
        expected, tolerance = expected.numpy(), TOLERANCES[host.dtype]
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        actual = actual.cpu().double().numpy()
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)


@pytest.mark.parametrize("op", [ct.softmax, ct.log_softmax])
@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        ((), 0),
        ((7, 1), 1),
        ((300, 10), 1),
        ((33, 128), 1),
        ((5, 1001), 1),
        ((3, 50_257), 1),
        ((70, 48), 0),
        ((3, 2048), 0),
        ((2000, 8), 0),
        ((50, 10, 3), 1),
        ((4, 21, 24), 1),
    ],
)
def test_softmax_along_any_dim(op, shape, dim):
    assert_agrees(lambda x: op(x, dim), sample(shape))


@pytest.mark.parametrize("dim", [0, 1])
def test_softmax_in_each_dtype(dim, dtype):
    if dtype.is_floating_point:
        assert_agrees(lambda x: x.softmax(dim), sample((24, 136), dtype))


@pytest.mark.parametrize("view", [lambda x: x.view(-1)[1:-15].view(8, 16), lambda x: x.t()])
def test_softmax_of_a_view(view):
    assert_agrees(lambda x: x.softmax(1), sample((9, 16)), view)


@pytest.mark.parametrize("op", [ct.softmax, ct.log_softmax])
def test_softmax_of_masked_and_broken_rows(op):
    x = sample((6, 1000))
    x[0, :900], x[1], x[2, 77], x[3, 5] = -INF, -INF, NAN, INF
    x[4] += 1e4
    x[5] = -3e38
    assert_agrees(lambda x: op(x, 1), x)


def loss_of(target, weight=None, **options):
    def loss(x):
        weights = None if weight is None else weight.to(x.device, x.dtype)
        return functional.cross_entropy(x, target.to(x.device), weights, **options)

    return loss


def targets_for(rows, classes):
    return ct.tensor(np.random.default_rng(2).integers(0, classes, rows))


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("shape", [(3, 2), (64, 10), (700, 10), (1500, 8), (40, 1001), (3, 50_257)])
def test_cross_entropy(shape, reduction):
    x, target = sample(shape), targets_for(*shape)
    assert_agrees(loss_of(target, reduction=reduction), x)
    x[1], target[1] = NAN, -7
    weight = sample(shape[1:], seed=3).abs()
    assert_agrees(loss_of(target, weight, reduction=reduction, ignore_index=-7), x)


def test_cross_entropy_in_each_dtype(dtype):
    if dtype.is_floating_point:
        assert_agrees(loss_of(targets_for(100, 136)), sample((100, 136), dtype))


def test_cross_entropy_with_every_row_ignored():
    assert_agrees(loss_of(ct.full((4,), -100)), sample((4, 10)))


@pytest.mark.parametrize("bad", [10, -1, 2**40])
def test_a_bad_target_raises_and_leaves_the_device_usable(bad):
    x = sample((3, 10))
    with pytest.raises(IndexError, match=f"{bad} is out of bounds"):
        loss_of(ct.tensor([0, bad, 1]))(x.to("cuda")).item()
    assert_agrees(loss_of(ct.tensor([0, 9, 1])), x)


def plan(name, *shapes):
    operands = [None if shape is None else temporary(ct.float32, shape) for shape in shapes]
    return PLANNERS[name, ct.float32][0](Request(ct.float32, operands, (1,), H100))


@pytest.mark.parametrize("shape", [(64, 10), (512, 10), (128, 100)])
def test_a_small_batch_takes_one_launch_each_way(shape):
    assert len(plan("cross_entropy", (), shape, shape[:1], None)) == 1
    assert len(plan("cross_entropy_backward", shape, (), shape, shape[:1], None)) == 1


def test_huge_inputs_get_64_bit_indices():
    shape = (2**16, 2**16)
    softmax = plan("softmax", shape, shape)[0]
    gradient = plan("cross_entropy_backward", shape, (), shape, shape[:1], None)[-1]
    for launch in (softmax, gradient):
        assert "uint64_t" in launch.kernel
        assert compiler.compiled(launch.kernel, H100.capability).cubin
