"""Attention, and the gates of recurrent layers."""

import numpy as np

from op_samples.arguments import FLOATS, Given, Small, X
from op_samples.table import entry

WIDE_FLOATS = ("float32", "float64")


def attention(query, key, value, attn_mask=None, is_causal=False, scale=None, enable_gqa=False):
    if enable_gqa:
        key, value = (x.repeat(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    weights = np.exp(query @ key.swapaxes(-1, -2) * (scale or query.shape[-1] ** -0.5))
    if attn_mask is not None:
        weights = weights * (attn_mask if attn_mask.dtype == bool else np.exp(attn_mask))
    weights = np.tril(weights) if is_causal else weights
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300) @ value


QUERIES, KEYS, VALUES = Small(5, 2), Small(3, 2), Small(3, 1)
SEEN = Given([[1, 0, 1], [0, 0, 0], [0, 1, 1], [1, 1, 1], [0, 0, 1]], "bool")

entry(
    "nn.functional.scaled_dot_product_attention", attention,
    (QUERIES, Small(2, 3, 2), VALUES, {"is_causal": True}), (QUERIES, KEYS, KEYS, SEEN),
    (Small(2, 2), KEYS, VALUES, Small(2, 3), {"scale": 2.0}), (QUERIES, X(0, 2), X(0, 1)),
    (Small(2, 5, 1), Small(1, 2, 1), Small(1, 2, 1), {"enable_gqa": True}), dtypes=FLOATS,
)  # fmt: skip
entry(
    "ops.attention.attention", attention,
    (Small(2, 2), KEYS, VALUES, Small(2, 3, constant=True), True, 0.5), dtypes=WIDE_FLOATS,
)  # fmt: skip


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm_gates(gates, cell):
    input, forget, candidate, output = np.split(gates, 4, 1)
    cell = sigmoid(forget) * cell + sigmoid(input) * np.tanh(candidate)
    return np.stack([sigmoid(output) * np.tanh(cell), cell])


def lstm_sequence(shares, hidden, cell, weight):
    states = [(hidden, cell)]
    for share in shares:
        states.append(lstm_gates(share + states[-1][0] @ weight.T, states[-1][1]))
    return np.stack(states[1:], 1)


def gru_gates(of_input, of_hidden, hidden):
    reset, update, _ = np.split(sigmoid(of_input + of_hidden), 3, 1)
    candidate = np.tanh(np.split(of_input, 3, 1)[2] + reset * np.split(of_hidden, 3, 1)[2])
    return (1 - update) * candidate + update * hidden


entry("ops.recurrent.lstm_gates", lstm_gates, (X(2, 8), X(2, 2)), (X(0, 4), X(0, 1)), dtypes=FLOATS)
entry(
    "ops.recurrent.lstm_sequence", lstm_sequence, (X(3, 1, 8), X(1, 2), X(1, 2), Small(8, 2)),
    dtypes=WIDE_FLOATS,
)  # fmt: skip
entry("ops.recurrent.gru_gates", gru_gates, (X(2, 6), X(2, 6), X(2, 2)), dtypes=FLOATS)
