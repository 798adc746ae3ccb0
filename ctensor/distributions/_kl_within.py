"""Divergences between two distributions of one family."""

import math
from typing import Any

from ctensor import ops
from ctensor._core import Tensor
from ctensor.distributions._gaussian import Gaussian
from ctensor.distributions._parameters import Trials
from ctensor.distributions.bernoulli import Bernoulli
from ctensor.distributions.beta import Beta
from ctensor.distributions.binomial import Binomial
from ctensor.distributions.categorical import Categorical
from ctensor.distributions.cauchy import Cauchy
from ctensor.distributions.dirichlet import Dirichlet, log_beta, mean_log
from ctensor.distributions.exponential import Exponential
from ctensor.distributions.gamma import Gamma
from ctensor.distributions.geometric import Geometric
from ctensor.distributions.gumbel import Gumbel
from ctensor.distributions.independent import Independent
from ctensor.distributions.kl import kl_divergence, register_kl
from ctensor.distributions.laplace import Laplace
from ctensor.distributions.lowrank_multivariate_normal import LowRankMultivariateNormal
from ctensor.distributions.multivariate_normal import MultivariateNormal
from ctensor.distributions.normal import Normal
from ctensor.distributions.one_hot_categorical import OneHotCategorical
from ctensor.distributions.pareto import Pareto
from ctensor.distributions.poisson import Poisson
from ctensor.distributions.transformed_distribution import TransformedDistribution
from ctensor.distributions.uniform import Uniform
from ctensor.distributions.utils import _sum_rightmost, euler_constant
from ctensor.ops._requirements import require_now
from ctensor.ops.activations import log_sigmoid


def _weighted_log_ratio(p: Tensor, log_ratio: Tensor, q: Tensor) -> Tensor:
    """`p * log(p / q)` for one outcome, where the logarithms of zeros may have been clamped."""
    terms = p * ops.where((p == 0) | (q == 0), 0, log_ratio)
    return terms.masked_fill((q == 0) & (p != 0), math.inf)


@register_kl(Bernoulli, Bernoulli)
def _one_trial(p: Trials, q: Trials) -> Tensor:
    of_success = log_sigmoid(p.logits) - log_sigmoid(q.logits)
    of_failure = log_sigmoid(-p.logits) - log_sigmoid(-q.logits)
    successes = _weighted_log_ratio(p.probs, of_success, q.probs)
    return successes + _weighted_log_ratio(1 - p.probs, of_failure, 1 - q.probs)


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    message = "the divergence has no closed form where q has more trials than p"
    require_now(~(p.total_count < q.total_count), message, NotImplementedError)
    return (p.total_count * _one_trial(p, q)).masked_fill(p.total_count > q.total_count, math.inf)


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return _one_trial(p, q) / p.probs


@register_kl(Categorical, Categorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    return _weighted_log_ratio(p.probs, p.logits - q.logits, q.probs).sum(-1)


@register_kl(OneHotCategorical, OneHotCategorical)
def _one_hot(p: OneHotCategorical, q: OneHotCategorical) -> Tensor:
    return _categorical(p._categorical, q._categorical)


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return ops.xlogy(p.rate, p.rate) - ops.xlogy(p.rate, q.rate) + q.rate - p.rate


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return (ratio.square() + shift.square() - 1) / 2 - ratio.log()


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    distance = (p.scale - q.scale).square() + (p.loc - q.loc).square()
    return (distance / (4 * p.scale * q.scale)).log1p()


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    ratio, distance = p.scale / q.scale, (p.loc - q.loc).abs()
    return ratio * (-distance / p.scale).exp() + distance / q.scale - ratio.log() - 1


@register_kl(Gumbel, Gumbel)
def _gumbel(p: Gumbel, q: Gumbel) -> Tensor:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    tail = ((1 + ratio).lgamma() - shift).exp()
    return euler_constant * (ratio - 1) - ratio.log() + shift + tail - 1


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> Tensor:
    return (q.entropy() - p.entropy()).masked_fill((p.low < q.low) | (p.high > q.high), math.inf)


@register_kl(Exponential, Exponential)
def _exponential(p: Exponential, q: Exponential) -> Tensor:
    ratio = q.rate / p.rate
    return ratio - ratio.log() - 1


@register_kl(Pareto, Pareto)
def _pareto(p: Pareto, q: Pareto) -> Tensor:
    divergence = q.alpha * (p.scale / q.scale).log() + kl_divergence(p.base_dist, q.base_dist)
    return divergence.masked_fill(p.scale < q.scale, math.inf)


@register_kl(Gamma, Gamma)
def _gamma(p: Gamma, q: Gamma) -> Tensor:
    a, b, ratio = p.concentration, q.concentration, q.rate / p.rate
    return (a - b) * a.digamma() - a.lgamma() + b.lgamma() - b * ratio.log() + a * (ratio - 1)


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    a, b = p.concentration, q.concentration
    return log_beta(b) - log_beta(a) + ((a - b) * mean_log(a)).sum(-1)


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return _dirichlet(p._dirichlet, q._dirichlet)


@register_kl(Gaussian, Gaussian)
def _gaussian(p: MultivariateNormal | LowRankMultivariateNormal, q: Gaussian) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(f"the event shapes differ: {p.event_shape} and {q.event_shape}")
    # This is the trace of q's precision times p's covariance, with neither of them formed.
    if isinstance(p, MultivariateNormal):
        trace = _sum_over_columns(q, p._unbroadcasted_scale_tril)
    else:
        trace = _sum_over_columns(q, p._unbroadcasted_cov_factor)
        trace = trace + (p._unbroadcasted_cov_diag * q._precision_diagonal()).sum(-1)
    spread = trace + q._mahalanobis(p.loc - q.loc) - p.event_shape[0]
    return spread / 2 + q._half_log_det() - p._half_log_det()


def _sum_over_columns(q: Gaussian, factor: Tensor) -> Tensor:
    missing = max(len(q.batch_shape) + 2 - factor.ndim, 0)
    return q._mahalanobis(factor[(None,) * missing].movedim(-1, 0)).sum(0)


@register_kl(Independent, Independent)
def _independent(p: Independent[Any], q: Independent[Any]) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("the divergence needs equal reinterpreted_batch_ndims")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise NotImplementedError("the divergence needs equal transforms and equal event shapes")
    return kl_divergence(p.base_dist, q.base_dist)
