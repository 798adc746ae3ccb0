"""The binomial distribution."""

from collections.abc import Sequence

from ctensor import ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions._parameters import CountedTrials, Trials
from ctensor.distributions.constraints import Constraint

__all__ = ["Binomial"]


class Binomial(CountedTrials):
    """The number of successes in `total_count` trials."""

    arg_constraints = {"total_count": constraints.nonnegative_integer, **Trials.arg_constraints}
    has_enumerate_support = True
    _batched = CountedTrials._batched

    def __init__(
        self,
        total_count: Tensor | float = 1,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(total_count, probs, logits, validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        counts = self.total_count.detach().expand(self._extended_shape(sample_shape))
        return ops.binomial(counts, self.probs.detach())

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        failures = self.total_count - value
        successes = value.to(failures.dtype)
        orders = (
            (self.total_count + 1).lgamma() - (successes + 1).lgamma() - (failures + 1).lgamma()
        )
        return orders + self._log_prob_of_run(successes, failures)

    def entropy(self) -> Tensor:
        log_probs = self.log_prob(self.enumerate_support(expand=False))
        return -(log_probs.exp() * log_probs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        most = int(self.total_count.max())
        if self.total_count.min() != most:
            raise NotImplementedError("this needs one total_count for the whole batch")
        values = ops.arange(most + 1, dtype=self._param.dtype, device=self._param.device)
        return self._enumerated(values, expand)
