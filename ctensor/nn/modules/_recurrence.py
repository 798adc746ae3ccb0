"""The steps of the recurrent layers, and the loop that takes them along a batch of sequences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ctensor import ops
from ctensor._core import Tensor
from ctensor.nn import functional as F
from ctensor.ops.products import linear
from ctensor.ops.recurrent import gru_gates, lstm_gates, lstm_sequence

# The hidden state, and for an LSTM then the cell state. Each has a row for each sequence.
State = Sequence[Tensor]


class Weights(NamedTuple):
    input: Tensor
    hidden: Tensor
    input_bias: Tensor | None = None
    hidden_bias: Tensor | None = None
    projection: Tensor | None = None


# A step takes the input's share of the gates. Under autocast the products come out narrower than the
# state, which keeps its own dtype.
Step = Callable[[Tensor, State, Weights], State]


def _tanh_step(share: Tensor, state: State, weights: Weights) -> State:
    return (linear(state[0], weights.hidden, share).tanh(),)


def _relu_step(share: Tensor, state: State, weights: Weights) -> State:
    return (linear(state[0], weights.hidden, share).relu(),)


def _lstm_step(share: Tensor, state: State, weights: Weights) -> State:
    hidden, cell = state
    hidden, cell = lstm_gates(linear(hidden, weights.hidden, share).to(cell.dtype), cell).unbind()
    return hidden if weights.projection is None else linear(hidden, weights.projection), cell


def _gru_step(share: Tensor, state: State, weights: Weights) -> State:
    (hidden,) = state
    own_share = linear(hidden, weights.hidden, weights.hidden_bias)
    return (gru_gates(share.to(hidden.dtype), own_share.to(hidden.dtype), hidden),)


STEPS: dict[str, Step] = {
    "RNN_TANH": _tanh_step,
    "RNN_RELU": _relu_step,
    "LSTM": _lstm_step,
    "GRU": _gru_step,
}
GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "LSTM": 4, "GRU": 3}


def mode_for(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"Unknown nonlinearity '{nonlinearity}'. Select from 'tanh' or 'relu'.")
    return f"RNN_{nonlinearity.upper()}"


def input_share(mode: str, input: Tensor, weights: Weights) -> Tensor:
    """It includes the hidden bias, except in a GRU, whose reset gate scales a part of that."""
    bias = weights.input_bias
    if bias is not None and weights.hidden_bias is not None and mode != "GRU":
        bias = bias + weights.hidden_bias
    return linear(input, weights.input, bias)


def run_layers(
    mode: str,
    data: Tensor,
    counts: list[int],
    first: State,
    layers: Sequence[Weights],
    bidirectional: bool,
    dropout: float,
) -> tuple[Tensor, State]:
    """`run` through a stack. `layers` and the states have an entry for each direction of each layer."""
    if not counts:
        raise RuntimeError("Expected sequence length to be larger than 0 in RNN")
    outputs, last = [], []
    for place, weights in enumerate(layers):
        backwards = bidirectional and place % 2 == 1
        output, state = run(mode, data, counts, [x[place] for x in first], weights, backwards)
        outputs.append(output)
        last.append(state)
        if backwards or not bidirectional:
            data = ops.cat(outputs, 1) if bidirectional else output
            outputs = []
            if place + 1 < len(layers):
                data = F.dropout(data, dropout)
    return data, [ops.stack(parts) for parts in zip(*last, strict=True)]


def run(
    mode: str, data: Tensor, counts: list[int], first: State, weights: Weights, backwards: bool
) -> tuple[Tensor, State]:
    """Every step's hidden state, and each sequence's last state.

    `data` and the hidden states are packed: step `t` has a row for the first `counts[t]` sequences.
    """
    all_shares = input_share(mode, data, weights)
    # Autocast would otherwise convert this again at every step.
    weights = weights._replace(hidden=weights.hidden.to(all_shares.dtype))
    if mode == "LSTM" and weights.projection is None and counts[0] == counts[-1]:
        return _run_lstm(
            all_shares.unflatten(0, (len(counts), counts[0])), first, weights, backwards
        )
    step, shares = STEPS[mode], all_shares.split(counts)
    order = -1 if backwards else 1
    active = counts[-1 if backwards else 0]
    state: State = [part[:active] for part in first]
    outputs, finished = [], []
    for share, count in zip(shares[::order], counts[::order], strict=True):
        if count < active:
            finished.append([part[count:] for part in state])
            state = [part[:count] for part in state]
        elif count > active:
            state = _joined([state, [part[active:count] for part in first]])
        state, active = step(share, state, weights), count
        outputs.append(state[0])
    return ops.cat(outputs[::order]), _joined([state, *finished[::-1]]) if finished else state


def _run_lstm(
    shares: Tensor, first: State, weights: Weights, backwards: bool
) -> tuple[Tensor, State]:
    hidden, cell = (part.to(shares.dtype) for part in first)
    states = lstm_sequence(shares.flip(0) if backwards else shares, hidden, cell, weights.hidden)
    # The backward pass needs the states, so the caller gets a copy that it is free to change.
    outputs = states[0].flip(0) if backwards else states[0].clone()
    return outputs.flatten(0, 1), states[:, -1].unbind()


def _joined(states: Sequence[State]) -> State:
    return [ops.cat(parts) for parts in zip(*states, strict=True)]
