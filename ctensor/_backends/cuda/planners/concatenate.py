"""Joining tensors along a dim."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctensor._backends.cuda.plan import (
    EVERY_DTYPE,
    Launch,
    Operand,
    Request,
    Step,
    Word,
    blocks_for,
    plans,
)
from ctensor._backends.cuda.planners.copy import plan_copy
from ctensor._backends.cuda.planners.elementwise import LARGE
from ctensor._backends.cuda.planners.layout import (
    Dim,
    as_bits,
    index_bits,
    layout_of,
    lies_in_packs,
    merged_dims,
    operands_of,
    pack_size,
    view_of,
)

THREADS, ROUNDS = 256, 4
# How many parts of so many dims fit in a kernel's arguments. The kernel needs powers of two.
CAPACITIES = {2: 32, 4: 16}


class Part(NamedTuple):
    target: Operand
    source: Operand
    dims: list[Dim]

    @property
    def needs_own_copy(self) -> bool:
        """If it has too many dims, or is large and may gain from being transposed in tiles."""
        is_strided = self.dims[0].strides[1] > 1
        return len(self.dims) > max(CAPACITIES) or (is_strided and self.source.numel >= LARGE)

    def fits_packs(self, count: int) -> bool:
        return (
            self.dims[0].size % count == 0
            and lies_in_packs(self.target, 0, self.dims, count)
            and lies_in_packs(self.source, 1, self.dims, count)
        )


@plans("concatenate", EVERY_DTYPE, reads=[0])
def _plan(request: Request) -> list[Step]:
    out, *inputs = map(as_bits, operands_of(request))
    steps: list[Step] = []
    batched = []
    for part in _parts(out, inputs, request.params[0]):
        if part.needs_own_copy:
            steps += plan_copy(part.target, part.source, request.hardware)
        else:
            batched.append(part)
    rank = 2 if all(len(part.dims) <= 2 for part in batched) else 4
    starts = range(0, len(batched), CAPACITIES[rank])
    return steps + [_launch(batched[start : start + CAPACITIES[rank]], rank) for start in starts]


def _parts(out: Operand, inputs: Sequence[Operand], dim: int) -> Iterator[Part]:
    offset = 0
    for source in inputs:
        if source.numel:
            target = view_of(out, source.shape, out.strides, offset)
            yield Part(target, source, merged_dims([target, source]))
            offset += source.shape[dim] * out.strides[dim]


def _launch(parts: Sequence[Part], rank: int) -> Launch:
    item = parts[0].target
    count = pack_size([item])
    count = count if all(part.fits_packs(count) for part in parts) else 1
    bits = max(index_bits(part.dims) for part in parts)
    words: list[Word] = []
    blocks = 0
    for target, source, dims in parts:
        layout = layout_of(dims, bits, rank)
        words += [target.data, source.data, source.numel, blocks, *layout.words]
        blocks += blocks_for(source.numel, THREADS * ROUNDS * count)
    unused = [0] * (len(words) // len(parts) * (CAPACITIES[rank] - len(parts)))
    kernel = f"concatenate::copy<{item.c_type}, {count}, {layout.c_type}, {CAPACITIES[rank]}>"
    return Launch(kernel, (blocks,), (THREADS,), [len(parts), *words, *unused])
