"""Finding a step length that meets the strong Wolfe conditions.

The loss must fall by a share of what the first slope promises, and the slope must flatten. The
search first lengthens the step until two trials enclose such a place, then closes in on it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from ctensor._core import Tensor

_DECREASE, _FLATTENING = 1e-4, 0.9


class Trial(NamedTuple):
    length: float
    loss: float
    slope: float
    grad: Tensor


def strong_wolfe(
    try_length: Callable[[float], Trial],
    start: Trial,
    length: float,
    retries: int,
    resolution: float,
) -> Trial:
    """The best trial, from `length` and at most `retries` others, no closer than `resolution`."""

    def too_high(trial: Trial) -> bool:
        # Written so that NaN is too high, and the search backs away from it.
        return not trial.loss <= start.loss + _DECREASE * trial.length * start.slope

    def flat(trial: Trial) -> bool:
        return abs(trial.slope) <= -_FLATTENING * start.slope

    previous, trial, used = start, try_length(length), 0
    while used < retries:
        if too_high(trial) or (used > 1 and trial.loss >= previous.loss):
            break
        if flat(trial):
            return trial
        if trial.slope >= 0:
            break
        least = trial.length + 0.01 * (trial.length - previous.length)
        length = _cubic_minimum(previous, trial, least, 10 * trial.length)
        previous, trial, used = trial, try_length(length), used + 1
    else:
        previous = start

    best, other = _by_loss(previous, trial)
    hugged_an_end = False
    for _ in range(used, retries):
        left, right = sorted((best.length, other.length))
        if right - left < resolution:
            break
        length = _cubic_minimum(best, other, left, right)
        # Trials next to an end barely narrow the interval, so a second in a row is pushed inwards.
        margin = 0.1 * (right - left)
        inside = min(max(length, left + margin), right - margin)
        if hugged_an_end or not left < length < right:
            length = inside
        hugged_an_end = length != inside
        trial = try_length(length)
        if too_high(trial) or trial.loss >= best.loss:
            best, other = _by_loss(best, trial)
        elif flat(trial):
            return trial
        elif trial.slope * (other.length - best.length) >= 0:
            best, other = trial, best
        else:
            best = trial
    return best


def _by_loss(first: Trial, second: Trial) -> tuple[Trial, Trial]:
    return (second, first) if second.loss < first.loss else (first, second)


def _cubic_minimum(one: Trial, two: Trial, least: float, most: float) -> float:
    """Where the cubic with these losses and slopes is lowest, or the middle if it has no minimum."""
    a, b = (one, two) if one.length <= two.length else (two, one)
    width = b.length - a.length
    bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width if width else math.nan
    discriminant = bend * bend - a.slope * b.slope
    if 0 <= discriminant < math.inf:
        root = math.sqrt(discriminant)
        if divisor := b.slope - a.slope + 2 * root:
            return min(max(b.length - width * (b.slope + root - bend) / divisor, least), most)
    return (least + most) / 2
