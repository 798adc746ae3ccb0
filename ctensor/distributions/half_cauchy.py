"""The half-Cauchy distribution."""

from ctensor.distributions._folded import Folded
from ctensor.distributions.cauchy import Cauchy
from ctensor.distributions.utils import alias

__all__ = ["HalfCauchy"]


class HalfCauchy(Folded):
    """The absolute value of a `Cauchy(0, scale)` number."""

    _unfolded = Cauchy

    mean = variance = alias("base_dist.variance")  # All three are infinite.
