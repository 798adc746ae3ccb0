"""Distributions stay on their parameters' device, and agree there with the CPU."""

from functools import partial

import pytest
from distribution_samples import DISTRIBUTIONS

import ctensor as ct
from ctensor import distributions as D


@pytest.mark.parametrize("name", ["Bernoulli", "Beta", "Categorical", "Normal", "covariance"])
def test_samples_and_their_densities(name):
    on_cpu, on_gpu = (
        DISTRIBUTIONS[name](D, partial(ct.tensor, dtype=ct.float32, device=device))
        for device in ("cpu", "cuda")
    )
    ct.manual_seed(0)
    x = on_gpu.sample((8,))
    assert x.is_cuda
    ct.testing.assert_close(on_gpu.log_prob(x), on_cpu.log_prob(x.cpu()).cuda())
    ct.testing.assert_close(on_gpu.entropy(), on_cpu.entropy().cuda())
