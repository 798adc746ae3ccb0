"""Comparing sets of observations: their distances, covariances and correlations."""

from __future__ import annotations

import math
import warnings

from ctensor import dtypes
from ctensor._capturing import opaque
from ctensor._core import Tensor
from ctensor.ops._requirements import require_now
from ctensor.ops.copies import cat, floating, narrowed, widened
from ctensor.ops.linalg._checks import check_matrices
from ctensor.ops.shapes import broadcast_shapes

# For each compute_mode, the most points for which Euclidean distances come from differences.
_MOST_POINTS_WITHOUT_MM = {
    "use_mm_for_euclid_dist_if_necessary": 25,
    "use_mm_for_euclid_dist": 0,
    "donot_use_mm_for_euclid_dist": math.inf,
}
_DIFFERENCES_AT_ONCE = 1 << 20


def _distances_by_product(x1: Tensor, x2: Tensor) -> Tensor:
    """Expands the square, with the squared lengths as two more columns of one product."""
    squares1, squares2 = (x.square().sum(-1, True) for x in (x1, x2))
    left = cat([-2 * x1, squares1, x1.new_ones(squares1.shape)], -1)
    right = cat([x2, x2.new_ones(squares2.shape), squares2], -1)
    # Unlike clamping, relu stops the root's infinite slope at zero.
    return (left @ right.mT).relu_().sqrt()


def cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: str) -> Tensor:
    check_matrices("cdist", x1, "x1")
    check_matrices("cdist", x2, "x2")
    if x1.size(-1) != x2.size(-1) or x1.dtype is not x2.dtype:
        raise RuntimeError(
            "cdist: x1 and x2 must have the same dtype and number of columns, but have "
            f"{x1.size(-1)} of {x1.dtype} and {x2.size(-1)} of {x2.dtype}"
        )
    if not p >= 0:
        raise RuntimeError(f"cdist only supports non-negative p values, not {p}")
    if compute_mode not in _MOST_POINTS_WITHOUT_MM:
        raise ValueError(f"{compute_mode!r} is not a valid value for compute_mode")
    if p == 2 and max(x1.size(-2), x2.size(-2)) > _MOST_POINTS_WITHOUT_MM[compute_mode]:
        return _distances_by_product(x1, x2)
    for_each_row = math.prod((*broadcast_shapes(x1.shape[:-2], x2.shape[:-2]), *x2.shape[-2:]))
    if for_each_row == 0:
        return x1 @ x2.mT
    pieces = x1.split(max(_DIFFERENCES_AT_ONCE // for_each_row, 1), -2)
    return cat([(rows.unsqueeze(-2) - x2.unsqueeze(-3)).norm(p, -1) for rows in pieces], -2)


def _check_weights(name: str, weights: Tensor, count: int, in_floats: bool) -> None:
    if weights.ndim > 1 or weights.numel() != count:
        raise RuntimeError(
            f"cov(): {name} must hold one weight for each of the {count} observations, "
            f"but has shape {list(weights.shape)}"
        )
    if weights.is_floating_point() != in_floats or weights.dtype is dtypes.bool:
        kind = "a floating point" if in_floats else "an integral"
        raise RuntimeError(f"cov(): {name} must have {kind} dtype, not {weights.dtype}")
    require_now(~(weights < 0), f"cov(): {name} cannot be negative")


def _warn_unless_positive(freedom: Tensor) -> None:
    if freedom <= 0:
        warnings.warn("cov(): degrees of freedom is <= 0", stacklevel=5)


def cov(input: Tensor, correction: int, fweights: Tensor | None, aweights: Tensor | None) -> Tensor:
    if input.ndim > 2 or input.dtype is dtypes.bool:
        raise RuntimeError(
            f"cov(): expected numbers in two or fewer dims, but got {input.dtype} in {input.ndim}"
        )
    rows = floating(input if input.ndim == 2 else input.reshape((1, input.numel())))
    # Half precision could not count the observations.
    wide = widened(rows)
    weights = wide.new_ones(rows.size(1))
    for name, given in ("fweights", fweights), ("aweights", aweights):
        if given is not None:
            _check_weights(name, given, rows.size(1), in_floats=name == "aweights")
            weights = weights * given.to(wide.dtype)
    total = weights.sum()
    if rows.size(1):
        require_now(total != 0, "cov(): weights sum to zero, can't be normalized")
    lost = 1 if aweights is None else (weights * aweights.to(wide.dtype)).sum() / total
    freedom = total - correction * lost
    opaque(_warn_unless_positive, freedom)
    centred = wide - (wide * weights).sum(1, True) / total
    return ((centred * weights) @ centred.mT / freedom.clamp_min(0)).squeeze().to(rows.dtype)


def corrcoef(input: Tensor) -> Tensor:
    covariances = cov(widened(input), 1, None, None)
    if covariances.ndim == 0:
        return narrowed(covariances / covariances, input)
    deviations = covariances.diagonal().sqrt()
    return narrowed((covariances / deviations.unsqueeze(1) / deviations).clamp(-1, 1), input)
