"""The settings of a window that slides over an image."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

from ctensor.ops._types import Ints, Shape

# The kernels multiply a setting by a position, which must not overflow.
_LIMIT = 2**31


def as_ints(name: str, value: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, value if isinstance(value, (tuple, list)) else [value]))
    except TypeError:
        raise TypeError(f"{name} must be an int or a tuple of ints, not {value!r}") from None


def per_dim(name: str, value: Ints, dims: int, least: int) -> tuple[int, ...]:
    """A setting of a sliding window, given once or for each of its dims."""
    values = as_ints(name, value)
    if len(values) not in (1, dims):
        raise RuntimeError(
            f"expected {name} to be a single integer value or a list of {dims} values, "
            f"but got {name}={list(values)}"
        )
    if min(values) < least or max(values) >= _LIMIT:
        raise RuntimeError(
            f"{name} must be at least {least} and below {_LIMIT}, but is {list(values)}"
        )
    return values * (dims // len(values))


class Sliding(NamedTuple):
    """How a window moves over an image, with one number for each spatial dim."""

    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]

    @classmethod
    def of(cls, dims: int, stride: Ints, padding: Ints, dilation: Ints) -> Sliding:
        return cls(
            per_dim("stride", stride, dims, 1),
            per_dim("padding", padding, dims, 0),
            per_dim("dilation", dilation, dims, 1),
        )

    def spans(self, window: Shape) -> list[int]:
        return [(n - 1) * step + 1 for n, step in zip(window, self.dilation, strict=True)]

    def positions(self, image: Shape, window: Shape) -> tuple[int, ...]:
        """At how many places along each dim the window fits."""
        padded = [n + 2 * border for n, border in zip(image, self.padding, strict=True)]
        spans = self.spans(window)
        room = [n - span for n, span in zip(padded, spans, strict=True)]
        if min(room) < 0:
            raise RuntimeError(
                f"Calculated padded input size per channel: {padded}. Kernel size: {spans}. "
                "Kernel size can't be greater than actual input size"
            )
        return tuple(n // step + 1 for n, step in zip(room, self.stride, strict=True))

    def least_image(self, positions: Shape, window: Shape) -> list[int]:
        """The smallest image in which the window fits at so many places."""
        dims = zip(positions, self.stride, self.spans(window), self.padding, strict=True)
        return [(count - 1) * step + span - 2 * border for count, step, span, border in dims]
