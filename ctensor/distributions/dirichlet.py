"""The Dirichlet distribution."""

from collections.abc import Sequence

from ctensor import ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions.distribution import Distribution

__all__ = ["Dirichlet"]


def log_beta(concentration: Tensor) -> Tensor:
    """The logarithm of the multivariate beta function, over the last dimension."""
    return concentration.lgamma().sum(-1) - concentration.sum(-1).lgamma()


def mean_log(concentration: Tensor) -> Tensor:
    """The expected logarithm of each share."""
    return concentration.digamma() - concentration.sum(-1, True).digamma()


class Dirichlet(Distribution):
    """Shares that add up to 1, which are on average in proportion to `concentration`."""

    arg_constraints = {"concentration": constraints.independent(constraints.positive, 1)}
    support = constraints.simplex
    has_rsample = True
    _batched = ("concentration",)

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if not isinstance(concentration, Tensor) or concentration.ndim == 0:
            raise ValueError("`concentration` must be a Tensor with at least one dimension")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, True)

    @property
    def mode(self) -> Tensor:
        excess = (self.concentration - 1).clamp(min=0)
        # With every concentration below 1, each corner is a mode, and the first stands for them.
        corner = excess.new_zeros(self.event_shape)
        corner[0] = 1
        weights = ops.where((self.concentration < 1).all(-1, True), corner, excess)
        return weights / weights.sum(-1, True)

    @property
    def variance(self) -> Tensor:
        total = self.concentration.sum(-1, True)
        return self.mean * (total - self.concentration) / (total * (total + 1))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        concentration = self.concentration.expand(self._extended_shape(sample_shape))
        return ops._sample_dirichlet(concentration)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        return ops.xlogy(self.concentration - 1, value).sum(-1) - log_beta(self.concentration)

    def entropy(self) -> Tensor:
        alpha = self.concentration
        return log_beta(alpha) - ((alpha - 1) * mean_log(alpha)).sum(-1)
