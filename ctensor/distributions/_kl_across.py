"""Divergences between two families. Each is `-entropy(p)` less the mean of `q.log_prob` under `p`."""

import math
from collections.abc import Callable, Sequence
from itertools import product

from ctensor import ops
from ctensor._core import Tensor
from ctensor.distributions.bernoulli import Bernoulli
from ctensor.distributions.beta import Beta
from ctensor.distributions.binomial import Binomial
from ctensor.distributions.dirichlet import mean_log
from ctensor.distributions.distribution import Distribution
from ctensor.distributions.exponential import Exponential
from ctensor.distributions.gamma import Gamma
from ctensor.distributions.gumbel import Gumbel
from ctensor.distributions.kl import Formula, register_kl
from ctensor.distributions.laplace import Laplace
from ctensor.distributions.normal import Normal
from ctensor.distributions.pareto import Pareto
from ctensor.distributions.poisson import Poisson
from ctensor.distributions.uniform import Uniform
from ctensor.distributions.utils import euler_constant


def _register_pairs(
    types_p: Sequence[type[Distribution]], *types_q: type[Distribution]
) -> Callable[[Formula], Formula]:
    def register(formula: Formula) -> Formula:
        for type_p, type_q in product(types_p, types_q):
            register_kl(type_p, type_q)(formula)
        return formula

    return register


def _infinite_if(condition: Tensor, divergence: Tensor) -> Tensor:
    return ops.where(condition, math.inf, divergence)


@_register_pairs([Beta, Exponential, Gamma, Gumbel, Laplace, Pareto, Uniform], Normal)
def _to_normal(p: Distribution, q: Normal) -> Tensor:
    mean_square = (p.variance + (p.mean - q.loc).square()) / q.variance
    return (mean_square - 1) / 2 + q.entropy() - p.entropy()


@_register_pairs([Beta, Gamma, Pareto], Exponential)
def _to_exponential(p: Distribution, q: Exponential) -> Tensor:
    return q.rate * p.mean - q.rate.log() - p.entropy()


@register_kl(Uniform, Exponential)
def _uniform_to_exponential(p: Uniform, q: Exponential) -> Tensor:
    return _infinite_if(p.low < 0, _to_exponential(p, q))


def _to_gamma(p: Distribution, mean_log_of_p: Tensor, q: Gamma) -> Tensor:
    shape = q.concentration
    log_normalizer = shape.lgamma() - shape * q.rate.log()
    return log_normalizer - (shape - 1) * mean_log_of_p + q.rate * p.mean - p.entropy()


@register_kl(Exponential, Gamma)
def _exponential_to_gamma(p: Exponential, q: Gamma) -> Tensor:
    return _to_gamma(p, -euler_constant - p.rate.log(), q)


@register_kl(Beta, Gamma)
def _beta_to_gamma(p: Beta, q: Gamma) -> Tensor:
    return _to_gamma(p, mean_log(p._dirichlet.concentration)[..., 0], q)


@register_kl(Pareto, Gamma)
def _pareto_to_gamma(p: Pareto, q: Gamma) -> Tensor:
    return _to_gamma(p, p.scale.log() + 1 / p.alpha, q)


@register_kl(Beta, Uniform)
def _beta_to_uniform(p: Beta, q: Uniform) -> Tensor:
    return _infinite_if((q.low > 0) | (q.high < 1), q.entropy() - p.entropy())


@register_kl(Normal, Laplace)
def _normal_to_laplace(p: Normal, q: Laplace) -> Tensor:
    z = (p.loc - q.loc) / (math.sqrt(2) * p.scale)
    mean_distance = (
        math.sqrt(2) * p.scale * ((-z.square()).exp() / math.sqrt(math.pi) + z * z.erf())
    )
    return mean_distance / q.scale + (2 * q.scale).log() - p.entropy()


@register_kl(Bernoulli, Poisson)
def _bernoulli_to_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - ops.xlogy(p.probs, q.rate) - p.entropy()


@_register_pairs([Gumbel, Laplace, Normal], Beta, Exponential, Gamma, Pareto, Uniform)
@_register_pairs([Exponential, Gamma], Beta, Pareto, Uniform)
@_register_pairs([Pareto], Beta, Uniform)
@_register_pairs([Beta], Pareto)
@_register_pairs([Poisson], Bernoulli, Binomial)
def _beyond_support(p: Distribution, q: Distribution) -> Tensor:
    """`p` takes values that `q` never does."""
    return p.mean.new_full(ops.broadcast_shapes(p.batch_shape, q.batch_shape), math.inf)
