"""The geometric distribution."""

from collections.abc import Sequence

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions._parameters import Trials

__all__ = ["Geometric"]


class Geometric(Trials):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer

    def _validate_parameters(self) -> None:
        super()._validate_parameters()
        if "probs" in vars(self):
            self._validate_parameter("probs", constraints.positive)

    @property
    def mean(self) -> Tensor:
        return 1 / self.probs - 1

    @property
    def mode(self) -> Tensor:
        return ops.zeros_like(self.probs)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self.probs.new_empty(self._extended_shape(sample_shape))
        noise.uniform_(dtypes.finfo(noise.dtype).tiny, 1)
        return (noise.log() / (-self.probs.detach()).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        # A certain success with no failures must not multiply zero by infinity.
        log_failure = (-ops.where(value == 0, 0, self.probs)).log1p()
        return value * log_failure + self.probs.log()

    def entropy(self) -> Tensor:
        return -self._log_prob_of_run(ops.ones_like(self.probs), self.mean)
