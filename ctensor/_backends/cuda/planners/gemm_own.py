"""Matrix products by the kernels of gemm.cu."""

from __future__ import annotations

from ctensor._backends.cuda.plan import (
    VECTOR_BYTES,
    Address,
    Hardware,
    Launch,
    Operand,
    Scratch,
    Step,
    Word,
    blocks_for,
)
from ctensor._backends.cuda.planners.product import Product
from ctensor._backends.cuda.planners.teams import WARP

THREADS = 256
# A result this small would leave nearly all of a tile empty.
TINY_RESULT = 64
# Sums are cut into runs until a multiprocessor has this many blocks.
TILES_PER_MULTIPROCESSOR, TEAMS_PER_MULTIPROCESSOR = 2, 8
# A run of fewer terms does not repay a second launch.
SHORTEST_RUN_OF_TILE, SHORTEST_RUN_OF_LANE = 256, 64
# Every run starts at a multiple of this, so at the start of a slab and of a pack.
RUN_UNIT = 32


def plan_own(product: Product, hardware: Hardware) -> list[Step]:
    _, m, n, _ = product.sizes
    if min(m, n) == 1 or m * n <= TINY_RESULT:
        return _plan_dots(product, hardware)
    return _plan_tiles(product, hardware)


def _plan_tiles(product: Product, hardware: Hardware) -> list[Step]:
    count, m, n, k = product.sizes
    # A larger tile reads less for each sum, but must be mostly full and leave few multiprocessors idle.
    # 8-byte sums leave too few registers for the largest.
    for side in (64, 32) if product.result.dtype.itemsize == 8 else (128, 64, 32):
        blocks = count * blocks_for(m, side) * blocks_for(n, side)
        most_runs = max(k // SHORTEST_RUN_OF_TILE, 1)
        if 2 * min(m, n) > side and blocks * most_runs >= 0.75 * hardware.multiprocessors:
            break
    runs = min(most_runs, TILES_PER_MULTIPROCESSOR * hardware.multiprocessors // blocks)
    return _launches(product, "tiles", side, blocks, runs, [])


def _plan_dots(product: Product, hardware: Hardware) -> list[Step]:
    count, m, n, k = product.sizes
    outputs = count * m * n
    wanted_blocks = TEAMS_PER_MULTIPROCESSOR * hardware.multiprocessors
    pack = VECTOR_BYTES // product.result.dtype.itemsize
    if not (_has_packed_terms(product.a, -1, pack) and _has_packed_terms(product.b, -2, pack)):
        pack = 1

    # The threads of a warp follow whichever way the larger operand lies in memory.
    line_stride, term_stride = product.a.strides[-2:] if m > n else product.b.strides[:-3:-1]
    along_terms = max(m, n) == 1 or term_stride < line_stride
    lanes = _power_of_two_up_to(wanted_blocks * THREADS // outputs)
    if along_terms:
        lanes = min(max(lanes, WARP), THREADS)
    else:
        lanes = min(lanes, THREADS // min(WARP, _power_of_two_up_to(outputs)))
    lanes = min(lanes, _power_of_two_up_to(k // pack))

    blocks = blocks_for(outputs, THREADS // lanes)
    runs = min(k // (lanes * SHORTEST_RUN_OF_LANE), wanted_blocks // blocks)
    teams = [lanes, 1 if along_terms else THREADS // lanes]
    return _launches(product, "dots", pack, blocks, runs, teams)


def _has_packed_terms(operand: Operand, term_dim: int, pack: int) -> bool:
    strides = list(operand.strides)
    return operand.aligned and strides.pop(term_dim) == 1 and not any(x % pack for x in strides)


def _power_of_two_up_to(limit: int) -> int:
    return 1 << max(limit.bit_length() - 1, 0)


def _launches(
    product: Product, kernel: str, variant: int, blocks: int, runs: int, more_words: list[int]
) -> list[Step]:
    """The kernel, and then, if it leaves its sums in several runs, the one that adds those."""
    count, m, n, k = product.sizes
    outputs = count * m * n
    run_length = RUN_UNIT * blocks_for(max(k, 1), RUN_UNIT * max(runs, 1))
    runs = max(blocks_for(k, run_length), 1)
    sum_size = max(product.result.dtype.itemsize, 4)
    partial_sums = Address(Scratch(runs * outputs * sum_size)) if runs > 1 else 0

    dims = _batch_dims(product)
    batch = [*_first_product(product), count, m, n, k]
    batch += [*(word for dim in dims for word in dim), run_length, partial_sums]
    instance = f"{product.result.c_type}, {len(dims)}"
    steps: list[Step] = [
        Launch(
            f"gemm::{kernel}<{instance}, {variant}>", (blocks, runs), (THREADS,), batch + more_words
        )
    ]
    if runs > 1:
        lanes = min(
            _power_of_two_up_to(runs // 4), THREADS // min(WARP, _power_of_two_up_to(outputs))
        )
        grid, teams = (blocks_for(outputs, THREADS // lanes),), [lanes, THREADS // lanes]
        steps.append(
            Launch(f"gemm::add_runs<{instance}>", grid, (THREADS,), [*batch, *teams, runs])
        )
    return steps


def _first_product(product: Product) -> list[Word]:
    """The `Product` of gemm.cuh."""
    words: list[Word] = []
    for x in (product.result, product.a, product.b, product.bias):
        words += [0, 0, 0] if x is None else [x.data, *x.strides[-2:]]
    return [*words, product.alpha, product.beta]


def _batch_dims(product: Product) -> list[list[int]]:
    """The `BatchDim`s of gemm.cuh: at least two, so that the usual ranks share a kernel."""
    operands = (product.result, product.a, product.b, product.bias)
    dims = [
        [size, *(0 if x is None else x.strides[dim] for x in operands)]
        for dim, size in enumerate(product.result.shape[:-2])
    ]
    return dims[::-1] + [[1, 0, 0, 0, 0]] * (2 - len(dims))
