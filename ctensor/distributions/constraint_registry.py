"""Transforms from unconstrained numbers into each constraint, for optimizing and for sampling."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions.constraints import Constraint
from ctensor.distributions.transforms import (
    AffineTransform,
    CatTransform,
    ComposeTransform,
    ExpTransform,
    IndependentTransform,
    LowerCholeskyTransform,
    PositiveDefiniteTransform,
    SigmoidTransform,
    SoftmaxTransform,
    StackTransform,
    StickBreakingTransform,
    Transform,
    identity_transform,
)

__all__ = ["ConstraintRegistry", "biject_to", "transform_to"]

Factory = Callable[[Any], Transform]


class ConstraintRegistry:
    """Call this with a constraint to get a transform onto it."""

    def __init__(self) -> None:
        self._registry: dict[type, Factory] = {}

    def register(
        self, constraint: Constraint | type[Constraint], factory: Factory | None = None
    ) -> Any:
        """Have `factory(constraint)` answer for a class of constraints. Also a decorator."""
        if factory is None:
            return partial(self.register, constraint)
        kind = constraint if isinstance(constraint, type) else type(constraint)
        if not issubclass(kind, Constraint):
            raise TypeError(f"expected a Constraint or a class of them, but got {constraint}")
        self._registry[kind] = factory
        return factory

    def __call__(self, constraint: Constraint) -> Transform:
        if type(constraint) not in self._registry:
            raise NotImplementedError(f"Cannot transform {type(constraint).__name__} constraints")
        return self._registry[type(constraint)](constraint)


def _half_line(bound: Tensor | float, direction: int) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(bound, direction)])


def _interval(constraint: Any) -> Transform:
    low, high = constraint.lower_bound, constraint.upper_bound
    if not isinstance(high - low, Tensor) and (low, high) == (0, 1):
        return SigmoidTransform()
    return ComposeTransform([SigmoidTransform(), AffineTransform(low, high - low)])


def _with_common_entries() -> ConstraintRegistry:
    onto = ConstraintRegistry()
    onto.register(constraints.real, lambda c: identity_transform)
    onto.register(constraints.greater_than, lambda c: _half_line(c.lower_bound, 1))
    onto.register(constraints.greater_than_eq, lambda c: _half_line(c.lower_bound, 1))
    onto.register(constraints.less_than, lambda c: _half_line(c.upper_bound, -1))
    onto.register(constraints.interval, _interval)
    onto.register(constraints.half_open_interval, _interval)
    onto.register(
        constraints.independent,
        lambda c: IndependentTransform(onto(c.base_constraint), c.reinterpreted_batch_ndims),
    )
    onto.register(constraints.cat, lambda c: CatTransform([*map(onto, c.cseq)], c.dim, c.lengths))
    onto.register(constraints.stack, lambda c: StackTransform([*map(onto, c.cseq)], c.dim))
    return onto


# These are bijections with a Jacobian, so they can carry a density.
biject_to = _with_common_entries()
biject_to.register(constraints.simplex, lambda c: StickBreakingTransform())

# These need only reach every valid value, so they can be simpler.
transform_to = _with_common_entries()
transform_to.register(constraints.simplex, lambda c: SoftmaxTransform())
transform_to.register(constraints.lower_cholesky, lambda c: LowerCholeskyTransform())
transform_to.register(constraints.positive_definite, lambda c: PositiveDefiniteTransform())
transform_to.register(constraints.positive_semidefinite, lambda c: PositiveDefiniteTransform())
