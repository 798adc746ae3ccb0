"""Random ops whose parameters are tensors, and the rarer fills, by their statistics."""

import math

import numpy as np
import pytest
from sampler_samples import DISTRIBUTIONS, REFUSALS, check_moments, full

import ctensor as ct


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
