"""What all distributions share: shapes, validation and `expand`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.distributions.constraints import Constraint, is_dependent
from ctensor.distributions.utils import _Alias, lazy_property
from ctensor.grad_mode import no_grad
from ctensor.ops._requirements import may_fail, require_now

__all__ = ["Distribution"]


class Distribution:
    """A batch of distributions.

    A sample has the shape `sample_shape + batch_shape + event_shape`: independent draws, from each
    member of the batch, of events that may span several dimensions.
    """

    has_rsample = False
    has_enumerate_support = False
    _validate_args = __debug__

    # A class gets `expand` by naming its state. The first kind of attribute holds tensors and
    # distributions whose shapes start with the batch shape. The second kind is carried as it is.
    _batched: ClassVar[tuple[str, ...]]
    _unbatched: ClassVar[tuple[str, ...]] = ()

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose whether parameters and values are checked. On a GPU, each check waits for it."""
        if value not in (True, False):
            raise ValueError(f"validation is either True or False, not {value!r}")
        Distribution._validate_args = value

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()
        super().__init__()

    @property
    def batch_shape(self) -> Size:
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        return self._event_shape

    @property
    def arg_constraints(self) -> dict[str, Constraint]:
        """The valid values of each parameter."""
        raise self._lacks("arg_constraints")

    @property
    def support(self) -> Constraint:
        """The values that samples take."""
        raise self._lacks("support")

    @property
    def mean(self) -> Tensor:
        raise self._lacks("mean")

    @property
    def mode(self) -> Tensor:
        raise self._lacks("mode")

    @property
    def variance(self) -> Tensor:
        raise self._lacks("variance")

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw values that carry no gradient."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw values as a differentiable function of the parameters and of noise."""
        raise self._lacks("rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density, or of the mass, of each event in `value`."""
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a sample that is at most `value`."""
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        raise self._lacks("icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every possible event, along a new first dimension. `expand` repeats them over the batch."""
        raise self._lacks("enumerate_support")

    def entropy(self) -> Tensor:
        """The expected value of `-log_prob`."""
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int], _instance: Self | None = None) -> Self:
        """The same distribution over a larger batch, with no parameter copied."""
        owner = next((cls for cls in type(self).__mro__ if "_batched" in vars(cls)), None)
        if owner is None:
            raise self._lacks("expand")
        new, state = self._get_checked_instance(owner, _instance), vars(self)
        for name in self._batched:
            if name in state:  # Of `probs` and `logits`, one may not have been computed.
                part = state[name]
                shape = part.shape if isinstance(part, Tensor) else part.batch_shape
                beyond_batch = shape[len(self.batch_shape) :]
                setattr(new, name, part.expand(Size((*batch_shape, *beyond_batch))))
        for name in self._unbatched:
            setattr(new, name, state[name])
        Distribution.__init__(new, batch_shape, self.event_shape, validate_args=False)
        new._validate_args = self._validate_args
        return new

    def _get_checked_instance(self, cls: type[Distribution], _instance: Self | None = None) -> Self:
        """A blank instance for the `expand` of `cls` to fill in, unless a subclass has made one."""
        if _instance is not None:
            return _instance
        if type(self).__init__ is not cls.__init__:
            raise NotImplementedError(
                f"{type(self).__name__} has its own __init__, so the expand of {cls.__name__} "
                "would miss some of its state: define expand too"
            )
        return self.__new__(type(self))

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _lacks(self, member: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not implement {member}")

    def _declared(self, name: str) -> Any:
        """The constraints called `name`, or None with a warning if a subclass has left them out."""
        try:
            return getattr(self, name)
        except NotImplementedError:
            advice = "Define it, or pass validate_args=False."
            warnings.warn(f"{type(self)} does not define `{name}`. {advice}", stacklevel=4)
            return None

    def _validate_parameters(self) -> None:
        for name, constraint in (self._declared("arg_constraints") or {}).items():
            # These follow from parameters that are checked, here or by an inner distribution.
            derived = isinstance(getattr(type(self), name, None), (lazy_property, _Alias))
            if not is_dependent(constraint) and (name in vars(self) or not derived):
                self._validate_parameter(name, constraint)

    def _validate_parameter(self, name: str, constraint: Constraint) -> None:
        value = getattr(self, name)
        valid = constraint.check(value)
        if may_fail(valid):
            self._require(valid, f"parameter {name}", constraint, lambda: (
                f"Expected parameter {name} (Tensor of shape {tuple(value.shape)}) of distribution "
                f"{self} to satisfy the constraint {constraint}, but found invalid values:\n{value}"
            ))  # fmt: skip

    def _validate_sample(self, value: Tensor) -> None:
        """Refuse a `value` that has the wrong shape or lies outside the support."""
        if not isinstance(value, Tensor):
            raise ValueError(f"The value argument must be a Tensor, not {type(value).__name__}")
        event, whole = self._event_shape, self._extended_shape()
        if event and value.shape[-len(event) :] != event:
            raise ValueError(
                f"The right-most size of value must match event_shape: {value.shape} vs {event}."
            )
        sizes = zip(reversed(value.shape), reversed(whole), strict=False)
        if any(ours != theirs and 1 not in (ours, theirs) for ours, theirs in sizes):
            raise ValueError(
                f"Value is not broadcastable with batch_shape+event_shape: {value.shape} vs {whole}."
            )
        support = self._declared("support")
        if support is not None and may_fail(valid := support.check(value)):
            self._require(valid, "value argument", support, lambda: (
                f"Expected value argument (Tensor of shape {tuple(value.shape)}) to be within the "
                f"support ({support}) of the distribution {self}, but found invalid values:\n{value}"
            ))  # fmt: skip

    def _require(
        self, valid: Tensor, what: str, constraint: Constraint, in_full: Callable[[], str]
    ) -> None:
        message = (
            f"Expected {what} of distribution {type(self).__name__} to satisfy the constraint "
            f"{type(constraint).__name__.lstrip('_')}, but found invalid values"
        )
        require_now(valid, message, ValueError, in_full)

    def _check_value(self, value: Tensor) -> None:
        if self._validate_args:
            self._validate_sample(value)

    def __repr__(self) -> str:
        given = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        shown = (f"{name}: {x if x.numel() == 1 else x.shape}" for name, x in given.items())
        return f"{type(self).__name__}({', '.join(shown)})"
