"""A differentiable stand-in for the Bernoulli distribution."""

from collections.abc import Sequence

from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions._parameters import Trials
from ctensor.distributions._relaxed import Relaxed, Tempered
from ctensor.distributions.transforms import SigmoidTransform
from ctensor.ops.activations import log_sigmoid

__all__ = ["LogitRelaxedBernoulli", "RelaxedBernoulli"]


class LogitRelaxedBernoulli(Tempered, Trials):
    """The logit of a `RelaxedBernoulli` number, whose density stays accurate near 0 and 1."""

    support = constraints.real
    _batched = Trials._batched
    _unbatched = ("temperature",)

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        Trials.__init__(self, probs, logits, validate_args)
        self._set_temperature(temperature)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return (self.logits + self._uniform_noise(sample_shape).logit()) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        noise = value * self.temperature - self.logits
        return self.temperature.log() + log_sigmoid(noise) + log_sigmoid(-noise)


class RelaxedBernoulli(Relaxed):
    """A number between 0 and 1, which is above one half with probability `probs`."""

    arg_constraints = Trials.arg_constraints
    support = constraints.unit_interval
    _batched = ("base_dist",)

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args)
        super().__init__(base, SigmoidTransform(), validate_args)
