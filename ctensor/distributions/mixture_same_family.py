"""Mixtures of distributions of one kind."""

from collections.abc import Sequence

from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.distributions import constraints
from ctensor.distributions._parameters import common_batch_shape
from ctensor.distributions.categorical import Categorical
from ctensor.distributions.constraints import Constraint
from ctensor.distributions.distribution import Distribution
from ctensor.distributions.utils import alias

__all__ = ["MixtureSameFamily"]


class MixtureSameFamily(Distribution):
    """A `Categorical` picks one component along the last batch dimension of another distribution."""

    arg_constraints: dict[str, Constraint] = {}
    _batched = ("_mixture_distribution", "_component_distribution")
    _unbatched = ("_num_component", "_event_ndims")

    mixture_distribution = alias("_mixture_distribution")
    component_distribution = alias("_component_distribution")

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        mixture, components = mixture_distribution, component_distribution
        if not isinstance(mixture, Categorical) or not isinstance(components, Distribution):
            raise ValueError("a mixture takes a Categorical and then a Distribution")
        count = mixture.logits.size(-1)
        if components.batch_shape[-1:] != (count,):
            raise ValueError(
                f"mixture_distribution has {count} categories, so component_distribution's batch "
                f"shape must end in {count}, but it is {tuple(components.batch_shape)}"
            )
        batch = common_batch_shape(
            mixture_distribution=mixture.batch_shape,
            component_distribution=components.batch_shape[:-1],
        )
        if components.batch_shape[:-1] != batch:
            components = components.expand(Size((*batch, count)))
        self._mixture_distribution, self._component_distribution = mixture, components
        self._num_component, self._event_ndims = count, len(components.event_shape)
        super().__init__(batch, components.event_shape, validate_args)

    @constraints.dependent_property
    def support(self) -> Constraint:
        return constraints.MixtureSameFamilyConstraint(self._component_distribution.support)

    def _for_components(self, value: Tensor) -> Tensor:
        return value.unsqueeze(-1 - self._event_ndims)

    def _average(self, of_components: Tensor) -> Tensor:
        weights = self._mixture_distribution.probs[(..., *[None] * self._event_ndims)]
        return (weights * of_components).sum(-1 - self._event_ndims)

    @property
    def mean(self) -> Tensor:
        return self._average(self._component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        offsets = self._component_distribution.mean - self._for_components(self.mean)
        return self._average(self._component_distribution.variance + offsets.square())

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        picks = self._mixture_distribution.expand(self.batch_shape).sample(sample_shape)
        candidates = self._component_distribution.sample(sample_shape)
        index = picks[(..., *[None] * (1 + self._event_ndims))]
        return candidates.take_along_dim(index, picks.ndim).squeeze(picks.ndim)

    def log_prob(self, value: Tensor) -> Tensor:
        self._check_value(value)
        log_probs = self._component_distribution.log_prob(self._for_components(value))
        return (log_probs + self._mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        below = self._component_distribution.cdf(self._for_components(value))
        return (below * self._mixture_distribution.probs).sum(-1)

    def __repr__(self) -> str:
        parts = f"\n  {self._mixture_distribution},\n  {self._component_distribution}"
        return f"{type(self).__name__}({parts})"
