"""The chi-squared distribution."""

from ctensor._core import Tensor
from ctensor.distributions import constraints
from ctensor.distributions.gamma import Gamma
from ctensor.distributions.utils import _as_tensor

__all__ = ["Chi2"]


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal numbers."""

    arg_constraints = {"df": constraints.positive}
    _batched = Gamma._batched

    def __init__(self, df: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(_as_tensor(df, None) / 2, 0.5, validate_args)

    @property
    def df(self) -> Tensor:
        return 2 * self.concentration
