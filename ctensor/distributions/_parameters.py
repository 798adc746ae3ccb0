"""The ways of giving parameters that several distributions have in common."""

from typing import Any, ClassVar

from ctensor import ops
from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.distributions import constraints
from ctensor.distributions.distribution import Distribution
from ctensor.distributions.utils import (
    alias,
    broadcast_all,
    lazy_property,
    logits_to_probs,
    probs_to_logits,
)
from ctensor.ops.activations import log_sigmoid


def common_batch_shape(**shapes: Size) -> Size:
    """What the batch shapes of these arguments broadcast to."""
    try:
        return ops.broadcast_shapes(*shapes.values())
    except RuntimeError:
        raise ValueError(f"these batch shapes do not broadcast: {shapes}") from None


class LocationScale(Distribution):
    """A standard distribution on the real line, stretched by `scale` and moved to `loc`."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    _batched: ClassVar[tuple[str, ...]] = ("loc", "scale")

    mean = mode = alias("loc")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    def _standardized(self, value: Tensor) -> Tensor:
        self._check_value(value)
        return (value - self.loc) / self.scale


class ProbsOrLogits(Distribution):
    """Either of `probs` and `logits` is given, and the other is computed if it is read."""

    _is_binary: ClassVar[bool]
    _param: Tensor

    param_shape = alias("_param.shape")

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits, self._is_binary)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs, self._is_binary)

    def _keep(self, param: Tensor, is_logits: bool) -> None:
        self._param = vars(self)["logits" if is_logits else "probs"] = param

    def _enumerated(self, values: Tensor, expand: bool) -> Tensor:
        """`values`, with room for the batch after its first dimension."""
        count, event = len(values), self.event_shape
        values = values.view(count, *[1] * len(self.batch_shape), *event)
        return values.expand(count, *self.batch_shape, *event) if expand else values


def _only_one(probs: Any, logits: Any) -> Any:
    if (probs is None) == (logits is None):
        raise ValueError("Either `probs` or `logits` must be specified, but not both.")
    return logits if probs is None else probs


class Trials(ProbsOrLogits):
    """Each element has a probability of success. `logits` are its log odds."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}
    _is_binary = True
    _batched: ClassVar[tuple[str, ...]] = ("probs", "logits", "_param")

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        (param,) = broadcast_all(_only_one(probs, logits))
        self._keep(param, is_logits=probs is None)
        super().__init__(param.shape, validate_args=validate_args)

    def _log_prob_of_run(self, successes: Tensor, failures: Tensor) -> Tensor:
        """The log probability of these outcomes in one particular order."""
        return successes * log_sigmoid(self.logits) + failures * log_sigmoid(-self.logits)


class CountedTrials(Trials):
    """Trials that go on until something has happened `total_count` times."""

    _batched = (*Trials._batched, "total_count")

    def __init__(
        self,
        total_count: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        param = _only_one(probs, logits)
        if not isinstance(param, Tensor) and isinstance(total_count, Tensor):
            param = float(param)  # The counts may be integers, but a probability may not.
        param, total_count = broadcast_all(param, total_count)
        self.total_count = total_count.to(param.dtype)
        probs, logits = (None, param) if probs is None else (param, None)
        super().__init__(probs, logits, validate_args)


class Choices(ProbsOrLogits):
    """The last dimension holds the weights of some categories, or their logarithms."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}
    _is_binary = False
    _batched = ("probs", "logits", "_param")
    _unbatched: ClassVar[tuple[str, ...]] = ("_num_events",)

    def _keep_normalized(self, probs: Tensor | None, logits: Tensor | None) -> None:
        param = _only_one(probs, logits)
        if not isinstance(param, Tensor) or param.ndim == 0 or param.size(-1) == 0:
            name = "logits" if probs is None else "probs"
            raise ValueError(f"`{name}` must be a Tensor whose last dimension holds the categories")
        # With a signed sum, weights that are all negative would pass for valid ones.
        param = param.log_softmax(-1) if probs is None else param / param.sum(-1, True).abs()
        self._keep(param, is_logits=probs is None)
        self._num_events = param.size(-1)
