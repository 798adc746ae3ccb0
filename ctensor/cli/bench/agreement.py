"""Whether two libraries computed the same thing, judged from samples of their results."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

SAMPLE_SIZE = 1000
TOLERANCES = {"float32": 1e-3, "float64": 1e-9}  # Other dtypes must be equal.
STATISTICS_TOLERANCE = 1e-2
# One rounding can flip a ReLU, and some gradients are nothing but rounding noise.
GRADIENT_TOLERANCE, GRADIENT_NOISE = 2e-2, 1e-4


@dataclass
class Sample:
    kind: str  # The dtype and the shape.
    values: NDArray[np.float64]
    tolerance: float

    @classmethod
    def of(cls, array: NDArray[Any], random: bool = False) -> Sample:
        kind = f"{array.dtype}{list(array.shape)}"
        if random:
            statistics = np.array([np.abs(array).mean(), (array == 0).mean()])
            return cls(kind, statistics, STATISTICS_TOLERANCE)
        places: Any = slice(None)
        if array.size > SAMPLE_SIZE:
            places = np.random.default_rng(1).integers(0, array.size, SAMPLE_SIZE)
        return cls(kind, array.flat[places].astype(float), TOLERANCES.get(array.dtype.name, 0))

    def norm(self) -> float:
        return float(np.linalg.norm(self.values))


@dataclass
class Outcome:
    result: Sample
    gradients: list[Sample]


def difference(theirs: Outcome, ours: Outcome) -> str | None:
    """What differs, in words, or None if the two agree."""
    if len(theirs.gradients) != len(ours.gradients):
        return f"{len(theirs.gradients)} gradients against ctensor's {len(ours.gradients)}"
    noise = GRADIENT_NOISE * max((x.norm() for x in theirs.gradients), default=0)
    checks = [("the result", theirs.result, ours.result, theirs.result.tolerance, 0.0)]
    for index, (a, b) in enumerate(zip(theirs.gradients, ours.gradients, strict=True)):
        checks.append((f"gradient {index}", a, b, GRADIENT_TOLERANCE, noise))
    for what, a, b, tolerance, floor in checks:
        if a.kind != b.kind:
            return f"{what} is {a.kind}, and ctensor's is {b.kind}"
        error = float(np.linalg.norm(a.values - b.values))
        if not error <= tolerance * a.norm() + floor:  # Written so that NaN fails.
            return f"{what} differs from ctensor's by {error:.2g}, in a norm of {a.norm():.2g}"
    return None
