"""Differences, derivatives and integrals of sampled values."""

from __future__ import annotations

from typing import Any

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.ops import _views
from ctensor.ops._declare import FUNCTION, composite
from ctensor.ops._types import Ints
from ctensor.ops.copies import cat, floating, narrowed, roomy, widened
from ctensor.ops.shapes import distinct_dims


def _neighbours(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """All but the last along a dim, and all but the first."""
    return input._slice(dim, 0, -1, 1), input._slice(dim, 1, input.size(dim), 1)


@composite()
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Each element less the one before it, `n` times over. Bools say whether they differ."""
    if input.ndim == 0 or n < 0:
        raise RuntimeError(f"diff() needs 1 dim or more and n >= 0, but got {input.ndim} and {n}")
    if n == 0:
        return input.clone()
    if prepend is not None or append is not None:
        input = cat([x for x in (prepend, input, append) if x is not None], dim)
    for _ in range(min(n, input.size(dim) + 1)):
        earlier, later = _neighbours(input, dim)
        input = later ^ earlier if input.dtype is dtypes.bool else later - earlier
    return input


def _strips(y: Tensor, x: Tensor | None, dx: float | None, dim: int) -> tuple[Tensor, int]:
    """The area between each two samples, and their dim, counted from the end."""
    if y.dtype is dtypes.bool or (x is not None and dx is not None):
        raise RuntimeError("the trapezoid rule needs numbers for y, and only one of x and dx")
    size, dim = y.size(dim), _views.wrapped_dim(y, dim) - y.ndim
    widths: Tensor | float = 1 if dx is None else dx
    if x is not None:
        if x.ndim == 1 and len(x) != size:
            raise RuntimeError(
                f"there must be one x for each of {size} samples, but there are {len(x)}"
            )
        x = x.view(size, *[1] * (-1 - dim)) if x.ndim == 1 else x
        widths = diff(roomy(x).view(*[1] * (y.ndim - x.ndim), *x.shape), dim=dim)
    earlier, later = _neighbours(roomy(y), dim)
    return (earlier + later) * widths / 2, dim


@composite(forms=FUNCTION, aliases=["trapz"])
def trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1
) -> Tensor:
    """The integral of samples at `x`, or `dx` apart, with straight lines between them."""
    strips, dim = _strips(y, x, dx, dim)
    return narrowed(strips.sum(dim), y, y if x is None else x)


@composite(forms=FUNCTION)
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: float | None = None, dim: int = -1
) -> Tensor:
    """`trapezoid` from the first sample to each later one."""
    strips, dim = _strips(y, x, dx, dim)
    return narrowed(strips.cumsum(dim), y, y if x is None else x)


def _derivative(input: Tensor, spacing: Any, edge_order: int) -> Tensor:
    """Along the last dim: the slope of the parabola through each sample and its neighbours."""
    samples, count = widened(input), input.size(-1)
    if count <= edge_order:
        raise RuntimeError(f"gradient() needs more than {edge_order} samples along each dim")
    if not isinstance(spacing, Tensor) or spacing.ndim == 0:
        slopes = diff(samples) / spacing
        share: Any = 0.5
    elif spacing.shape == (count,):
        steps = diff(roomy(spacing))
        slopes, share = diff(samples) / steps, steps[:-1] / (steps[:-1] + steps[1:])
    else:
        raise RuntimeError(f"gradient() needs {count} coordinates, not shape {list(spacing.shape)}")
    middle = slopes[..., :-1] + share * diff(slopes)
    first, last = slopes[..., :1], slopes[..., -1:]
    if edge_order == 2:
        # A parabola's slope over an interval is the mean of its slopes at the two ends.
        first, last = 2 * first - middle[..., :1], 2 * last - middle[..., -1:]
    coordinates = [spacing] if isinstance(share, Tensor) else []
    return narrowed(cat([first, middle, last], -1), input, *coordinates)


@composite(forms=FUNCTION)
def gradient(
    input: Tensor, *, spacing: Any = None, dim: Ints | None = None, edge_order: int = 1
) -> tuple[Tensor, ...]:
    """An estimate of the derivative along each dim.

    `spacing` is the distance between samples, or a list with a distance or coordinates for each dim.
    """
    dims = range(input.ndim) if dim is None else distinct_dims(input, dim)
    spacing = 1 if spacing is None else spacing
    spacings = spacing if isinstance(spacing, (tuple, list)) else [spacing] * len(dims)
    if edge_order not in (1, 2) or len(spacings) != len(dims):
        raise RuntimeError(
            f"gradient() needs an edge_order of 1 or 2 and a spacing for each of {len(dims)} dims, "
            f"but got {edge_order} and {len(spacings)}"
        )
    samples = floating(input)
    return tuple(
        _derivative(samples.movedim(along, -1), step, edge_order).movedim(-1, along)
        for along, step in zip(dims, spacings, strict=True)
    )
