"""The categorical distribution."""

import math
from collections.abc import Sequence

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions._parameters import Choices
from ctensor.distributions.constraints import Constraint
from ctensor.distributions.distribution import Distribution
from ctensor.distributions.utils import alias

__all__ = ["Categorical"]


class Categorical(Choices):
    """The index of one category, chosen in proportion to `probs` or to `exp(logits)`."""

    has_enumerate_support = True
    _batched = Choices._batched

    variance = alias("mean")

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._keep_normalized(probs, logits)
        super().__init__(self._param.shape[:-1], validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        """NaN, since categories are not quantities."""
        return self._param.new_full(self.batch_shape, math.nan)

    @property
    def mode(self) -> Tensor:
        return self._param.argmax(-1)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        if shape.numel() == 0:
            return self._param.new_empty(shape, dtype=dtypes.int64)
        rows = self.probs.detach().reshape(-1, self._num_events)
        return ops.multinomial(rows, math.prod(sample_shape), True).T.reshape(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        index, logits = ops.broadcast_tensors(value.long().unsqueeze(-1), self.logits)
        return logits.gather(-1, index[..., :1]).squeeze(-1)

    def entropy(self) -> Tensor:
        # An impossible category must not multiply zero by infinity.
        logits = self.logits.clamp(min=dtypes.finfo(self.logits.dtype).min)
        return -(self.probs * logits).sum(-1)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        values = ops.arange(self._num_events, dtype=dtypes.int64, device=self._param.device)
        return self._enumerated(values, expand)


class CategoricalVector(Distribution):
    """A distribution over vectors with one element for each category of an inner `Categorical`."""

    arg_constraints = Categorical.arg_constraints
    _batched = ("_categorical",)

    probs = alias("_categorical.probs")
    logits = alias("_categorical.logits")
    param_shape = alias("_categorical.param_shape")

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._categorical = Categorical(probs, logits, validate_args)
        super().__init__(self.param_shape[:-1], self.param_shape[-1:], validate_args)

    def _tally(self, choices: Tensor) -> Tensor:
        """How often each category appears along the last dimension of `choices`."""
        counts = self._categorical._param.new_zeros((*choices.shape[:-1], *self.event_shape))
        return counts.scatter_add_(-1, choices, counts.new_ones(()).expand(choices.shape))
