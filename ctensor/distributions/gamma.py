"""The gamma distribution."""

from collections.abc import Sequence

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions.distribution import Distribution
from ctensor.distributions.utils import _as_tensor, broadcast_all

__all__ = ["Gamma"]


class Gamma(Distribution):
    """The wait for `concentration` events, which happen `rate` times in a unit of time."""

    arg_constraints = {"concentration": constraints.positive, "rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True
    _batched = ("concentration", "rate")

    def __init__(
        self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return ((self.concentration - 1) / self.rate).clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        concentration = self.concentration.expand(self._extended_shape(sample_shape))
        value = ops._standard_gamma(concentration) / self.rate
        return value.clamp(min=dtypes.finfo(value.dtype).tiny)

    def log_prob(self, value: Tensor | float) -> Tensor:
        value, shape = _as_tensor(value, self.rate), self.concentration
        self._check_value(value)
        log_normalizer = shape.lgamma() - shape * self.rate.log()
        return ops.xlogy(shape - 1, value) - self.rate * value - log_normalizer

    def cdf(self, value: Tensor) -> Tensor:
        self._check_value(value)
        return ops.igamma(self.concentration, self.rate * value)

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape - self.rate.log() + shape.lgamma() + (1 - shape) * shape.digamma()
