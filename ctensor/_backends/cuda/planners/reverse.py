"""Reversing the last dim of a contiguous tensor."""

from __future__ import annotations

from ctensor._backends.cuda.plan import EVERY_DTYPE, Launch, Request, blocks_for, plans
from ctensor._backends.cuda.planners.layout import (
    as_bits,
    divisor_words,
    index_bits,
    merged_dims,
    operands_of,
    pack_size,
)

THREADS = 256


@plans("reverse_rows", EVERY_DTYPE)
def _plan(request: Request) -> list[Launch]:
    out, input = map(as_bits, operands_of(request))
    length, count, bits = out.shape[-1], pack_size([out]), index_bits(merged_dims([out]))
    if length % count or not (out.aligned and input.aligned):
        count = 1
    packs = out.numel // count
    kernel = f"reverse::rows<{out.c_type}, {count}, uint{bits}_t>"
    words = [out.data, input.data, packs, *divisor_words(length // count, bits)]
    return [Launch(kernel, (blocks_for(packs, THREADS),), (THREADS,), words)]
