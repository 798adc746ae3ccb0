"""Random ops with the moments that they should have, and calls that they should refuse."""

import math

import pytest

import ctensor as ct

COUNT = 20_000


def full(value, device="cpu"):
    return ct.full((COUNT,), value, dtype=ct.float64, device=device)


def weights(x):
    return x.new_tensor([0, 1, 0, 3, 0])


# How to draw, given a tensor of ones, and then the mean and the variance.
DISTRIBUTIONS = {
    "bernoulli": (lambda x: ct.bernoulli(0.3 * x), 0.3, 0.21),
    "normal": (lambda x: ct.normal(2 * x, 3 * x), 2, 9),
    "cauchy": (lambda x: (x.cauchy_(1, 2) < 3).double(), 0.75, 0.1875),
    "geometric": (lambda x: x.geometric_(0.2), 5, 20),
    "log_normal": (lambda x: x.log_normal_(1, 2).log(), 1, 4),
    "small poisson": (lambda x: ct.poisson(3 * x), 3, 3),
    "large poisson": (lambda x: ct.poisson(40 * x), 40, 40),
    "small binomial": (lambda x: ct.binomial(20 * x, 0.9 * x), 18, 1.8),
    "large binomial": (lambda x: ct.binomial(100 * x, 0.3 * x), 30, 21),
    "small gamma": (lambda x: ct._standard_gamma(0.6 * x), 0.6, 0.6),
    "large gamma": (lambda x: ct._standard_gamma(7 * x), 7, 7),
    "dirichlet": (lambda x: ct._sample_dirichlet(ct.stack([2 * x, 3 * x], 1))[:, 0], 0.4, 0.04),
    "one category": (lambda x: weights(x).expand(COUNT, 5).multinomial(1), 2.5, 0.75),
    "second category": (lambda x: weights(x).expand(COUNT, 5).multinomial(2)[:, 1], 1.5, 0.75),
    "with replacement": (lambda x: weights(x).multinomial(COUNT, True), 2.5, 0.75),
}

REFUSALS = {
    "element < 0": lambda x: x.new_tensor([2, -1]).multinomial(1),
    "`nan`": lambda x: (x * math.nan).multinomial(2, True),
    "`inf`": lambda x: (x * math.inf).multinomial(2),
    "positive, finite sum": lambda x: ct.stack([x, 0 * x]).multinomial(1),
    "without replacement": lambda x: x.multinomial(4),
    r"in \[0, 1\]": lambda x: ct.bernoulli(2 * x),
    "std >= 0": lambda x: ct.normal(x, -x),
    "Poisson rate": lambda x: ct.poisson(x * math.inf),
    "concentration": lambda x: ct._standard_gamma(x * math.nan),
    "one floating-point dtype": lambda x: ct.binomial(x.long(), x),
    "sigma > 0": lambda x: x.cauchy_(0, 0),
    r"in \(0, 1\)": lambda x: x.geometric_(1),
    "std > 0": lambda x: x.log_normal_(0, 0),
}


def check_moments(name, device):
    draw, mean, variance = DISTRIBUTIONS[name]
    ct.manual_seed(0)
    drawn = draw(full(1.0, device)).double()
    assert drawn.mean().item() == pytest.approx(mean, abs=4 * math.sqrt(variance / COUNT))
    assert drawn.var().item() == pytest.approx(variance, rel=0.08)
