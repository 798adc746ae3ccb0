"""Softmax, its logarithm and their gradients. The operands are contiguous and of one shape."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from ctensor._backends.cuda.plan import FLOATS, Hardware, Launch, Operand, Request, plans
from ctensor._backends.cuda.planners import teams
from ctensor._backends.cuda.planners.layout import index_bits, merged_dims, operands_of, pack_size
from ctensor._backends.cuda.planners.teams import Teams


def teams_along(dim: int, operands: Sequence[Operand], hardware: Hardware) -> Teams:
    shape = operands[0].shape
    length, inner = shape[dim], math.prod(shape[dim + 1 :])
    count = operands[0].numel // length
    pack = pack_size(operands) if all(operand.aligned for operand in operands) else 1
    if inner == 1:
        width = teams.row_width(length, pack)
        return teams.rows(count, length, width, hardware, teams.MAX_ROW_THREADS)
    width = pack if inner % pack == 0 else 1
    return teams.columns(count, length, width, hardware, teams.MAX_COLUMN_THREADS)


def index_type(operand: Operand) -> str:
    return f"uint{index_bits(merged_dims([operand]))}_t"


def _plan(kernel: str, is_log: str, request: Request) -> list[Launch]:
    operands = operands_of(request)
    out, (dim,) = operands[0], request.params
    team = teams_along(dim, operands, request.hardware)
    lines = (out.numel // out.shape[dim], out.shape[dim], math.prod(out.shape[dim + 1 :]))
    instance = f"softmax::{kernel}<{out.c_type}, {is_log}, {team.c_type}, {index_type(out)}>"
    arguments = [*(operand.data for operand in operands), *lines]
    return [Launch(instance, (team.blocks,), team.block, arguments)]


for _name, _kernel, _is_log in [
    ("softmax", "forward", "false"),
    ("log_softmax", "forward", "true"),
    ("softmax_backward", "backward", "false"),
    ("log_softmax_backward", "backward", "true"),
]:
    plans(_name, FLOATS, reads=[0])(functools.partial(_plan, _kernel, _is_log))
