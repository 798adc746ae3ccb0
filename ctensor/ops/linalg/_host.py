"""Calling NumPy's LAPACK, and passing several factors through an op that has one result.

Note [Packed factors]
The derivative of one factor needs the others, so a factorisation is one primitive, whose result is
all its factors laid end to end. `unpack` splits that result, or its gradient, with ordinary ops.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ctensor._core import Tensor
from ctensor._interop import from_numpy, shareable
from ctensor.ops._types import Shape
from ctensor.ops.copies import cat


def on_host(routine: Callable[..., Any], A: Tensor, **options: Any) -> list[Tensor]:
    """The results of a NumPy routine on the elements of `A`, as tensors on its device."""
    # NumPy works in float64, and would warn of a result that float32 cannot hold.
    with np.errstate(over="ignore"):
        found = routine(A.numpy(force=True), **options)
    arrays = found if isinstance(found, tuple) else [found]
    return [from_numpy(shareable(array)).to(A.device) for array in arrays]


def pack(factors: Sequence[Tensor]) -> Tensor:
    return cat([factor.flatten() for factor in factors])


def unpack(packed: Tensor, *shapes: Shape) -> list[Tensor]:
    """Copies, so that each factor can be written, saved and freed without the others."""
    pieces = packed.split([math.prod(shape) for shape in shapes])
    return [piece.reshape(shape).clone() for piece, shape in zip(pieces, shapes, strict=True)]
