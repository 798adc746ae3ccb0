"""The von Mises distribution."""

import math
from collections.abc import Sequence

from ctensor import dtypes, ops, special
from ctensor._capturing import opaque
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions.distribution import Distribution
from ctensor.distributions.utils import alias, broadcast_all

__all__ = ["VonMises"]


def _angles_around_zero(kappa: Tensor, shape: Sequence[int]) -> list[Tensor]:
    """By rejection from a wrapped Cauchy distribution."""
    envelope = (1 + (1 + 4 * kappa.square()).sqrt()) / (2 * kappa)
    angles, missing = kappa.new_zeros(shape), kappa.new_ones(shape, dtype=dtypes.bool)
    while missing.any():
        turn, height, side = kappa.new_empty((3, *shape)).uniform_()
        flat = (math.pi * turn).cos()
        cosine = (1 + envelope * flat) / (envelope + flat)
        gap = kappa * (envelope - cosine)
        rejected = (gap / height).log() + 1 < gap  # False for NaN, so the loop always ends.
        angles = ops.where(rejected, angles, (side - 0.5).sign() * cosine.acos())
        missing &= rejected
    return [angles]


class VonMises(Distribution):
    """Angles that gather around `loc`. The mean and the variance are the circular ones."""

    arg_constraints = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real
    _batched = ("loc", "concentration")

    mean = mode = alias("loc")

    def __init__(
        self, loc: Tensor | float, concentration: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.concentration = broadcast_all(loc, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def variance(self) -> Tensor:
        return 1 - special.i1e(self.concentration) / special.i0e(self.concentration)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Angles in [-pi, pi)."""
        shape, kappa = self._extended_shape(sample_shape), self.concentration.detach().double()
        (angles,) = opaque(_angles_around_zero, kappa, shape)
        return ((angles + math.pi + self.loc.detach()) % math.tau - math.pi).to(self.loc.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        log_normalizer = (math.tau * special.i0e(self.concentration)).log()
        return self.concentration * ((value - self.loc).cos() - 1) - log_normalizer
