"""Comparing vectors in pairs. `cdist` is in linalg/observations.py, and `dist` in summaries.py."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.ops._declare import FUNCTION, composite
from ctensor.ops.copies import cat, narrowed, roomy, widened
from ctensor.ops.properties import common_float_dtype
from ctensor.ops.shapes import broadcast_tensors


@composite(forms=FUNCTION)
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors that lie along `dim`. No length counts as under `eps`."""
    dtype = common_float_dtype("cosine_similarity", x1, x2)
    if eps < 0:
        raise RuntimeError(f"eps must be at least zero, but is {eps}")
    pair = broadcast_tensors(widened(x1.to(dtype)), widened(x2.to(dtype)))
    a, b = (x / x.norm(2, dim, True).clamp_min(eps) for x in pair)
    return (a * b).sum(dim).to(dtype)


@composite(forms=FUNCTION)
def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The `p`-norm of `x1 - x2 + eps` along the last dim."""
    return narrowed((roomy(x1) - roomy(x2) + eps).norm(p, -1, keepdim), x1, x2)


@composite(forms=FUNCTION)
def pdist(input: Tensor, p: float = 2.0) -> Tensor:
    """The `p`-norm distance from each row of a matrix to each later row."""
    if input.ndim != 2 or not p >= 0:
        raise RuntimeError(
            f"pdist needs a matrix and a p of at least zero, but got {input.ndim} dims and p={p}"
        )
    if input.size(0) < 2 or input.size(1) == 0:
        return input[:0].sum().repeat(input.size(0) * (input.size(0) - 1) // 2)
    return cat([(row - input[i + 1 :]).norm(p, 1) for i, row in enumerate(input[:-1].unbind())])
