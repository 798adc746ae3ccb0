"""Evenly spaced numbers."""

from __future__ import annotations

from ctensor._backends.cuda.plan import (
    EVERY_DTYPE,
    Integer,
    Launch,
    Real,
    Request,
    blocks_for,
    plans,
)
from ctensor._backends.cuda.planners.layout import operands_of, pack_size

THREADS = 256


@plans("arange", EVERY_DTYPE, reads=[0])
def _plan(request: Request) -> list[Launch]:
    (out,), (is_whole,) = operands_of(request), request.params
    count = pack_size([out]) if out.aligned else 1
    numbers = [Integer(place) if is_whole else Real(place) for place in (1, 2, 3)]
    kernel = f"ranges::arange<{out.c_type}, {count}, {'int64_t' if is_whole else 'double'}>"
    grid = (blocks_for(out.numel, THREADS * count),)
    return [Launch(kernel, grid, (THREADS,), [out.data, out.numel, *numbers])]
