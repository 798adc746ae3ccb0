"""The distribution of a function of a sample."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.distributions import constraints
from ctensor.distributions.constraints import Constraint
from ctensor.distributions.constraints._base import with_event_dim
from ctensor.distributions.distribution import Distribution
from ctensor.distributions.independent import Independent
from ctensor.distributions.transforms import ComposeTransform, Transform
from ctensor.distributions.utils import _sum_rightmost, alias
from ctensor.grad_mode import no_grad

__all__ = ["TransformedDistribution"]


class TransformedDistribution(Distribution):
    """Samples of `base_distribution`, passed through `transforms` in turn."""

    arg_constraints: dict[str, Constraint] = {}
    _batched: ClassVar[tuple[str, ...]] = ("base_dist",)
    _unbatched: ClassVar[tuple[str, ...]] = ("transforms",)

    has_rsample = alias("base_dist.has_rsample")

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | list[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else transforms
        if not isinstance(self.transforms, list) or not all(
            isinstance(t, Transform) for t in self.transforms
        ):
            raise ValueError(f"transforms must be a Transform or a list of them, not {transforms}")
        base, whole = base_distribution, ComposeTransform(self.transforms)
        base_shape, base_event_dim = base.batch_shape + base.event_shape, len(base.event_shape)
        taken, given = whole.domain.event_dim, whole.codomain.event_dim
        if len(base_shape) < taken:
            raise ValueError(
                f"the transforms take events of {taken} dimensions, "
                f"but base_distribution has the shape {tuple(base_shape)}"
            )
        shape = whole.forward_shape(base_shape)
        # The transforms' own parameters may enlarge the batch, and each member needs its own noise.
        if (needed := whole.inverse_shape(shape)) != base_shape:
            base = base.expand(Size(needed[: len(needed) - base_event_dim]))
        self.base_dist = (
            Independent(base, taken - base_event_dim) if taken > base_event_dim else base
        )
        batch_dim = len(shape) - given - max(base_event_dim - taken, 0)
        super().__init__(shape[:batch_dim], shape[batch_dim:], validate_args)

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> Constraint:
        if not self.transforms:
            return self.base_dist.support
        return with_event_dim(self.transforms[-1].codomain, len(self.event_shape))

    def _apply_transforms(self, value: Tensor) -> Tensor:
        for transform in self.transforms:
            value = transform(value)
        return value

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return self._apply_transforms(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._apply_transforms(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        event_dim, stretches = len(self.event_shape), []
        for transform in reversed(self.transforms):
            source, extra_dims = transform.inv(value), event_dim - transform.codomain.event_dim
            stretches.append(
                _sum_rightmost(transform.log_abs_det_jacobian(source, value), extra_dims)
            )
            value, event_dim = source, transform.domain.event_dim + extra_dims
        extra_dims = event_dim - len(self.base_dist.event_shape)
        return _sum_rightmost(self.base_dist.log_prob(value), extra_dims) - sum(stretches)

    def _monotonize_cdf(self, value: Tensor) -> Tensor:
        """Transforms that decrease swap the mass below a point with the mass above it."""
        sign = math.prod(transform.sign for transform in self.transforms)
        return value if isinstance(sign, int) and sign == 1 else sign * value + (1 - sign) / 2

    def cdf(self, value: Tensor) -> Tensor:
        self._check_value(value)
        for transform in reversed(self.transforms):
            value = transform.inv(value)
        return self._monotonize_cdf(self.base_dist.cdf(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self._apply_transforms(self.base_dist.icdf(self._monotonize_cdf(value)))
