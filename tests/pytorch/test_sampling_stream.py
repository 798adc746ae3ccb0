"""The distributions beyond uniform and normal draw PyTorch's numbers too."""

import numpy as np
import pytest
import torch
from same_draws import blanks, check, few_ulp

import ctensor as ct

WIDE = ["float32", "float64"]


def spread(library, dtype, low, high, shape=(40, 50), seed=0):
    values = np.exp(np.random.default_rng(seed).uniform(np.log(low), np.log(high), shape))
    return library.from_numpy(values).to(getattr(library, dtype))


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("fill", ["cauchy_", "geometric_", "log_normal_"])
def test_fills(dtype, fill):
    def program(library):
        tensors = [*blanks(library, dtype), spread(library, dtype, 1, 2).T]
        return [getattr(x, fill)(0.25) for x in tensors]

    check(program, max(few_ulp(dtype), 1e-12))


@pytest.mark.parametrize("dtype", ["bfloat16", *WIDE])
def test_bernoulli(dtype):
    def program(library):
        p = spread(library, dtype, 0.1, 1)
        target = library.empty(50, 40, dtype=library.int32).T
        drawn = [p.bernoulli(), library.bernoulli(p.T), library.bernoulli(p, 0.3)]
        return [*drawn, target.clone().bernoulli_(p[0]), target.bernoulli_(p[0, 0])]

    check(program)


@pytest.mark.parametrize("dtype", WIDE)
def test_normal(dtype):
    def program(library):
        x = spread(library, dtype, 0.5, 2)
        calls = (x, x[0]), (x.T, 2.0), (x[0, :3],), (1.0, x), (1.0, 2.0, (5, 7))
        return [library.normal(*call) for call in calls]

    check(program, few_ulp("float32"))


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("replacement", [False, True])
@pytest.mark.parametrize("count", [1, 2, 300])
def test_multinomial(dtype, replacement, count):
    def program(library):
        x = spread(library, dtype, 0.01, 2, (3, 30_000))
        return [y.multinomial(count, replacement) for y in (x, x[0], x.view(300, 300).T)]

    check(program)


@pytest.mark.parametrize("dtype", WIDE)
def test_poisson(dtype):
    check(lambda library: [library.poisson(spread(library, dtype, 0.01, 1e4).T)])


@pytest.mark.parametrize("dtype", WIDE)
def test_binomial(dtype):
    def program(library):
        count, p = spread(library, dtype, 1, 1e3).floor(), spread(library, dtype, 0.01, 1, seed=1)
        return [library.binomial(count, p), library.binomial(count, 1 - p)]

    check(program)


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("name", ["_standard_gamma", "_sample_dirichlet"])
def test_gamma(dtype, name):
    check(
        lambda library: [getattr(library, name)(spread(library, dtype, 0.05, 300))],
        max(few_ulp(dtype), 1e-12),
    )


def test_slopes_agree_as_far_as_pytorch_approximates_them():
    torch.manual_seed(0)
    alpha = spread(torch, "float64", 0.3, 50, (500, 2))
    calls = {
        "_standard_gamma_grad": (alpha, torch._standard_gamma(alpha)),
        "_dirichlet_grad": (torch._sample_dirichlet(alpha), alpha, alpha + alpha.flip(1)),
    }
    for name, args in calls.items():
        found = getattr(ct, name)(*(ct.from_numpy(x.numpy()) for x in args))
        np.testing.assert_allclose(found, getattr(torch, name)(*args).numpy(), rtol=0.01)
