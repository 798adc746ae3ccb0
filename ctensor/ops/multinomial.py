"""Drawing categories in proportion to their weights."""

from __future__ import annotations

import math

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor._generator import Generator
from ctensor.ops._declare import primitive
from ctensor.ops._requirements import require
from ctensor.ops.copies import widened
from ctensor.ops.factories import empty_like
from ctensor.ops.scans import recurrence
from ctensor.ops.searching import places_among
from ctensor.ops.sorting import sorted_positions


def _check_weights(weights: Tensor) -> None:
    totals = weights.sum(-1)
    require(
        (weights.amin(-1) >= 0) & (totals > 0) & (totals < math.inf),
        "invalid multinomial distribution: each row of the probability tensor needs a positive, "
        "finite sum, and no `inf`, `nan` or element < 0",
    )


def _race(weights: Tensor, count: int, generator: Generator | None) -> Tensor:
    """Each category waits an exponential time at the rate of its weight, and the first ones win."""
    speeds = weights / empty_like(weights).exponential_(generator=generator)
    return speeds.argmax(-1, True) if count == 1 else sorted_positions(speeds, -1, True, count)


def _look_up(weights: Tensor, count: int, generator: Generator | None) -> Tensor:
    """Uniform numbers fall between the running sums of the weights."""
    if weights.is_cpu and weights.size(-1) <= 2**24:
        # Unlike cumsum, this adds in the weights' own dtype, and so rounds as PyTorch does.
        sums = recurrence(weights, weights.new_ones(weights.shape), -1)
    else:
        sums = weights.cumsum(-1, dtype=dtypes.float64)
    points = weights.new_empty((*weights.shape[:-1], count), dtype=dtypes.float64)
    return places_among(sums[..., :-1] / sums[..., -1:], points.uniform_(generator=generator), True)


@primitive()
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Draw positions from a vector of weights of any sum, or from each row of a matrix.

    Without `replacement`, positions of weight zero are drawn once the others have run out.
    """
    if input.ndim not in (1, 2) or not input.is_floating_point() or input.size(-1) == 0:
        raise RuntimeError(
            "multinomial() needs a floating-point vector or matrix with at least one category, "
            f"but got {input.dtype} of shape {list(input.shape)}"
        )
    if num_samples < 1:
        raise RuntimeError(f"cannot sample n_sample <= 0 samples, but num_samples is {num_samples}")
    if num_samples > input.size(-1) and not replacement:
        raise RuntimeError(
            f"cannot sample {num_samples} of {input.size(-1)} categories without replacement"
        )
    weights = widened(input)
    _check_weights(weights)
    method = _look_up if replacement and num_samples > 1 else _race
    return method(weights, num_samples, generator)
