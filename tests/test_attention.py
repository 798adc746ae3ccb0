"""The attention kernels on both sides of every tile's edge, and what the attention layers refuse."""

import math

import numpy as np
import pytest

import ctensor as ct
import ctensor.nn.functional as F
from ctensor import nn
from ctensor.ops.attention import attention_weights

TOLERANCES = {ct.float32: 2e-5, ct.float64: 1e-12}


def normal(*shape, dtype=ct.float64):
    return ct.from_numpy(np.random.default_rng(shape).normal(size=shape)).to(dtype)


def split_heads(length, width, heads=2):
    return normal(2, length, heads, width).transpose(1, 2)


def with_gradients(function, inputs, dtype):
    inputs = [x.to(dtype).detach().requires_grad_() for x in inputs]
    result = function(*inputs)
    return result.detach(), *ct.autograd.grad(result, inputs, normal(*result.shape, dtype=dtype))


def assert_agrees(inputs, dtype, mask=None, is_causal=False):
    def tiled(*inputs):
        terms = None if mask is None else mask.to(dtype)
        result = F.scaled_dot_product_attention(*inputs, terms, is_causal=is_causal)
        assert result.grad_fn.name() == "AttentionBackward0"
        return result

    def defined(query, key, value):
        return attention_weights(query, key, mask, is_causal, query.size(-1) ** -0.5) @ value

    found, expected = (
        with_gradients(tiled, inputs, dtype),
        with_gradients(defined, inputs, ct.float64),
    )
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), TOLERANCES[dtype], TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    ("queries", "keys", "width", "value_width"),
    [(5, 1, 1, 1), (16, 16, 8, 8), (33, 129, 7, 19), (64, 128, 16, 16), (65, 40, 9, 3),
     (200, 300, 17, 17), (300, 161, 4, 32), (7, 9, 300, 270)],
)  # fmt: skip
def test_sizes(queries, keys, width, value_width, is_causal, dtype):
    inputs = split_heads(queries, width), -split_heads(keys, width), split_heads(keys, value_width)
    assert_agrees(inputs, dtype, is_causal=is_causal)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("shape", [(70, 150), (2, 1, 1, 150), (2, 70, 1), (150,)])
def test_masks(shape, is_causal):
    mask = normal(*shape).masked_fill(normal(*shape) > 0.3, -math.inf)
    inputs = split_heads(70, 8), split_heads(150, 8), split_heads(150, 5)
    assert_agrees(inputs, ct.float32, mask, is_causal)
    assert_agrees(inputs, ct.float64, mask.masked_fill(ct.arange(shape[-1]) < 130, -math.inf))


def test_a_row_masked_by_a_huge_number_has_the_gradients_of_a_mean():
    mask = ct.zeros(6, 9, dtype=ct.float64)
    mask[2] = ct.finfo(ct.float64).min
    assert_agrees((normal(6, 4), normal(9, 4), normal(9, 3)), ct.float64, mask)


def test_any_strides_and_broadcast_batches():
    inputs = normal(3, 1, 9, 70).mT, normal(2, 40, 18)[..., ::2], normal(11, 40).mT
    assert_agrees(inputs, ct.float32, normal(40, 70).mT)


def test_nan_reaches_only_the_queries_that_see_it():
    query, key = normal(9, 4), normal(8, 4)
    key[6] = math.nan
    result = F.scaled_dot_product_attention(query, key, normal(8, 1), is_causal=True)
    assert result.isnan().flatten().tolist() == [False] * 6 + [True] * 3


def test_heads_are_joined_again_without_a_copy():
    query, key, value = (x.transpose(1, 2) for x in normal(2, 6, 3, 4, 8).unbind(2))
    assert F.scaled_dot_product_attention(query, key, value).transpose(1, 2).is_contiguous()


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(("queries", "keys"), [(300, 270), (130, 400)])
def test_results_do_not_depend_on_the_number_of_threads(queries, keys, is_causal):
    def attend(*inputs):
        return F.scaled_dot_product_attention(*inputs, is_causal=is_causal)

    inputs, results = [normal(n, 20) for n in (queries, keys, keys)], []
    for threads in 1, 3:
        ct.set_num_threads(threads)
        results.append(with_gradients(attend, inputs, ct.float32))
    assert all(map(ct.equal, *results))


def test_an_encoder_recognises_only_a_causal_mask():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 4, dropout=0), 1).double()
    causal, x = nn.Transformer.generate_square_subsequent_mask(6), normal(6, 2, 4)
    for mask in causal, causal.isinf(), causal.T, causal.triu(2):
        assert ct.allclose(encoder(x, mask), encoder(x, mask, is_causal=False))


X = ct.ones(3, 2, 4)
REFUSALS = {
    "same floating-point dtype": lambda: F.scaled_dot_product_attention(X, X, X.double()),
    "key of shape": lambda: F.scaled_dot_product_attention(X, X.mT, X),
    "does not broadcast": lambda: F.scaled_dot_product_attention(X, X, X, ct.ones(5, 3, 2, 2)),
    "attn_mask to be bool": lambda: F.scaled_dot_product_attention(X, X, X, X.long()),
    "dropout probability": lambda: F.scaled_dot_product_attention(X, X, X, dropout_p=2),
    "must divide": lambda: F.scaled_dot_product_attention(X, X[:2], X[:2], enable_gqa=True),
    "divisible": lambda: nn.MultiheadAttention(4, 3),
    "one batch size": lambda: nn.MultiheadAttention(4, 2)(X, X[:, :1], X[:, :1]),
    "shape of key_padding_mask": lambda: nn.MultiheadAttention(4, 2)(X, X, X, ct.ones(3, 2)),
    "Need attn_mask": lambda: nn.MultiheadAttention(4, 2)(X, X, X, is_causal=True),
    "relu/gelu": lambda: nn.TransformerEncoderLayer(4, 2, activation="tanh"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause(message):
    with pytest.raises((RuntimeError, AssertionError), match=message):
        REFUSALS[message]()
