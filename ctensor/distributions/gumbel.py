"""The Gumbel distribution."""

import math

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions.transformed_distribution import TransformedDistribution
from ctensor.distributions.transforms import AffineTransform, ExpTransform
from ctensor.distributions.uniform import Uniform
from ctensor.distributions.utils import alias, broadcast_all, euler_constant

__all__ = ["Gumbel"]


class Gumbel(TransformedDistribution):
    """The limit of the largest of many numbers with exponential tails."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    _batched = ("base_dist", "loc", "scale")

    mode = alias("loc")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        limits, log = dtypes.finfo(self.loc.dtype), ExpTransform().inv
        noise = Uniform(ops.full_like(self.loc, limits.tiny), 1 - limits.eps, validate_args=False)
        steps = [log, AffineTransform(0, -1), log, AffineTransform(self.loc, -self.scale)]
        super().__init__(noise, steps, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc + euler_constant * self.scale

    @property
    def variance(self) -> Tensor:
        return (math.pi * self.scale).square() / 6

    def log_prob(self, value: Tensor) -> Tensor:
        """The closed form holds in the tails too, which the uniform noise does not reach."""
        self._check_value(value)
        below = (self.loc - value) / self.scale
        return below - below.exp() - self.scale.log()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + euler_constant)
