"""What every loss shares: how it is declared, and how its elements become one number."""

from __future__ import annotations

import warnings

from ctensor._core import Tensor
from ctensor.ops._declare import INTERNAL, Decorator, composite

# A loss is an op, so that autocast finds it by name and converts its arguments as a whole.
loss: Decorator = composite(forms=INTERNAL)


def chosen(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """`reduction`, unless one of the two flags that came before it is given."""
    if size_average is None and reduce is None:
        return reduction
    if reduce is not None and not reduce:
        reduction = "none"
    else:
        reduction = "mean" if size_average is None or size_average else "sum"
    warnings.warn(
        f"size_average and reduce are outdated: say reduction={reduction!r}", stacklevel=3
    )
    return reduction


def reduced(losses: Tensor, reduction: str, weights: Tensor | None = None) -> Tensor:
    """`weights` are already in the `losses`. A mean is then over their sum."""
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"{reduction!r} is not a valid value for reduction")
    if reduction == "mean":
        # A ratio of means, since the sums of a large batch overflow float16.
        return losses.mean() if weights is None else losses.mean() / weights.mean()
    return losses.sum() if reduction == "sum" else losses


def weighted(losses: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return losses
    product = losses * weight
    if product.shape != losses.shape:
        raise ValueError(
            f"a weight of shape {list(weight.shape)} does not fit losses of shape {list(losses.shape)}"
        )
    return product
