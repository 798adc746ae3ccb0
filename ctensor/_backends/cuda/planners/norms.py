"""Layer, batch and group norm, and their gradients. The operands are contiguous."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ctensor._backends.cuda.plan import (
    FLOATS,
    Address,
    Hardware,
    Integer,
    Launch,
    Operand,
    Real,
    Request,
    Scratch,
    Word,
    plans,
)
from ctensor._backends.cuda.planners import teams
from ctensor._backends.cuda.planners.layout import (
    divisor_words,
    operands_of,
    pack_size,
    pointers_to,
)
from ctensor._backends.cuda.planners.teams import BLOCK, FEW_ROUNDS, WARP, Teams, blocks_per_line

# The most that the `Moments` and the `Sums` of norms.cuh take.
_MOMENTS_BYTES, _SUMS_BYTES = 24, 16
_SHAPE_PARAMS = range(5)


def _width(run: int, input: Operand, *others: Operand | None) -> int:
    """Operands move in packs only if every `run` of elements starts with one."""
    pack = pack_size([input])
    is_aligned = all(operand is None or operand.aligned for operand in (input, *others))
    return pack if is_aligned and run % pack == 0 else 1


def _bits(input: Operand) -> int:
    return 32 if input.numel < 2**30 else 64


def _along_rows(
    kernel: str, operands: Sequence[Operand], rows: int, parameter: Operand | None,
    hardware: Hardware, *more: Word,
) -> Launch:  # fmt: skip
    input = operands[2]
    length = input.numel // rows
    team = teams.rows(rows, length, _width(length, input, *operands), hardware, BLOCK)
    types = f"{input.c_type}, {(parameter or input).c_type}, {team.c_type}, uint{_bits(input)}_t"
    arguments = [*pointers_to(*operands), rows, length, Integer(0), *more]
    return Launch(f"layer_norm::{kernel}<{types}>", (team.blocks,), team.block, arguments)


@plans("layer_norm", FLOATS)
def _layer_norm(request: Request) -> list[Launch]:
    _, statistics, _, weight, bias = operands = operands_of(request)
    rows = statistics.shape[1]
    return [_along_rows("forward", operands, rows, weight or bias, request.hardware, Real(1))]


@plans("layer_norm_backward", FLOATS)
def _layer_norm_backward(request: Request) -> list[Launch]:
    by_input, by_weight, by_bias, grad, input, statistics, weight = operands_of(request)
    rows, operands = statistics.shape[1], (by_input, grad, input, statistics, weight)
    steps = [_along_rows("backward", operands, rows, weight, request.hardware)]
    if request.operands[1] is None:
        return steps

    length = input.numel // rows
    width = _width(length, input, grad)
    team = teams.columns(length, rows, width, request.hardware, BLOCK, FEW_ROUNDS)
    count = blocks_per_line(team, input, request.hardware)
    shares = Address(Scratch(length * count * _SUMS_BYTES)) if count > 1 else 0
    results = [*pointers_to(by_weight, by_bias), shares]
    kernel = f"layer_norm::column_sums<{input.c_type}, {team.c_type}, uint{_bits(input)}_t>"
    arguments = [*results, *pointers_to(grad, input, statistics), rows, length, 0]
    steps.append(Launch(kernel, (team.blocks, count), team.block, arguments))
    if count > 1:
        kernel = f"layer_norm::finish_columns<{statistics.c_type}>"
        steps.append(Launch(kernel, (length,), (WARP,), [*results, count]))
    return steps


class _Parts(NamedTuple):
    """The `Parts` of channel_norm.cu, and how threads share them out."""

    input: Operand
    words: list[int]
    team: Teams
    shares: int

    @classmethod
    def of(
        cls, request: Request, count: int, run: int, input: Operand, *others: Operand | None
    ) -> _Parts:
        length = input.numel // count
        choose, packed = (teams.columns, count) if run == 1 else (teams.rows, run)
        width = _width(packed, input, *others)
        team = choose(count, length, width, request.hardware, BLOCK, FEW_ROUNDS)
        words = [count, length, *divisor_words(run, _bits(input))]
        return cls(input, words, team, blocks_per_line(team, input, request.hardware))

    def launch(self, kernel: str, arguments: Sequence[Word]) -> Launch:
        types = f"{self.input.c_type}, {self.team.c_type}, uint{_bits(self.input)}_t"
        grid, block = (self.team.blocks, self.shares), self.team.block
        return Launch(f"channel_norm::{kernel}<{types}>", grid, block, [*arguments, *self.words])


@plans("channel_moments", FLOATS, reads=_SHAPE_PARAMS)
def _channel_moments(request: Request) -> list[Launch]:
    *written, input = operands_of(request)
    _, lines, strips, inner, _ = request.params
    parts = _Parts.of(request, lines, strips * inner, input)
    results = [*pointers_to(*written), Real(5)]
    if parts.shares == 1:
        return [parts.launch("moments", [*results, 0, input.data])]
    shares = Address(Scratch(lines * parts.shares * _MOMENTS_BYTES))
    finish = f"channel_norm::finish_moments<{written[0].c_type}>"
    return [
        parts.launch("moments", [*results, shares, input.data]),
        Launch(finish, (lines,), (WARP,), [*results, shares, parts.shares]),
    ]


def _known(request: Request, mean: Operand, variance: Operand, weight: Operand) -> list[Word]:
    _, _, strips, _, channels = request.params
    return [*pointers_to(mean, variance, weight), strips, channels, Real(5)]


@plans("channel_norm", FLOATS, reads=_SHAPE_PARAMS)
def _channel_norm(request: Request) -> list[Launch]:
    out, input, mean, variance, weight, bias = operands_of(request)
    _, lines, strips, inner, _ = request.params
    parts = _Parts.of(request, lines * strips, inner, input, out)
    known = _known(request, mean, variance, weight)
    return [parts.launch("forward", [out.data, input.data, *known, *pointers_to(bias)])]


@plans("channel_norm_backward", FLOATS, reads=_SHAPE_PARAMS)
def _channel_norm_backward(request: Request) -> list[Launch]:
    by_weight, by_bias, by_input, grad, input, mean, variance, weight = operands_of(request)
    _, lines, strips, inner, _ = request.params
    parts = _Parts.of(request, lines * strips, inner, input, grad, by_input)
    known = _known(request, mean, variance, weight)
    shares = Address(Scratch(lines * strips * parts.shares * _SUMS_BYTES))
    of_lines = Address(Scratch(lines * _SUMS_BYTES))
    across = min(teams.power_of_two_from(parts.shares), WARP)
    down = min(max(teams.power_of_two_from(strips), WARP // across), BLOCK // across)
    results = [by_weight.data, by_bias.data, of_lines, shares, parts.shares, *known]
    steps = [
        parts.launch("strip_sums", [shares, grad.data, input.data, *known]),
        Launch(f"channel_norm::finish_sums<{mean.c_type}>", (lines,), (across, down), results),
    ]
    if request.operands[2] is not None:
        arguments = [*pointers_to(by_input, grad, input), of_lines, Integer(6), *known]
        steps.append(parts.launch("backward", arguments))
    return steps
