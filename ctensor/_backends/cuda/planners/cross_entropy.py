"""Losses on class indices, and their gradients. Params: [reduction, ignore_index]."""

from __future__ import annotations

import functools

from ctensor._backends.cuda.plan import (
    FLOATS,
    Address,
    FaultRecord,
    Integer,
    Launch,
    Operand,
    Request,
    Scratch,
    Word,
    blocks_for,
    plans,
)
from ctensor._backends.cuda.planners import teams
from ctensor._backends.cuda.planners.layout import pointers_to
from ctensor._backends.cuda.planners.softmax import index_type, teams_along
from ctensor._backends.cuda.planners.teams import BLOCK, Teams

_NONE, _MEAN = 0, 1
_TOTAL_BYTES = 16
# One block that takes its rows in so many turns is done sooner than two launches would be.
_FEW_TURNS = 4
# Every block can add up the weights of so many rows itself.
_FEW_ROWS = 1024


def _batch(request: Request) -> tuple[Operand, list[Word]]:
    """The logits, and the `Batch` of cross_entropy.cu."""
    *_, logits, target, weight = request.operands
    assert logits is not None
    pointers = pointers_to(logits, target, weight)
    return logits, [*pointers, *logits.shape, *request.params, Integer(1), FaultRecord()]


def _launch(kernel: str, logits: Operand, team: Teams, arguments: list[Word]) -> Launch:
    instance = f"cross_entropy::{kernel}<{logits.c_type}, {team.c_type}, {index_type(logits)}>"
    return Launch(instance, (team.blocks,), team.block, arguments)


def _row_teams(operands: list[Operand], request: Request) -> Teams:
    """A block has sums of its own to make, so there are only enough to keep the load even."""
    team = teams_along(1, operands, request.hardware)
    return team._replace(blocks=min(team.blocks, 4 * teams.busy_threads(request.hardware) // BLOCK))


@plans("cross_entropy", FLOATS, reads=[0])
def _forward(request: Request) -> list[Launch]:
    out, (reduction,) = request.operands[0], request.params
    assert out is not None
    logits, batch = _batch(request)
    team = _row_teams([logits], request)
    if reduction == _NONE or team.blocks == 1:
        return [_launch("forward", logits, team, [out.data, 0, *batch])]

    members = team.block[0]
    rows_at_once = min(teams.MAX_ROW_THREADS // members, teams.power_of_two_from(logits.shape[0]))
    if blocks_for(logits.shape[0], rows_at_once) * team.rounds <= _FEW_TURNS:
        team = team._replace(block=(members, rows_at_once), blocks=1)
        return [_launch("forward", logits, team, [out.data, 0, *batch])]

    partials = Address(Scratch(team.blocks * _TOTAL_BYTES))
    first = _launch("forward", logits, team, [out.data, partials, *batch])
    return [first, _finish(out, partials, team.blocks, reduction)]


def _finish(out: Operand, partials: Address, count: int, reduction: int) -> Launch:
    arguments = [out.data, partials, count, reduction]
    return Launch(f"cross_entropy::finish<{out.c_type}>", (1,), (BLOCK,), arguments)


@plans("nll_loss", FLOATS, reads=[0])
def _nll_forward(request: Request) -> list[Launch]:
    out, (reduction,) = request.operands[0], request.params
    assert out is not None
    logits, batch = _batch(request)
    kernel, rows = f"cross_entropy::nll_forward<{logits.c_type}>", logits.shape[0]
    if rows <= _FEW_TURNS * teams.MAX_ROW_THREADS:
        threads = min(teams.power_of_two_from(max(rows, teams.WARP)), teams.MAX_ROW_THREADS)
        return [Launch(kernel, (1,), (threads,), [out.data, 0, *batch])]

    blocks = min(blocks_for(rows, BLOCK), teams.busy_threads(request.hardware) // BLOCK)
    partials = Address(Scratch(blocks * _TOTAL_BYTES))
    first = Launch(kernel, (blocks,), (BLOCK,), [out.data, partials, *batch])
    return [first] if reduction == _NONE else [first, _finish(out, partials, blocks, reduction)]


def _backward(kernel: str, request: Request) -> list[Launch]:
    out, grad = request.operands[:2]
    assert out is not None
    assert grad is not None
    logits, batch = _batch(request)
    team, rows = _row_teams([logits, out], request), logits.shape[0]
    if request.params[0] != _MEAN or rows <= _FEW_ROWS:
        return [_launch(kernel, logits, team, [out.data, grad.data, 0, 0, *batch])]

    blocks = min(blocks_for(rows, _FEW_ROWS), BLOCK)
    weights = Address(Scratch(blocks * _TOTAL_BYTES))
    summing = f"cross_entropy::sum_weights<{logits.c_type}>"
    return [
        Launch(summing, (blocks,), (BLOCK,), [weights, *batch]),
        _launch(kernel, logits, team, [out.data, grad.data, weights, blocks, *batch]),
    ]


plans("cross_entropy_backward", FLOATS, reads=[0])(functools.partial(_backward, "backward"))
plans("nll_loss_backward", FLOATS, reads=[0])(functools.partial(_backward, "nll_backward"))
