"""Lengths of vectors, and comparisons of two."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor._mode import Mode, is_on
from ctensor.ops import div
from ctensor.ops._types import Ints
from ctensor.ops.copies import widened
from ctensor.ops.distances import cosine_similarity, pairwise_distance, pdist

__all__ = ["cosine_similarity", "normalize", "pairwise_distance", "pdist"]


def normalize(
    input: Tensor, p: float = 2.0, dim: Ints = 1, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    """Divide each vector along `dim` by its `p`-norm, or by `eps` if that is more."""
    wide = widened(input)
    result = div(wide, wide.norm(p, dim, True).clamp_min(eps), out=out)
    # On a GPU, autocast takes norms in float32, and so their quotient stays in it.
    if wide is input or out is not None or (input.is_cuda and is_on(Mode.AUTOCAST)):
        return result
    return result.to(input.dtype)
