"""Linear maps, look-ups, normalisation and dropout."""

from __future__ import annotations

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.ops import indexing
from ctensor.ops.products import linear
from ctensor.ops.sparse.construction import sparse_embedding

__all__ = ["dropout", "embedding", "linear", "one_hot"]


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability `p`, and scale the others to keep the mean."""
    if not 0 <= p <= 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")
    if not training or p == 0:
        return input
    scale = input.new_zeros(()) if p == 1 else ops.empty_like(input).bernoulli_(1 - p).div_(1 - p)
    return input.mul_(scale) if inplace else input * scale


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` at the indices in `input`. The row `padding_idx` gets no gradient.

    With `sparse`, the gradient of `weight` is a sparse tensor of just the rows that were used.
    """
    asked = {"max_norm": max_norm is not None, "scale_grad_by_freq": scale_grad_by_freq}
    for name, is_set in asked.items():
        if is_set:
            raise NotImplementedError(f"ctensor's embedding lacks the option {name}")
    if padding_idx is not None:
        if not -len(weight) <= padding_idx < len(weight):
            raise ValueError(f"padding_idx {padding_idx} is not one of the {len(weight)} rows")
        padding_idx %= len(weight)
    return (sparse_embedding if sparse else indexing.embedding)(weight, input, padding_idx)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """For each class index, a vector with a 1 at that place. -1 classes means as many as appear."""
    if tensor.dtype is not dtypes.int64:
        raise RuntimeError(f"one_hot needs class indices of dtype int64, not {tensor.dtype}")
    classes = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    return tensor.new_zeros((*tensor.shape, classes)).scatter(-1, tensor.unsqueeze(-1), 1)
