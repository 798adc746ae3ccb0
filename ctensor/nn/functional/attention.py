"""Attention, alone and with the projections that split it into heads."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.nn.functional.dropouts import dropout
from ctensor.ops.attention import additive_mask, attention_weights, scaled_dot_product_attention
from ctensor.ops.products import linear

__all__ = ["multi_head_attention_forward", "scaled_dot_product_attention"]


def _check_inputs(query: Tensor, key: Tensor, value: Tensor, width: int, heads: int) -> None:
    shapes = [list(x.shape) for x in (query, key, value)]
    if query.ndim not in (2, 3) or not query.ndim == key.ndim == value.ndim:
        raise AssertionError(f"query, key and value must be all 2-D or all 3-D, but got {shapes}")
    if key.shape[:-1] != value.shape[:-1] or query.shape[1:-1] != key.shape[1:-1]:
        raise AssertionError(
            f"query, key and value must have one batch size, and the last two one length: got {shapes}"
        )
    if query.size(-1) != width:
        raise AssertionError(
            f"was expecting embedding dimension of {width}, but got {query.size(-1)}"
        )
    if heads <= 0 or width % heads:
        raise AssertionError(f"embed_dim {width} not divisible by num_heads {heads}")


def _projected(
    inputs: Sequence[Tensor],
    packed: Tensor | None,
    separate: Sequence[Tensor | None],
    bias: Tensor | None,
) -> Sequence[Tensor]:
    query, key, value = inputs
    if packed is not None and query is key is value:
        return linear(query, packed, bias).chunk(3, -1)
    weights = [x for x in separate if x is not None] if packed is None else packed.chunk(3)
    if len(weights) != 3:
        raise AssertionError(
            "attention needs in_proj_weight, or with use_separate_proj_weight all of "
            "q_proj_weight, k_proj_weight and v_proj_weight"
        )
    biases = [None] * 3 if bias is None else bias.chunk(3)
    return list(map(linear, inputs, weights, biases))


def _in_heads(x: Tensor, heads: int, static: Tensor | None = None) -> Tensor:
    """From (length, batch, width) to (batch, heads, length, width of a head)."""
    length, batch, width = x.shape
    if static is None:
        return x.reshape(length, batch, heads, width // heads).permute(1, 2, 0, 3)
    if static.ndim != 3 or static.shape[::2] != (batch * heads, width // heads):
        raise AssertionError(
            f"static_k and static_v must have the shape [{batch * heads}, S, {width // heads}], "
            f"but one has {list(static.shape)}"
        )
    return static.unflatten(0, (batch, heads))


def _additive(name: str, mask: Tensor, shapes: Sequence[tuple[int, ...]], like: Tensor) -> Tensor:
    if mask.shape not in shapes:
        expected = " or ".join(str(list(shape)) for shape in shapes)
        raise RuntimeError(f"The shape of {name} is {list(mask.shape)}, but should be {expected}")
    if mask.dtype is dtypes.bool:
        return additive_mask(mask, True, like)
    if not mask.is_floating_point():
        raise AssertionError(f"only bool and floating types of {name} are supported")
    return mask


def _joint_mask(
    attn_mask: Tensor | None, padding: Tensor | None, query: Tensor, keys: int, added_keys: int
) -> Tensor | None:
    """Both masks as one term of the scores. The keys that the layer adds are never hidden."""
    batch, heads, queries, _ = query.shape
    mask = None
    if attn_mask is not None:
        shapes = (queries, keys), (batch * heads, queries, keys)
        mask = _additive("attn_mask", attn_mask, shapes, query)
        mask = mask if mask.ndim == 2 else mask.unflatten(0, (batch, heads))
    if padding is not None:
        padding = _additive("key_padding_mask", padding, [(batch, keys)], query)[:, None, None]
        mask = padding if mask is None else mask + padding
    if mask is not None and added_keys:
        mask = ops.cat([mask, mask.new_zeros((*mask.shape[:-1], added_keys))], -1)
    return mask


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """What `MultiheadAttention` computes, for inputs of shape (length, [batch,] width).

    `static_k` and `static_v`, of shape (batch * heads, length, width of a head), take the place of
    the projected keys and values.
    """
    _check_inputs(query, key, value, embed_dim_to_check, num_heads)
    if is_causal and attn_mask is None:
        raise RuntimeError(
            "Need attn_mask if specifying the is_causal hint: "
            "Transformer.generate_square_subsequent_mask makes one"
        )
    packed = None if use_separate_proj_weight else in_proj_weight
    separate = q_proj_weight, k_proj_weight, v_proj_weight
    q, k, v = _projected((query, key, value), packed, separate, in_proj_bias)
    if query.ndim == 2:
        q, k, v = q.unsqueeze(1), k.unsqueeze(1), v.unsqueeze(1)
        key_padding_mask = None if key_padding_mask is None else key_padding_mask.unsqueeze(0)
    keys = k.size(0) if static_k is None else static_k.size(1)
    if bias_k is not None or bias_v is not None:
        if bias_k is None or bias_v is None or static_k is not None or static_v is not None:
            raise AssertionError("bias_k and bias_v go together, and not with static_k or static_v")
        k = ops.cat([k, bias_k.expand(1, k.size(1), -1)])
        v = ops.cat([v, bias_v.expand(1, v.size(1), -1)])
    q = _in_heads(q, num_heads)
    k, v = _in_heads(k, num_heads, static_k), _in_heads(v, num_heads, static_v)
    if add_zero_attn:
        k, v = (ops.cat([x, x.new_zeros((*x.shape[:2], 1, x.size(3)))], 2) for x in (k, v))

    mask = _joint_mask(attn_mask, key_padding_mask, q, keys, k.size(2) - keys)
    dropout_p = dropout_p if training else 0.0
    weights = None
    if need_weights:
        weights = attention_weights(q, k, mask, False, 1 / math.sqrt(q.size(3)))
        weights = dropout(weights, dropout_p)
        mixed = weights @ v
        weights = weights.mean(1) if average_attn_weights else weights
        weights = weights.squeeze(0) if query.ndim == 2 else weights
    elif is_causal and key_padding_mask is None:
        mixed = scaled_dot_product_attention(q, k, v, None, dropout_p, True)
    else:
        mixed = scaled_dot_product_attention(q, k, v, mask, dropout_p)
    joined = mixed.permute(2, 0, 1, 3).reshape(query.shape)
    return linear(joined, out_proj_weight, out_proj_bias), weights
