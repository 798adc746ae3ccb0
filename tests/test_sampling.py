"""Random ops whose parameters are tensors, and the rarer fills, by their statistics."""

import math

import numpy as np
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


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_moments(name):
    check_moments(name, "cpu")


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_an_options_guard_changes_nothing(name):
    def drawn(x):
        ct.manual_seed(0)
        return DISTRIBUTIONS[name][0](x)

    expected, ones = drawn(full(1.0)), full(1.0)
    with ct.OptionsGuard(ct.TensorOptions(dtype=ct.int32, requires_grad=True)):
        found = drawn(ones)
    assert found.equal(expected) and not found.requires_grad


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause_and_draw_nothing(message):
    before = ct.get_rng_state()
    with pytest.raises(RuntimeError, match=message):
        REFUSALS[message](ct.ones(3))
    assert ct.get_rng_state().equal(before)


def test_degenerate_parameters():
    assert ct.poisson(ct.zeros(2)).tolist() == [0, 0]
    drawn = ct.binomial(
        ct.tensor([0.0, 5, 5, 5], dtype=ct.float64), ct.tensor([0.5, 0.0, 1.0, math.nan])
    )
    np.testing.assert_array_equal(drawn, [0, 0, 5, math.nan])
    for dtype in ct.float16, ct.float32:
        tiny = ct.full((50, 2), 1e-3, dtype=dtype)
        simplex = ct._sample_dirichlet(tiny)
        assert (ct._standard_gamma(tiny) > 0).all() and ((simplex > 0) & (simplex < 1)).all()


def slope_by_quadrature(log_density, x, parameter, low, high):
    """-(d cdf / d parameter) / pdf, for a density given as a function of log(x), up to a factor."""
    nodes, widths = np.polynomial.legendre.leggauss(400)

    def area(parameter, start, stop):
        points = start + (nodes + 1) * (stop - start) / 2
        return widths @ np.exp(log_density(points, parameter) - peak) * (stop - start) / 2

    def cdf(parameter):
        return 1 / (1 + area(parameter, math.log(x), high) / area(parameter, low, math.log(x)))

    peak, step = log_density(math.log(x), parameter), 1e-4 * min(parameter, math.sqrt(parameter))
    pdf = cdf(parameter) / area(parameter, low, math.log(x)) / x
    return (cdf(parameter - step) - cdf(parameter + step)) / (2 * step) / pdf


@pytest.mark.parametrize("shape", [0.3, 1, 2, 7.5, 300, 9e4, 2e5])
@pytest.mark.parametrize("deviations", [-1.5, 0, 2])
def test_gamma_slopes(shape, deviations):
    x, width = shape * math.exp(deviations / math.sqrt(shape)), 12 / math.sqrt(shape)
    low, high = math.log(shape) - width - 30 / shape, math.log(shape) + min(width, 6)
    expected = slope_by_quadrature(lambda t, a: a * t - np.exp(t), x, shape, low, high)
    found = ct._standard_gamma_grad(ct.tensor(float(shape)), ct.tensor(x))
    assert found.item() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("x", "a", "b"),
    [(0.1, 0.4, 1), (0.9, 0.4, 1), (0.3, 2, 3), (0.7, 2, 3), (0.6, 300, 200), (0.02, 1, 90)],
)
def test_beta_slopes(x, a, b):
    expected = slope_by_quadrature(
        lambda t, a: a * t + (b - 1) * np.log(-np.expm1(t)), x, a, -2 - 30 / a, 0
    )
    found = ct._dirichlet_grad(*(ct.tensor(float(value)) for value in (x, a, a + b)))
    assert found.item() * (1 - x) == pytest.approx(expected, rel=1e-6)


def test_gamma_samples_carry_a_first_derivative_only():
    ct.manual_seed(0)
    shape = full(2.5).requires_grad_()
    (slopes,) = ct.autograd.grad(ct._standard_gamma(shape).sum(), shape, create_graph=True)
    assert slopes.mean().item() == pytest.approx(1, abs=0.02)
    ct.manual_seed(0)
    _, tangent = ct.func.jvp(ct._standard_gamma, (full(2.5),), (full(1.0),))
    assert tangent.equal(slopes)
    with pytest.raises(NotImplementedError, match="only once"):
        slopes.sum().backward()
