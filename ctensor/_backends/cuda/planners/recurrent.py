"""The gates of one step of an LSTM or a GRU. The operands are contiguous, and the last is a state."""

from __future__ import annotations

import functools

from ctensor._backends.cuda.plan import FLOATS, Launch, Request, blocks_for, plans
from ctensor._backends.cuda.planners.layout import operands_of

_BLOCK = 128
_MOST_BLOCKS_ALONG_Y = 65535


def _plan(formula: str, request: Request) -> list[Launch]:
    operands = operands_of(request)
    rows, width = operands[-1].shape
    instance = f"recurrent::step<{operands[0].c_type}, formulas::{formula}, {len(operands)}>"
    grid = blocks_for(width, _BLOCK), min(rows, _MOST_BLOCKS_ALONG_Y)
    return [Launch(instance, grid, (_BLOCK,), [*(x.data for x in operands), rows, width])]


for _name, _formula in [
    ("lstm_gates", "Lstm"),
    ("lstm_gates_backward", "LstmBackward"),
    ("gru_gates", "Gru"),
    ("gru_gates_backward", "GruBackward"),
]:
    plans(_name, FLOATS)(functools.partial(_plan, _formula))
