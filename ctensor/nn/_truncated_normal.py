"""Drawing from a normal distribution between two bounds, by rejection."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ctensor import ops
from ctensor._core import Tensor

if TYPE_CHECKING:
    from ctensor._generator import Generator

# With less of the distribution between the bounds, too many normal draws would be wasted.
_LEAST_MASS = 0.3
_MOST_ROUNDS = 50_000


def _worth_proposing(
    mean: float, std: float, low: float, high: float, likeliest: float
) -> tuple[float, float]:
    """The bounds, or if nearly all between them is out of reach, the part that is not."""
    reach = math.hypot(likeliest - mean, 9 * std)
    start, end = max(low, min(mean - reach, high)), min(high, max(mean + reach, low))
    return (start, end) if high - low > 50 * (end - start) else (low, high)


def truncated_normal(
    like: Tensor, mean: float, std: float, low: float, high: float, generator: Generator | None
) -> Tensor:
    """Every round draws a whole tensor, as PyTorch's does, so that one seed gives its numbers."""
    if not (low <= high and 0 < std < math.inf and math.isfinite(mean)):
        raise ValueError(
            "trunc_normal_ needs a <= b, a finite mean and a positive, finite std, "
            f"but got {mean=}, {std=}, a={low}, b={high}"
        )
    mass = (math.erf((high - mean) / std / 2**0.5) - math.erf((low - mean) / std / 2**0.5)) / 2
    likeliest = min(max(mean, low), high)

    def propose() -> tuple[Tensor, Tensor]:
        """Some values, and which of them are rejected."""
        values = ops.empty_like(like)
        if mass > _LEAST_MASS:
            values.normal_(mean, std, generator=generator)
            return values, (values < low) | (values > high)
        values.uniform_(*_worth_proposing(mean, std, low, high, likeliest), generator=generator)
        # A uniform draw is kept with a chance of its density over the highest density.
        log_chance = (((likeliest - mean) / std) ** 2 - ((values - mean) / std) ** 2) / 2
        return values, ops.empty_like(like).uniform_(generator=generator).log_() > log_chance

    result, rejected = propose()
    for _ in range(_MOST_ROUNDS):
        if not rejected.any():
            return result
        values, rejected_again = propose()
        result, rejected = ops.where(rejected, values, result), rejected & rejected_again
    raise ValueError(
        f"trunc_normal_ finds no {like.dtype} numbers to draw with {mean=}, {std=}, a={low}, b={high}"
    )
