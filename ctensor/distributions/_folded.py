"""What the half-normal and the half-Cauchy distributions share."""

import math
from typing import ClassVar

from ctensor import ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions._parameters import LocationScale
from ctensor.distributions.transformed_distribution import TransformedDistribution
from ctensor.distributions.transforms import AbsTransform
from ctensor.distributions.utils import alias


class Folded(TransformedDistribution):
    """The absolute value of a number whose distribution is symmetric about zero."""

    arg_constraints = {"scale": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    _batched = ("base_dist",)
    _unfolded: ClassVar[type[LocationScale]]

    scale: Tensor = alias("base_dist.scale")

    def __init__(self, scale: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(self._unfolded(0, scale, validate_args), AbsTransform(), validate_args)

    @property
    def mode(self) -> Tensor:
        return ops.zeros_like(self.scale)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        return ops.where(value >= 0, self.base_dist.log_prob(value) + math.log(2), -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        self._check_value(value)
        return (2 * self.base_dist.cdf(value) - 1).clamp(min=0)

    def icdf(self, prob: Tensor) -> Tensor:
        return self.base_dist.icdf((prob + 1) / 2)

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() - math.log(2)
