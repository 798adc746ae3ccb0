"""Categories as one-hot vectors."""

from collections.abc import Sequence

from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions.categorical import CategoricalVector
from ctensor.distributions.utils import alias

__all__ = ["OneHotCategorical", "OneHotCategoricalStraightThrough"]


class OneHotCategorical(CategoricalVector):
    """A vector of zeros with a 1 at a category chosen as in `Categorical`."""

    support = constraints.one_hot
    has_enumerate_support = True

    mean = alias("probs")

    @property
    def mode(self) -> Tensor:
        return self._tally(self._categorical.mode.unsqueeze(-1))

    @property
    def variance(self) -> Tensor:
        return self._categorical.probs * (1 - self._categorical.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._tally(self._categorical.sample(sample_shape).unsqueeze(-1))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        return self._categorical.log_prob(value.argmax(-1))

    def entropy(self) -> Tensor:
        return self._categorical.entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        values = self._tally(self._categorical.enumerate_support(False).unsqueeze(-1))
        return values.expand(self._extended_shape(self.event_shape)) if expand else values


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """One-hot samples that pass their gradient straight on to `probs`."""

    has_rsample = True

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        probs = self._categorical.probs
        return self.sample(sample_shape) + (probs - probs.detach())
