"""Distributions against quadrature, their own samples and finite differences."""

import copy
import itertools
import math
import pickle
from functools import partial

import numpy as np
import pytest
from distribution_samples import (
    CONTINUOUS,
    DISCRETE,
    DISTRIBUTIONS,
    KL_PAIRS,
    LOC,
    WEIGHTS,
    kl_pair,
    optional,
)

import ctensor as ct
from ctensor import distributions as D
from ctensor.testing import assert_close

t = partial(ct.tensor, dtype=ct.float64)
close = partial(assert_close, rtol=1e-4, atol=1e-4)


def quadrature(d):
    """Points that cover the support of a distribution of numbers, and the weight of each."""
    if d.support.is_discrete:
        points = optional(d, "enumerate_support")
        return (t(range(150))[:, None] if points is None else points), 1.0
    if isinstance(d, D.VonMises):
        return ct.linspace(-math.pi, math.pi, 201, dtype=ct.float64)[1:, None], math.tau / 200
    steps = ct.linspace(-3.4, 3.4, 4001, dtype=ct.float64)[:, None].expand(-1, 2)
    onto = D.biject_to(getattr(d.support, "base_constraint", d.support))
    # The nested sinh reaches far into heavy tails, with close points in the middle.
    free = steps.sinh()
    weights = steps.cosh() * 6.8 / 4000
    if onto is D.identity_transform:
        return free.sinh(), weights * free.cosh()
    return onto(free), weights * onto.log_abs_det_jacobian(free, onto(free)).exp()


def expectation(d, function):
    points, weights = quadrature(d)
    masses = d.log_prob(points).exp() * weights
    return ct.where(masses > 1e-200, masses * function(points), 0).sum(0)


def has_finite_moments(d):
    mean = optional(d, "mean")
    return mean is not None and mean.isfinite().all() and not isinstance(d, D.VonMises)


@pytest.mark.parametrize("name", CONTINUOUS | DISCRETE)
def test_density_agrees_with_the_closed_forms(name):
    d = DISTRIBUTIONS[name](D, t)
    close(expectation(d, lambda x: 1), t([1, 1]))
    if has_finite_moments(d):
        close(expectation(d, lambda x: x), d.mean)
        close(expectation(d, lambda x: (x - d.mean) ** 2).sqrt(), d.stddev)
    if (entropy := optional(d, "entropy")) is not None:
        close(-expectation(d, d.log_prob), entropy)
    if (mode := optional(d, "mode")) is not None and mode.isfinite().all():
        assert (d.log_prob(mode) >= d.log_prob(quadrature(d)[0]) - 1e-9).all()


def assert_averages_to(samples, expected):
    error = samples.double().std(0) / math.sqrt(len(samples))
    assert ((samples.double().mean(0) - expected).abs() <= 4.5 * error + 1e-9).all()


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_samples_follow_the_distribution(name):
    d = DISTRIBUTIONS[name](D, t)
    samples = d.sample((5000,))
    assert samples.shape == (5000, 2, *d.event_shape) and d.support.check(samples).all()
    if has_finite_moments(d):
        assert_averages_to(samples, d.mean)
        assert_averages_to((samples - d.mean) ** 2, d.variance)
    if (entropy := optional(d, "entropy")) is not None:
        assert_averages_to(-d.log_prob(samples), entropy)
    if not d.event_shape:
        assert_averages_to(samples.cos(), expectation(d, lambda x: x.double().cos()))


@pytest.mark.parametrize("name", ["Dirichlet", "RelaxedOneHot", "transformed vectors"])
def test_density_on_the_simplex(name):
    d = DISTRIBUTIONS[name](D, t)
    axis, onto = ct.linspace(-9, 9, 121, dtype=ct.float64), D.StickBreakingTransform()
    free = ct.cartesian_prod(axis, axis)[:, None]
    points = onto(free)
    masses = (d.log_prob(points) + onto.log_abs_det_jacobian(free, points)).exp() * 0.15**2
    close(masses.sum(0), t([1, 1]))
    assert_averages_to(d.sample((5000,)), (masses[..., None] * points).sum(0))


def test_masses_of_count_vectors_add_up():
    counts = t([row for row in itertools.product(range(5), repeat=3) if sum(row) == 4])
    close(D.Multinomial(4, t(WEIGHTS)).log_prob(counts[:, None]).exp().sum(0), t([1, 1]))
    one_hot = D.OneHotCategorical(t(WEIGHTS))
    close(one_hot.log_prob(one_hot.enumerate_support()).exp().T, t(WEIGHTS) / 10)


@pytest.mark.parametrize("name", ["LowRank", "covariance", "precision", "scale_tril"])
def test_gaussian_matrices_and_density(name):
    d = DISTRIBUTIONS[name](D, t)
    close(d.scale_tril @ d.scale_tril.mT, d.covariance_matrix)
    covariance, x = d.covariance_matrix.numpy(), d.sample((4, 1))
    np.testing.assert_allclose(d.precision_matrix.numpy(), np.linalg.inv(covariance), atol=1e-12)
    offset = (x - d.mean).numpy()
    distance = np.einsum("...i,...ij,...j", offset, np.linalg.inv(covariance), offset)
    expected = -(distance + np.linalg.slogdet(math.tau * covariance)[1]) / 2
    np.testing.assert_allclose(d.log_prob(x).numpy(), expected)


@pytest.mark.parametrize("name", [name for name in CONTINUOUS if name != "VonMises"])
def test_cdf_has_the_density_as_slope_and_icdf_as_inverse(name):
    d = CONTINUOUS[name](D, t)
    x = d.sample((20,))
    if (below := optional(d, "cdf", x)) is None:
        assert name in ("Beta", "RelaxedBernoulli", "StudentT")
        return
    close((d.cdf(x + 1e-7) - below) / 1e-7, d.log_prob(x).exp())
    assert_averages_to(d.cdf(d.sample((500,))), 0.5)
    if (quantiles := optional(d, "icdf", below)) is not None:
        close(quantiles, x)


@pytest.mark.parametrize("name", ["Beta", "Dirichlet", "Gamma", "Normal", "StudentT", "Weibull"])
def test_gradients_through_rsample_are_unbiased(name):
    leaves = []

    def copies(values):
        leaves.append(t([values] * 4000).requires_grad_())
        return leaves[-1]

    d = DISTRIBUTIONS[name](D, copies)
    estimates = ct.autograd.grad(d.rsample().square().sum(), leaves, retain_graph=True)
    exact = ct.autograd.grad((d.variance + d.mean.square()).sum(), leaves)
    for estimate, gradient in zip(estimates, exact, strict=True):
        assert_averages_to(estimate, gradient[0])
    assert not d.sample().requires_grad


def test_dirichlet_samples_in_forward_mode():
    def draw(concentration):
        ct.manual_seed(0)
        return D.Dirichlet(concentration).rsample()

    concentration, direction = t(WEIGHTS)
    _, tangent = ct.func.jvp(draw, (concentration,), (direction,))
    close(tangent, ct.func.jacrev(draw)(concentration) @ direction)


def test_gamma_cdf_has_gradients():
    inputs = t([0.4, 2.5, 30]).requires_grad_(), t([0.5, 1, 9]).requires_grad_()
    x = t([[0], [0.3], [3]])
    assert ct.autograd.gradcheck(lambda *given: D.Gamma(*given).cdf(x[1:]), inputs)
    assert not ct.autograd.grad(D.Gamma(*inputs).cdf(x[0]).sum(), inputs[0])[0].any()


def test_beta_samples_move_at_a_fixed_quantile():
    power = t([0.3, 1, 2.5, 40]).requires_grad_()
    x = D.Beta(power, 1).rsample()  # Its cdf is x ** power.
    assert_close(ct.autograd.grad(x.sum(), power)[0], -x * x.log() / power)


@pytest.mark.parametrize("names", KL_PAIRS, ids="-".join)
def test_kl_divergence(names):
    p, q = kl_pair(names, D, t)
    divergence = D.kl_divergence(p, q)
    assert divergence.shape == (2,)
    if p.event_shape:
        x = p.sample((5000,))
        assert_averages_to(p.log_prob(x) - q.log_prob(x), divergence)
    elif divergence.isfinite().all():
        close(expectation(p, lambda x: p.log_prob(x) - q.log_prob(x)), divergence)
    else:
        assert (q.support.check(p.sample((5000,))).all(0) == divergence.isfinite()).all()


def test_impossible_outcomes():
    sure, even = D.Categorical(logits=t([-math.inf, 0])), D.Categorical(t([1, 1]))
    assert sure.entropy() == 0 and D.kl_divergence(sure, sure) == 0
    assert D.kl_divergence(even, sure) == math.inf
    close(D.kl_divergence(sure, even), t(2).log())
    divergence = D.kl_divergence(D.Bernoulli(t([0, 1, 0.5])), D.Bernoulli(t([0, 1, 0])))
    assert divergence.tolist() == [0, 0, math.inf]
    masked = D.Multinomial(2, logits=t([-math.inf, 0]))
    assert masked.log_prob(t([[0, 2], [1, 1]])).tolist() == [0, -math.inf]
    assert D.Geometric(t(1)).log_prob(t([0, 1])).tolist() == [0, -math.inf]
    assert D.NegativeBinomial(0, t(0.5)).log_prob(t([0, 1])).tolist() == [0, -math.inf]
    assert D.Multinomial(0, t([1, 1])).sample().tolist() == [0, 0]


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_expanded_and_copied(name):
    d = DISTRIBUTIONS[name](D, lambda values: t(values).float())
    wide = d.expand((3, 2))
    x = wide.sample((4,))
    assert type(wide) is type(d) and x.shape == (4, 3, 2, *d.event_shape)
    assert x.dtype is (ct.int64 if isinstance(d, D.Categorical) else ct.float32)
    assert d.log_prob(d.sample((0,))).shape == (0, 2)
    assert wide.log_prob(x[0, 0]).shape == (3, 2) and d.log_prob(x).dtype is ct.float32
    for twin in wide, copy.deepcopy(d), pickle.loads(pickle.dumps(d)):
        close(twin.log_prob(x), d.log_prob(x))
    for member in "mean", "mode", "variance", "entropy":
        if (value := optional(d, member)) is not None:
            close(optional(wide, member), value.expand(3, *value.shape), equal_nan=True)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_nan_is_refused(name):
    with pytest.raises(ValueError, match="Expected parameter"):
        DISTRIBUTIONS[name](D, lambda values: t(values) * math.nan)
    d = DISTRIBUTIONS[name](D, t)
    with pytest.raises(ValueError, match="within the support"):
        d.log_prob(d.sample() * math.nan)


MISTAKES = {
    "parameter scale": lambda: D.Normal(0, -1),
    "parameter low": lambda: D.Uniform(1, 0),
    "parameter probs": lambda: D.Geometric(0.0),
    "constraint Simplex": lambda: D.Categorical(t([-1, -2])),
    "parameter temperature": lambda: D.RelaxedBernoulli(0.0, 0.5),
    "parameter total_count": lambda: D.Binomial(2.5, 0.5),
    "parameter covariance_matrix": lambda: D.MultivariateNormal(t(LOC), t([[1, 2], [2, 1]])),
    "a number or a Tensor": lambda: D.Normal("0", 1),
    "but not both": lambda: D.Bernoulli(0.5, 0.0),
    "holds the categories": lambda: D.Categorical(t(1)),
    "Exactly one": lambda: D.MultivariateNormal(t(LOC)),
    "must have the shapes": lambda: D.MultivariateNormal(t(LOC), ct.eye(3)),
    "do not broadcast": lambda: D.MultivariateNormal(t(WEIGHTS), ct.eye(3).expand(4, 3, 3)),
    "reinterpreted_batch_ndims": lambda: D.Independent(D.Normal(0, 1), 1),
    "must end in 3": lambda: D.MixtureSameFamily(D.Categorical(t(WEIGHTS)), D.Normal(t(LOC), 1)),
    "take events of 1": lambda: D.TransformedDistribution(D.Normal(0, 1), D.SoftmaxTransform()),
    "must be a Tensor": lambda: D.Normal(0, 1).log_prob(0.5),
    "not broadcastable": lambda: D.Normal(t(LOC), 1).log_prob(t([1, 2, 3])),
    "match event_shape": lambda: D.Dirichlet(t(WEIGHTS)).log_prob(t([1])),
    "within the support": lambda: D.Poisson(1).log_prob(t(0.5)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes(message):
    with pytest.raises(ValueError, match=message):
        MISTAKES[message]()


def test_validation_can_be_turned_off(monkeypatch):
    unchecked = D.Uniform(0, 1, validate_args=False).expand((1,))
    assert unchecked.log_prob(t(2)) == -math.inf
    monkeypatch.setattr(D.Distribution, "_validate_args", True)
    D.Distribution.set_default_validate_args(False)
    assert D.Normal(0, -1).entropy().isnan()
    with pytest.raises(ValueError, match="scale"):
        D.Normal(0, -1, validate_args=True)


def test_numbers_take_a_dtype_that_holds_them():
    assert D.Normal(0, 1).loc.dtype is ct.get_default_dtype()
    assert D.Normal(0, t(1)).loc.dtype is ct.float64
    assert D.utils.broadcast_all(ct.tensor([1]), 0.5)[1].tolist() == [0.5]
    assert D.Binomial(ct.tensor([2, 3]), 1).sample().tolist() == [2, 3]


def test_standard_normal_is_the_noise_of_normal():
    noise = D.utils._standard_normal((3,), ct.float64, ct.device("cpu"))
    ct.manual_seed(0)
    assert_close(D.Normal(t(0), 1).sample((3,)), noise)


def test_a_first_read_under_no_grad_keeps_the_gradient():
    d = D.Categorical(logits=t(LOC).requires_grad_())
    d.sample()
    with ct.no_grad():
        assert d.probs is d.probs
    assert d.probs.requires_grad


def test_subclasses_expand_only_when_their_state_is_known():
    class Plain(D.Normal):
        pass

    class Named(D.Normal):
        def __init__(self, name):
            self.name = name
            super().__init__(0, 1)

    class Expandable(Named):
        def expand(self, batch_shape, _instance=None):
            new = self._get_checked_instance(Expandable, _instance)
            new.name = self.name
            return super().expand(batch_shape, new)

    assert type(Plain(0, 1).expand((2,))) is Plain
    wide = Expandable("x").expand((2,))
    assert (wide.name, wide.batch_shape, wide.loc.shape) == ("x", (2,), (2,))
    with pytest.raises(NotImplementedError, match="define expand"):
        Named("x").expand((2,))
    with pytest.warns(UserWarning, match="arg_constraints"):
        bare = D.Distribution()
    with pytest.raises(NotImplementedError, match="expand"):
        bare.expand((2,))


def test_the_most_specific_divergence_is_chosen():
    class Special(D.Normal):
        pass

    special, normal = Special(0, 1), D.Normal(0, 1)
    assert D.kl_divergence(special, normal) == 0
    D.register_kl(Special, D.Normal)(lambda p, q: "first")
    D.register_kl(D.Normal, Special)(lambda p, q: "second")
    assert D.kl_divergence(special, normal) == "first"
    assert D.kl_divergence(normal, special) == "second"
    with pytest.warns(RuntimeWarning, match="Ambiguous"):
        assert D.kl_divergence(special, special) == "first"
    with pytest.raises(NotImplementedError, match="Cauchy"):
        D.kl_divergence(D.Cauchy(0, 1), normal)
