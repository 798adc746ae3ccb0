"""The multinomial distribution."""

import math
from collections.abc import Sequence
from numbers import Integral

from ctensor import ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions.binomial import Binomial
from ctensor.distributions.categorical import CategoricalVector
from ctensor.distributions.constraints import Constraint

__all__ = ["Multinomial"]


class Multinomial(CategoricalVector):
    """How often each category comes up in `total_count` choices.

    `log_prob` takes the number of choices from each value, which may have fewer.
    """

    _batched = CategoricalVector._batched
    _unbatched = ("total_count",)

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, (int, Integral)):
            raise NotImplementedError("total_count must be one int for the whole batch")
        if total_count < 0:
            raise ValueError(f"total_count must not be negative, but is {total_count}")
        self.total_count = int(total_count)
        super().__init__(probs, logits, validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self._categorical.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self._categorical.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        choices = self._categorical.sample((self.total_count, *sample_shape))
        return self._tally(choices.movedim(0, -1))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        logits = self._categorical.logits
        counts = value.to(ops.result_type(value, logits))
        orders = (counts.sum(-1) + 1).lgamma() - (counts + 1).lgamma().sum(-1)
        # An impossible category that never came up must not multiply zero by infinity.
        return orders + (counts * ops.where((counts == 0) & logits.isinf(), 0, logits)).sum(-1)

    def entropy(self) -> Tensor:
        marginals = Binomial(self.total_count, self.probs, validate_args=False)
        counts = marginals.enumerate_support(expand=False)
        log_factorials = (marginals.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        orders = math.lgamma(self.total_count + 1) - log_factorials
        return self.total_count * self._categorical.entropy() - orders
