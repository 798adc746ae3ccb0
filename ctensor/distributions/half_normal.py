"""The half-normal distribution."""

import math

from ctensor._core import Tensor
from ctensor.distributions._folded import Folded
from ctensor.distributions.normal import Normal

__all__ = ["HalfNormal"]


class HalfNormal(Folded):
    """The absolute value of a `Normal(0, scale)` number."""

    _unfolded = Normal

    @property
    def mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * (1 - 2 / math.pi)
