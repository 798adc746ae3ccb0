"""The Pareto distribution."""

from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions.constraints import Constraint
from ctensor.distributions.exponential import Exponential
from ctensor.distributions.transformed_distribution import TransformedDistribution
from ctensor.distributions.transforms import AffineTransform, ExpTransform
from ctensor.distributions.utils import alias, broadcast_all

__all__ = ["Pareto"]


class Pareto(TransformedDistribution):
    """A power law: a number exceeds `x >= scale` with probability `(scale / x) ** alpha`."""

    arg_constraints = {"alpha": constraints.positive, "scale": constraints.positive}
    _batched = ("base_dist", "scale", "alpha")

    mode = alias("scale")

    def __init__(
        self, scale: Tensor | float, alpha: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.scale, self.alpha = broadcast_all(scale, alpha)
        noise = Exponential(self.alpha, validate_args=False)
        super().__init__(noise, [ExpTransform(), AffineTransform(0, self.scale)], validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Constraint:
        return constraints.greater_than_eq(self.scale)

    @property
    def mean(self) -> Tensor:
        alpha = self.alpha.clamp(min=1)  # Up to there, the mean is infinite.
        return self.scale * alpha / (alpha - 1)

    @property
    def variance(self) -> Tensor:
        alpha = self.alpha.clamp(min=2)
        return (self.scale / (alpha - 1)).square() * alpha / (alpha - 2)

    def entropy(self) -> Tensor:
        return (self.scale / self.alpha).log() + 1 + 1 / self.alpha
