"""The normal distribution."""

import math
from collections.abc import Sequence

from ctensor import special
from ctensor._core import Tensor
from ctensor.distributions._parameters import LocationScale
from ctensor.distributions.utils import alias

__all__ = ["Normal"]

HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2


class Normal(LocationScale):
    """The bell curve with mean `loc` and standard deviation `scale`."""

    stddev = alias("scale")

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape)).normal_()
        return self.loc + noise * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        return -0.5 * self._standardized(value).square() - (self.scale.log() + HALF_LOG_TWO_PI)

    def cdf(self, value: Tensor) -> Tensor:
        return special.ndtr(self._standardized(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * special.ndtri(value)

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + HALF_LOG_TWO_PI)
