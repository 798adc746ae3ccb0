"""nll_loss on CUDA, on both sides of its planner's thresholds, and losses of bad input."""

import math

import numpy as np
import pytest

import ctensor as ct
import ctensor.nn.functional as F


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("shape", [(1, 1), (33, 10), (5, 1003), (1025, 3), (4096, 2), (4097, 2)])
@pytest.mark.parametrize("kind", [ct.float16, ct.float32])
def test_nll_loss(shape, reduction, kind):
    rng = np.random.default_rng(0)
    scores = ct.from_numpy(-rng.random(shape)).to(kind)
    weight = ct.from_numpy(rng.uniform(0.5, 1, shape[1])).to(kind)
    target = ct.from_numpy(rng.integers(0, shape[1], shape[0]))
    target[1::7] = -100

    def loss_and_gradient(device):
        x = scores.to(device).detach().requires_grad_()
        loss = F.nll_loss(x, target.to(device), weight.to(device), reduction=reduction)
        return loss.detach(), *ct.autograd.grad(loss.sum(), x)

    for found, expected in zip(loss_and_gradient("cuda"), loss_and_gradient("cpu"), strict=True):
        assert found.is_cuda and found.dtype is kind
        np.testing.assert_allclose(found.cpu(), expected, rtol=4 * ct.finfo(kind).eps)


def test_a_bad_class_is_reported_when_the_host_next_waits():
    with pytest.raises(IndexError, match="index 4"):
        F.nll_loss(ct.zeros(2, 4).cuda(), ct.tensor([0, 4]).cuda()).item()


def test_what_the_cpu_refuses_is_nan():
    half = ct.full((3,), 0.5).cuda()
    assert math.isnan(F.binary_cross_entropy(half * 3, half).item())
    assert math.isnan(F.binary_cross_entropy(half, -half).item())
    assert math.isnan(F.gaussian_nll_loss(half, half, -half).item())
