"""Attention: each query takes a mean of the values, weighted by how well it matches their keys."""

from __future__ import annotations

import math

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.devices import CPU
from ctensor.ops import _attend
from ctensor.ops._declare import INTERNAL, composite, fused, primitive
from ctensor.ops.ranges import positions
from ctensor.ops.shapes import broadcast_shapes


def attention_weights(
    query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> Tensor:
    """How much each query takes from each key: nothing at all, if every key is hidden from it."""
    scores = (query * scale) @ key.mT
    if is_causal:
        future = positions(key.size(-2), key) > positions(query.size(-2), key).unsqueeze(1)
        if mask is None:
            return scores.masked_fill(future, -math.inf).softmax(-1)
        mask = mask.masked_fill(future, -math.inf)
    if mask is None:
        return scores.softmax(-1)
    # The softmax of a row of -inf is NaN, which would reach the gradients even if it were replaced.
    sees_nothing = (mask == -math.inf).all(-1, True)
    weights = (scores + mask.masked_fill(sees_nothing, 0)).softmax(-1)
    return weights.masked_fill(sees_nothing, 0).to(query.dtype)


def additive_mask(mask: Tensor, hides: bool, like: Tensor) -> Tensor:
    """A bool mask as terms to add to the scores: -inf where it equals `hides`, and elsewhere 0."""
    return like.new_zeros(mask.shape).masked_fill(mask if hides else ~mask, -math.inf)


@primitive(_attend.backward, forms=INTERNAL)
def attention_backward(
    upstream: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float,
    output: Tensor,
    statistics: Tensor,
) -> tuple[Tensor, ...]:
    """The gradients of the query, the key and the value. The weights are worked out again."""


@fused(
    _attend.forward,
    lambda grad, wanted, query, key, value, mask, is_causal, scale, result, memo: (
        attention_backward(grad, query, key, value, mask, is_causal, scale, result, memo)
    ),
    of=("query", "key", "value"),
)
def attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> Tensor:
    """Attention a tile of scores at a time, for arguments that have the same batch dims."""
    return attention_weights(query, key, mask, is_causal, scale) @ value


def _expanded_mask(mask: Tensor, scores: tuple[int, ...]) -> Tensor:
    try:
        return mask.expand(scores)
    except RuntimeError:
        raise RuntimeError(
            f"attn_mask of shape {list(mask.shape)} does not broadcast to the scores' {list(scores)}"
        ) from None


def _attend_to(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    scale: float,
) -> Tensor:
    operands, full_mask = [query, key, value], None
    if not _attend.have_one_batch_shape(*operands):
        batch = broadcast_shapes(*[x.shape[:-2] for x in operands])
        operands = [x.expand(*batch, -1, -1) for x in operands]
    if mask is not None:
        terms = mask.to(dtypes.promote_types(query.dtype, dtypes.float32))
        full_mask = _expanded_mask(terms, (*operands[0].shape[:-1], key.size(-2)))
    learns_mask = mask is not None and mask.requires_grad
    if not (dropout_p or learns_mask) and _attend.suits_kernels(*operands):
        query, key, value = operands
        return attention(query, key, value, full_mask, is_causal, scale)
    weights = attention_weights(query, key, mask, is_causal, scale)
    if dropout_p:
        kept = weights.new_empty(weights.shape).bernoulli_(1 - dropout_p)
        weights = weights * (kept if dropout_p == 1 else kept.div_(1 - dropout_p))
    return weights @ value


def _grouped_by_key_head(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """Give the query heads that share a key head a dim of their own, along which that broadcasts."""
    if min(query.ndim, key.ndim, value.ndim) < 3:
        raise RuntimeError("enable_gqa needs a query, key and value with a dim of heads")
    heads, shared = query.size(-3), (key.size(-3), value.size(-3))
    groups = math.lcm(*shared)
    if not groups or heads % groups:
        raise RuntimeError(
            "Number of heads in key and value must divide the number of heads in query, "
            f"but they have {shared[0]}, {shared[1]} and {heads}"
        )
    if shared[0] != shared[1]:
        key, value = (x.repeat_interleave(groups // x.size(-3), -3) for x in (key, value))
    grouped = (groups, heads // groups)
    if mask is not None and mask.ndim > 2:
        mask = mask.unflatten(-3, (1, 1) if mask.size(-3) == 1 else grouped)
    return query.unflatten(-3, grouped), key.unsqueeze(-3), value.unsqueeze(-3), mask


@composite(forms=INTERNAL)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(scale * query @ key.mT + attn_mask) @ value`, over batch dims that broadcast.

    `scale` defaults to one over the root of the query's width. A bool mask is true where a query may
    see a key, and `is_causal` hides from query `i` the keys after key `i`. A query that sees no key
    gives zeros. With `enable_gqa`, each head of the key and value serves a run of query heads.
    """
    _attend.check_matrices(query, key, value)
    dtype, mask = query.dtype, attn_mask
    if mask is not None and mask.dtype not in (dtypes.bool, dtypes.float32, dtype):
        raise RuntimeError(
            f"Expected attn_mask to be bool, float32 or the query's {dtype}, but got {mask.dtype}"
        )
    if not 0 <= dropout_p <= 1:
        raise RuntimeError(f"dropout probability has to be between 0 and 1, but got {dropout_p}")
    if scale is None:
        scale = 1 / math.sqrt(query.size(-1) or 1)
    if dtype.itemsize == 2 and query.device is CPU:
        query, key, value = query.float(), key.float(), value.float()
    if mask is not None and mask.dtype is dtypes.bool:
        mask = additive_mask(mask, False, query)
    if not enable_gqa:
        return _attend_to(query, key, value, mask, dropout_p, is_causal, scale).to(dtype)
    grouped = _grouped_by_key_head(query, key, value, mask)
    return _attend_to(*grouped, dropout_p, is_causal, scale).flatten(-4, -3).to(dtype)
