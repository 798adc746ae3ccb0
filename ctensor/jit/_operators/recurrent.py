"""Recurrent layers and cells, each of which is a single node in PyTorch's graphs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ctensor._core import Tensor
from ctensor.jit._operators.forms import adapt
from ctensor.nn.modules._recurrence import STEPS, State, Weights, input_share, run_layers
from ctensor.ops._types import Tensors


def _state_of(hx: Tensor | Tensors) -> State:
    return [hx] if isinstance(hx, Tensor) else hx


def _grouped(params: Tensors, count: int, has_biases: bool) -> list[Weights]:
    """The weights of each direction of each layer. One more than usual is a projection."""
    usual = 4 if has_biases else 2
    if count < 1 or len(params) not in (count * usual, count * (usual + 1)):
        raise RuntimeError(f"expected {count} groups of {usual} weights, but got {len(params)}")
    size = len(params) // count
    groups = [params[start : start + size] for start in range(0, len(params), size)]
    return [
        Weights(*group[:usual])._replace(projection=group[-1] if size > usual else None)
        for group in groups
    ]


def recurrent_layers(
    input: Tensor,
    hx: Tensor | Tensors,
    params: Tensors,
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
    mode: str,
) -> Sequence[Tensor]:
    weights = _grouped(params, num_layers * (1 + bidirectional), has_biases)
    input = input.transpose(0, 1) if batch_first else input
    steps, batch, _ = input.shape
    data, counts = input.flatten(0, 1), [batch] * steps
    output, state = run_layers(
        mode, data, counts, _state_of(hx), weights, bidirectional, dropout if train else 0.0
    )
    output = output.unflatten(0, (steps, batch))
    return output.transpose(0, 1) if batch_first else output, *state


def recurrent_cell(
    input: Tensor,
    hx: Tensor | Tensors,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None,
    b_hh: Tensor | None,
    mode: str,
) -> Any:
    weights = Weights(w_ih, w_hh, b_ih, b_hh)
    state = STEPS[mode](input_share(mode, input, weights), _state_of(hx), weights)
    return tuple(state) if mode == "LSTM" else state[0]


for _mode in STEPS:
    adapt(_mode.lower(), recurrent_layers, mode=_mode)
    adapt(f"{_mode.lower()}_cell", recurrent_cell, mode=_mode)
