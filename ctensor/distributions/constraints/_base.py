"""What a constraint is, and the constraints that are made from others."""

from collections.abc import Callable, Iterable
from typing import Any

from ctensor import ops
from ctensor._core import Tensor
from ctensor.distributions.utils import alias


class Constraint:
    """A set of events, each of which spans the last `event_dim` dimensions of a tensor."""

    is_discrete = False
    event_dim = 0

    def check(self, value: Tensor) -> Tensor:
        """For each event in `value`, whether it is in the set."""
        raise NotImplementedError(f"{type(self).__name__} does not implement check")

    def __repr__(self) -> str:
        return f"{type(self).__name__.removeprefix('_')}()"


class _Dependent(Constraint):
    """A stand-in for a set that is known only once a distribution has its parameters."""

    def __init__(
        self, *, is_discrete: Any = NotImplemented, event_dim: Any = NotImplemented
    ) -> None:
        self._is_discrete, self._event_dim = is_discrete, event_dim

    def __call__(self, **known: Any) -> Any:
        return _Dependent(**(self._known() | known))

    def _known(self) -> dict[str, Any]:
        return {"is_discrete": self._is_discrete, "event_dim": self._event_dim}

    def _require(self, name: str) -> Any:
        if self._known()[name] is NotImplemented:
            raise NotImplementedError(f".{name} cannot be determined statically")
        return self._known()[name]

    is_discrete: Any = property(lambda self: self._require("is_discrete"))
    event_dim: Any = property(lambda self: self._require("event_dim"))

    def check(self, value: Tensor) -> Tensor:
        raise ValueError("Cannot determine validity of dependent constraint")


class _DependentProperty(property, _Dependent):
    """A property on an instance, and a `dependent` constraint on its class."""

    def __init__(self, fn: Callable[[Any], Any] | None = None, **known: Any) -> None:
        property.__init__(self, fn)
        _Dependent.__init__(self, **known)

    def __call__(self, fn: Callable[[Any], Any] | None = None, **known: Any) -> Any:
        return _DependentProperty(fn, **(self._known() | known))


def is_dependent(constraint: Constraint) -> bool:
    """Whether `constraint` only stands in for one that depends on parameters."""
    return isinstance(constraint, _Dependent)


def _require_dims(value: Tensor, count: int) -> None:
    if value.ndim < count:
        raise ValueError(f"Expected value.dim() >= {count} but got {value.ndim}")


class _IndependentConstraint(Constraint):
    """Blocks of events, taken as one event that is valid if all of them are."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        if reinterpreted_batch_ndims < 0:
            raise ValueError(f"reinterpreted_batch_ndims is negative: {reinterpreted_batch_ndims}")
        self.base_constraint = base_constraint
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    is_discrete = alias("base_constraint.is_discrete")
    event_dim: Any = property(
        lambda self: self.base_constraint.event_dim + self.reinterpreted_batch_ndims
    )

    def check(self, value: Tensor) -> Tensor:
        _require_dims(value, self.event_dim)
        valid, count = self.base_constraint.check(value), self.reinterpreted_batch_ndims
        return valid.flatten(-count).all(-1) if count else valid

    def __repr__(self) -> str:
        return f"IndependentConstraint({self.base_constraint}, {self.reinterpreted_batch_ndims})"


def with_event_dim(constraint: Constraint, event_dim: int) -> Constraint:
    """`constraint`, made independent over as many dimensions as it falls short of `event_dim`."""
    missing = event_dim - constraint.event_dim
    return _IndependentConstraint(constraint, missing) if missing > 0 else constraint


class MixtureSameFamilyConstraint(Constraint):
    """The events that are valid for every component of a mixture."""

    def __init__(self, base_constraint: Constraint) -> None:
        self.base_constraint = base_constraint

    is_discrete = alias("base_constraint.is_discrete")
    event_dim = alias("base_constraint.event_dim")

    def check(self, value: Tensor) -> Tensor:
        _require_dims(value, self.event_dim)
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)

    def __repr__(self) -> str:
        return f"MixtureSameFamilyConstraint({self.base_constraint})"


class _Joined(Constraint):
    def __init__(self, cseq: Iterable[Constraint], dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim

    is_discrete: Any = property(lambda self: any(part.is_discrete for part in self.cseq))


class _Cat(_Joined):
    """One constraint for each run of `lengths` along `dim`."""

    def __init__(
        self, cseq: Iterable[Constraint], dim: int = 0, lengths: Iterable[int] | None = None
    ) -> None:
        super().__init__(cseq, dim)
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)

    event_dim: Any = property(lambda self: max(part.event_dim for part in self.cseq))

    def check(self, value: Tensor) -> Tensor:
        pieces = zip(self.cseq, value.split(self.lengths, self.dim), strict=True)
        return ops.cat([part.check(piece) for part, piece in pieces], self.dim)


class _Stack(_Joined):
    """One constraint for each position along `dim`."""

    event_dim: Any = property(lambda self: stacked_event_dim(self.cseq, self.dim))

    def check(self, value: Tensor) -> Tensor:
        pieces = zip(self.cseq, value.unbind(self.dim), strict=True)
        return ops.stack([part.check(piece) for part, piece in pieces], self.dim)


def stacked_event_dim(parts: Iterable[Constraint], dim: int) -> int:
    """Stacking among the dimensions of an event adds one to them."""
    inner = max(part.event_dim for part in parts)
    return inner + (-inner <= dim < 0)
