"""The Laplace distribution."""

from collections.abc import Sequence

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.distributions._parameters import LocationScale

__all__ = ["Laplace"]


class Laplace(LocationScale):
    """An exponential distribution of mean `scale` on each side of `loc`."""

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    def _at(self, signed_mass: Tensor) -> Tensor:
        """The point with this share of its side's mass between it and `loc`."""
        return self.loc - self.scale * signed_mass.sign() * (-signed_mass.abs()).log1p()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape))
        return self._at(noise.uniform_(dtypes.finfo(noise.dtype).eps - 1, 1))

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardized(value).abs() - (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        z = self._standardized(value)
        return 0.5 - 0.5 * z.sign() * (-z.abs()).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return self._at(2 * value - 1)

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()
