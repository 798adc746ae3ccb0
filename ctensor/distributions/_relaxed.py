"""What the continuous relaxations of discrete distributions share."""

from collections.abc import Sequence

from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions.distribution import Distribution
from ctensor.distributions.transformed_distribution import TransformedDistribution
from ctensor.distributions.utils import _as_tensor, alias, clamp_probs


class Tempered(Distribution):
    """Logits plus noise, divided by a `temperature`. As that nears zero, samples become discrete."""

    has_rsample = True
    temperature: Tensor
    _param: Tensor

    def _set_temperature(self, temperature: Tensor | float) -> None:
        self.temperature = _as_tensor(temperature, self._param)
        if self._validate_args:
            self._validate_parameter("temperature", constraints.positive)

    def _uniform_noise(self, sample_shape: Sequence[int]) -> Tensor:
        return clamp_probs(self._param.new_empty(self._extended_shape(sample_shape)).uniform_())


class Relaxed(TransformedDistribution):
    """A `Tempered` distribution, taken from logarithms to probabilities."""

    has_rsample = True

    temperature = alias("base_dist.temperature")
    probs = alias("base_dist.probs")
    logits = alias("base_dist.logits")
