"""Random numbers. The only operand is the contiguous result.

In place of the CPU's state operand, the params start with a generator's seed and offset.
"""

from __future__ import annotations

import functools

from ctensor import dtypes
from ctensor._backends.cuda.plan import (
    EVERY_DTYPE,
    FLOATS,
    Address,
    Integer,
    Launch,
    Real,
    Request,
    Scratch,
    Step,
    Word,
    blocks_for,
    plans,
)

THREADS = 256
BLOCKS_PER_MULTIPROCESSOR = 32
STREAMS = (Integer(0), Integer(1))  # the `RandomStreams` of philox.cuh

# These two are as in permutation.cu.
SHORT, SCAN_THREADS = 1024, 1024
MEAN_BUCKET_SIZE = 64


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
    count, block = out.numel, (THREADS,)
    each_index = (blocks_for(count, THREADS),)
    if count <= SHORT:
        return [Launch("permutation::sort_short", each_index, block, [out.data, count, *STREAMS])]
    bucket_count = blocks_for(count, MEAN_BUCKET_SIZE)
    entries, counters = Address(Scratch(16 * count)), Address(Scratch(8 * bucket_count))
    buckets: list[Word] = [entries, counters, count, bucket_count, *STREAMS]
    return [
        Launch("permutation::clear", (blocks_for(bucket_count, THREADS),), block, buckets),
        Launch("permutation::count_sizes", each_index, block, buckets),
        Launch("permutation::find_starts", (1,), (min(bucket_count, SCAN_THREADS),), buckets),
        Launch("permutation::deal", each_index, block, buckets),
        Launch("permutation::sort_buckets", each_index, block, [*buckets, out.data]),
    ]
