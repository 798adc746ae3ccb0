"""Student's t distribution."""

import math
from collections.abc import Sequence

from ctensor import ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions._parameters import LocationScale
from ctensor.distributions.chi2 import Chi2
from ctensor.distributions.utils import broadcast_all

__all__ = ["StudentT"]


class StudentT(LocationScale):
    """A normal number divided by the root mean square of `df` others."""

    arg_constraints = {"df": constraints.positive, **LocationScale.arg_constraints}
    _batched = ("df", "loc", "scale", "_chi2")

    def __init__(
        self,
        df: Tensor | float,
        loc: Tensor | float = 0.0,
        scale: Tensor | float = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, loc, scale = broadcast_all(df, loc, scale)
        self._chi2 = Chi2(self.df, validate_args=False)
        super().__init__(loc, scale, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc.masked_fill(self.df <= 1, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.df > 2
        variance = self.scale.square() * self.df / ops.where(finite, self.df - 2, 1)
        return ops.where(finite, variance, math.inf).masked_fill(self.df <= 1, math.nan)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self.df.new_empty(self._extended_shape(sample_shape)).normal_()
        mean_square = self._chi2.rsample(sample_shape) / self.df
        return self.loc + self.scale * noise * mean_square.rsqrt()

    def _log_normalizer(self) -> Tensor:
        gammas = (self.df / 2).lgamma() - ((self.df + 1) / 2).lgamma()
        return self.scale.log() + (math.pi * self.df).log() / 2 + gammas

    def log_prob(self, value: Tensor) -> Tensor:
        spread = (self._standardized(value).square() / self.df).log1p()
        return -(self.df + 1) / 2 * spread - self._log_normalizer()

    def entropy(self) -> Tensor:
        power = (self.df + 1) / 2
        return power * (power.digamma() - (self.df / 2).digamma()) + self._log_normalizer()
