"""A differentiable stand-in for the one-hot categorical distribution."""

import math
from collections.abc import Sequence

from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions._parameters import Choices
from ctensor.distributions._relaxed import Relaxed, Tempered
from ctensor.distributions.categorical import CategoricalVector
from ctensor.distributions.transforms import ExpTransform
from ctensor.distributions.utils import alias

__all__ = ["ExpRelaxedCategorical", "RelaxedOneHotCategorical"]


class ExpRelaxedCategorical(Tempered, CategoricalVector):
    """The logarithm of a `RelaxedOneHotCategorical` vector, which does not underflow."""

    support = constraints.real_vector
    _batched = CategoricalVector._batched
    _unbatched = ("temperature",)

    _param = alias("_categorical._param")

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        CategoricalVector.__init__(self, probs, logits, validate_args)
        self._set_temperature(temperature)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        gumbels = -(-self._uniform_noise(sample_shape).log()).log()
        return ((self._categorical.logits + gumbels) / self.temperature).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        count = self.event_shape[0]
        scores = (self._categorical.logits - value * self.temperature).log_softmax(-1)
        return scores.sum(-1) + (count - 1) * self.temperature.log() + math.lgamma(count)


class RelaxedOneHotCategorical(Relaxed):
    """Shares that add up to 1, where the place of the largest follows `Categorical(probs)`."""

    arg_constraints = Choices.arg_constraints
    support = constraints.simplex
    _batched = ("base_dist",)

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = ExpRelaxedCategorical(temperature, probs, logits, validate_args)
        super().__init__(base, ExpTransform(), validate_args)
