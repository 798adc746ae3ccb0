"""The negative binomial distribution."""

from collections.abc import Sequence

from ctensor import ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions._parameters import CountedTrials
from ctensor.distributions.gamma import Gamma

__all__ = ["NegativeBinomial"]


class NegativeBinomial(CountedTrials):
    """The number of successes before `total_count` failures."""

    arg_constraints = {
        "total_count": constraints.greater_than_eq(0),
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1) * self.logits.exp()).floor().clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.mean / (-self.logits).sigmoid()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        rates = Gamma(self.total_count, (-self.logits).exp(), validate_args=False)
        return ops.poisson(rates.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        # No trials at all have one order, where the formula would subtract two infinities.
        failures = ops.where(self.total_count + value == 0, 1, self.total_count)
        successes = value.to(ops.result_type(value, failures))
        orders = (failures + successes).lgamma() - failures.lgamma() - (successes + 1).lgamma()
        return orders + self._log_prob_of_run(successes, self.total_count)
