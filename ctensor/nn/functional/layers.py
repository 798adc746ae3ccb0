"""Linear maps and look-ups."""

from __future__ import annotations

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.grad_mode import no_grad
from ctensor.ops import indexing
from ctensor.ops._requirements import require
from ctensor.ops.contractions import bilinear
from ctensor.ops.products import linear
from ctensor.ops.sparse.construction import sparse_embedding

__all__ = ["bilinear", "embedding", "embedding_bag", "linear", "one_hot"]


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

    Each row that is used is first scaled down, in place, to a `norm_type`-norm of at most
    `max_norm`. `scale_grad_by_freq` divides a row's gradient by the number of its uses. With
    `sparse`, the gradient of `weight` is a sparse tensor of just the rows that were used.
    """
    if padding_idx is not None:
        if not -len(weight) <= padding_idx < len(weight):
            raise ValueError(f"padding_idx {padding_idx} is not one of the {len(weight)} rows")
        padding_idx %= len(weight)
    if max_norm is not None:
        _limit_norms(weight.detach(), input, max_norm, norm_type)
    rows = (sparse_embedding if sparse else indexing.embedding)(weight, input, padding_idx)
    if scale_grad_by_freq and rows.grad_fn is not None:
        uses = _counts(input.flatten(), len(weight))[input].unsqueeze(-1)
        rows.grad_fn.register_prehook(lambda grads: [g if g is None else g / uses for g in grads])
    return rows


@no_grad()
def _limit_norms(weight: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> None:
    rows = indexing.embedding(weight, indices, None)
    norms = rows.norm(norm_type, -1, keepdim=True)
    weight[indices] = ops.where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)


def _counts(indices: Tensor, size: int) -> Tensor:
    """Unlike `bincount`, this need not wait for a GPU to learn the size of its result."""
    return indices.new_zeros(size).index_add_(0, indices, ops.ones_like(indices))


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The "sum", "mean" or "max" of the rows that `embedding` finds for each bag of indices.

    A bag is a row of a 2-D `input`, or the part of a 1-D one from an offset to the next. With
    `include_last_offset`, the last offset only ends a bag. `padding_idx` is left out of every
    bag, and an empty bag gives zeros. `per_sample_weights` scales the terms of a sum.
    """
    _check_bag_options(input, mode, per_sample_weights)
    bags, count = _bag_numbers(input, offsets, include_last_offset)
    indices = input.flatten()
    rows = embedding(indices, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
    # What belongs to no bag goes into a spare one at the end.
    if padding_idx is not None:
        bags = bags.masked_fill(indices == padding_idx % len(weight), count)
    if mode == "max":
        return _largest(rows, bags, count + 1)[:count]
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.reshape(-1, 1)
    sums = rows.new_zeros(count + 1, rows.size(1)).index_add_(0, bags, rows)[:count]
    return sums if mode == "sum" else sums / _counts(bags, count + 1)[:count, None].clamp(min=1)


def _check_bag_options(input: Tensor, mode: str, per_sample_weights: Tensor | None) -> None:
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"mode has to be one of sum, mean or max, not {mode!r}")
    if per_sample_weights is not None and mode != "sum":
        raise NotImplementedError(f"per_sample_weights needs mode='sum', not mode={mode!r}")
    if per_sample_weights is not None and per_sample_weights.shape != input.shape:
        raise ValueError(
            f"per_sample_weights has shape {list(per_sample_weights.shape)}, "
            f"but the input has shape {list(input.shape)}"
        )


def _bag_numbers(input: Tensor, offsets: Tensor | None, has_end: bool) -> tuple[Tensor, int]:
    """The bag of each index, and the number of bags."""
    places = ops.arange(input.numel(), device=input.device, dtype=dtypes.int64)
    if input.ndim == 2 and offsets is None:
        return places // max(input.size(1), 1), len(input)
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise ValueError("embedding_bag takes a 2-D input, or a 1-D input with 1-D offsets")
    if offsets.dtype not in (dtypes.int32, dtypes.int64):
        raise RuntimeError(f"offsets must be int32 or int64, not {offsets.dtype}")
    if has_end and not len(offsets):
        raise RuntimeError("include_last_offset needs at least one offset")
    bounds = ops.cat([offsets, offsets.new_full((1,), len(input))])
    require(
        (bounds[:-1] <= bounds[1:]).all() & (offsets[:1] == 0).all(),
        "embedding_bag's offsets must start at 0, never fall, and not pass the end of the input",
    )
    bags = ops.searchsorted(offsets.long(), places, right=True) - 1
    return bags.clamp(min=0), len(offsets) - has_end


def _largest(rows: Tensor, bags: Tensor, count: int) -> Tensor:
    """Of equal values, the first in its bag is taken, and so gets all of the gradient."""
    values, owners = rows.detach(), bags[:, None].expand_as(rows)
    shape, nowhere = (count, rows.size(1)), len(rows)
    maxima = values.new_zeros(shape).scatter_reduce_(0, owners, values, "amax", include_self=False)
    places = ops.arange(nowhere, device=rows.device, dtype=dtypes.int64)[:, None]
    winners = ops.where((values == maxima[bags]) | values.isnan(), places, nowhere)
    first = bags.new_full(shape, nowhere).scatter_reduce_(0, owners, winners, "amin")
    return ops.cat([rows, rows.new_zeros(1, shape[1])]).gather(0, first)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """For each class index, a vector with a 1 at that place. -1 classes means as many as appear."""
    if tensor.dtype is not dtypes.int64:
        raise RuntimeError(f"one_hot needs class indices of dtype int64, not {tensor.dtype}")
    if num_classes == -1 and not tensor.numel():
        raise RuntimeError("one_hot cannot count the classes of an empty tensor: give num_classes")
    classes = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    return tensor.new_zeros((*tensor.shape, classes)).scatter(-1, tensor.unsqueeze(-1), 1)
