"""Random numbers. The only operand is the contiguous result.

In place of the CPU's state operand, the params start with a generator's seed and offset.
"""

from __future__ import annotations

import functools

from ctensor import dtypes
from ctensor._backends.cuda.plan import (
    EVERY_DTYPE,
    FLOATS,
    Integer,
    Launch,
    Real,
    Request,
    Step,
    Word,
    blocks_for,
    plans,
    temporary,
)
from ctensor._backends.cuda.planners.sort import sorting_steps

THREADS = 256
BLOCKS_PER_MULTIPROCESSOR = 32
STREAMS = (Integer(0), Integer(1))  # the `RandomStreams` of philox.cuh


def _plan_fill(kernel: str, params: tuple[Word, ...], request: Request) -> list[Step]:
    (out,) = request.operands
    assert out is not None
    # The kernel loops over whatever its grid leaves.
    most_blocks = BLOCKS_PER_MULTIPROCESSOR * request.hardware.multiprocessors
    grid = (min(blocks_for(out.numel, 4 * THREADS), most_blocks),)
    arguments = [out.data, out.numel, *STREAMS, *params]
    return [Launch(f"random::{kernel}<{out.c_type}>", grid, (THREADS,), arguments)]


plans("uniform", FLOATS)(functools.partial(_plan_fill, "uniform", (Real(2), Real(3))))
plans("normal", FLOATS)(functools.partial(_plan_fill, "normal", (Real(2), Real(3))))
plans("exponential", FLOATS)(functools.partial(_plan_fill, "exponential", (Real(2),)))
plans("bernoulli", EVERY_DTYPE)(functools.partial(_plan_fill, "bernoulli", (Real(2),)))
plans("random_integers", EVERY_DTYPE)(
    functools.partial(_plan_fill, "integers", (Integer(2), Integer(3)))
)


@plans("randperm", [dtypes.int64])
def _plan_permutation(request: Request) -> list[Step]:
    (out,) = request.operands
    assert out is not None
    # Sorting 64 random bits for each position: two are almost never alike.
    keys = temporary(dtypes.int64, out.shape)
    return [
        *_plan_fill("integers", (0, 0), request._replace(operands=[keys])),
        *sorting_steps(out, keys, 0),
    ]
