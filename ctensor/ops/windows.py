"""Tapering windows for signals. A periodic one is the symmetric one of one more point, less its last."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Unpack

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.ops._declare import export
from ctensor.ops.factories import Options, factory
from ctensor.ops.ranges import positions


def _window(
    length: int, periodic: bool, height: Callable[[Tensor], Tensor], options: Options
) -> Tensor:
    """`height` is given each point's place, from -1 at the window's start to 1 at its end."""
    length = operator.index(length)

    def fill(window: Tensor) -> None:
        if not window.is_floating_point():
            raise RuntimeError(f"a window needs a floating point dtype, not {window.dtype}")
        if length == 1:
            window.fill_(1)
        else:
            span = length if periodic else length - 1
            window.copy_(height((2 * positions(length, window).to(dtypes.float64) - span) / span))

    return factory((length,), fill, **options)


def _cosines(weights: Sequence[float]) -> Callable[[Tensor], Tensor]:
    def height(place: Tensor) -> Tensor:
        waves = (weight * (k * math.pi * place).cos() for k, weight in enumerate(weights))
        return sum(waves, place.new_zeros(()))

    return height


@export
def hann_window(window_length: int, periodic: bool = True, **options: Unpack[Options]) -> Tensor:
    """One period of a cosine, raised so that it starts at 0."""
    return _window(window_length, periodic, _cosines([0.5, 0.5]), options)


@export
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **options: Unpack[Options],
) -> Tensor:
    """One period of a cosine of amplitude `beta`, raised by `alpha`."""
    return _window(window_length, periodic, _cosines([alpha, beta]), options)


@export
def blackman_window(
    window_length: int, periodic: bool = True, **options: Unpack[Options]
) -> Tensor:
    """A raised cosine with a little of its second harmonic."""
    return _window(window_length, periodic, _cosines([0.42, 0.5, 0.08]), options)


@export
def bartlett_window(
    window_length: int, periodic: bool = True, **options: Unpack[Options]
) -> Tensor:
    """A triangle."""
    return _window(window_length, periodic, lambda place: 1 - place.abs(), options)


@export
def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, **options: Unpack[Options]
) -> Tensor:
    """A bell made of the Bessel function `i0`, which narrows as `beta` grows."""

    def height(place: Tensor) -> Tensor:
        return (beta * (1 - place**2).sqrt()).i0() / place.new_full((), beta).i0()

    return _window(window_length, periodic, height, options)
