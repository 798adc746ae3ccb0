"""Attention and its gradients. A block takes one square's worth of a head's queries or keys."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

from ctensor import dtypes
from ctensor._backends.cuda.plan import (
    FLOATS,
    Integer,
    Launch,
    Operand,
    Real,
    Request,
    Word,
    blocks_for,
    plans,
    temporary,
)
from ctensor._backends.cuda.planners.layout import batch_of, layout_of, merged_dims

# These follow the `Place` of attention.cu, and the `SPAN` and `SIDE` of squares.cuh.
_STATISTICS, _QUERY, _KEY, _VALUE, _PLACES = 1, 2, 3, 4, 11
_BLOCK = (16, 16)


def _side(operand: Operand) -> int:
    return 32 if operand.dtype is dtypes.float64 else 64


def _launch(kernel: str, given: Sequence[Operand | None], owned: int) -> Launch:
    """The blocks share out the rows of the operand at `owned`."""
    operands = [*given, *[None] * (_PLACES - len(given))]
    query, value, rows = (cast(Operand, operands[i]) for i in (_QUERY, _VALUE, owned))
    matrices: list[Word] = []
    for x in operands:
        matrices += [0] * 5 if x is None else [x.data, *x.shape[-2:], *x.strides[-2:]]
    batches = [query._replace(shape=(), strides=()) if x is None else batch_of(x) for x in operands]
    dims, heads = merged_dims(batches), math.prod(query.shape[:-2])
    rank, side = 4 * blocks_for(len(dims), 4), _side(query)
    squares = blocks_for(max(query.shape[-1], value.shape[-1]), side)
    arguments = [*matrices, *layout_of(dims, 64, rank).words, heads, Integer(0), Real(1)]
    grid = (heads * blocks_for(rows.shape[-2], side),)
    return Launch(
        f"attention::{kernel}<{query.c_type}, {squares}, {rank}>", grid, _BLOCK, arguments
    )


@plans("attention", FLOATS)
def _forward(request: Request) -> list[Launch]:
    return [_launch("forward", request.operands, _QUERY)]


@plans("attention_backward", FLOATS)
def _backward(request: Request) -> list[Launch]:
    grads, of_forward = request.operands[:4], request.operands[4:]
    statistics = cast(Operand, of_forward[_STATISTICS])
    operands = [*of_forward, *grads, temporary(statistics.dtype, (*statistics.shape[:-1], 1))]
    return [
        _launch("query_gradients", operands, _QUERY),
        _launch("key_and_value_gradients", operands, _KEY),
    ]
