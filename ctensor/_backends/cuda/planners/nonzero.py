"""The two kernels behind `nonzero`. The mask is contiguous, and `counts` has an int64 for each block."""

from __future__ import annotations

from ctensor import dtypes
from ctensor._backends.cuda.plan import Launch, Operand, Request, Word, blocks_for, plans
from ctensor._backends.cuda.planners.layout import (
    divisor_words,
    index_bits,
    merged_dims,
    operands_of,
)

THREADS = 256
TILE = 16 * THREADS
MAX_DIMS = 64


def _mask_words(mask: Operand, counts: Operand) -> list[Word]:
    return [mask.data, mask.numel, TILE * blocks_for(mask.numel, TILE * counts.numel)]


@plans("count_true", [dtypes.bool])
def _plan_count(request: Request) -> list[Launch]:
    counts, mask = operands_of(request)
    words = [counts.data, *_mask_words(mask, counts)]
    return [Launch("nonzero::count", (counts.numel,), (THREADS,), words)]


@plans("locate_true", [dtypes.bool])
def _plan_locate(request: Request) -> list[Launch]:
    out, counts, mask = operands_of(request)
    bits, rank = index_bits(merged_dims([mask])), len(mask.shape)
    sizes = (*mask.shape, *[1] * (MAX_DIMS - rank))
    words = [out.data, out.shape[0], counts.data, *_mask_words(mask, counts), rank]
    words += [word for size in sizes for word in divisor_words(size, bits)]
    return [Launch(f"nonzero::compact<uint{bits}_t>", (counts.numel,), (THREADS,), words)]
