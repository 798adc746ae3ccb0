"""Optimizer steps. The operands are contiguous, and every option is read at each call."""

from __future__ import annotations

import functools

from ctensor._backends.cuda.plan import FLOATS, Launch, Real, Request, blocks_for, plans
from ctensor._backends.cuda.planners.layout import pack_size, pointers_to
from ctensor._backends.cuda.planners.teams import BLOCK, busy_threads


def _plan(kernel: str, option_count: int, request: Request) -> list[Launch]:
    present = [operand for operand in request.operands if operand is not None]
    param = present[0]
    width = pack_size(present) if all(operand.aligned for operand in present) else 1
    # Each thread first works out its coefficients in float64, so it should have several packs to do.
    blocks = min(
        blocks_for(param.numel, BLOCK * width), 4 * busy_threads(request.hardware) // BLOCK
    )
    arguments = [*pointers_to(*request.operands), param.numel, *map(Real, range(option_count))]
    instance = f"optimizers::{kernel}<{param.c_type}, {width}>"
    return [Launch(instance, (blocks,), (BLOCK,), arguments)]


# The params are the SgdOptions and AdamOptions of formulas_optimizers.hpp. Unlike the CPU's, this
# Adam has no operand for the step, which ops/optimizers.py counts on the host.
plans("sgd_step", FLOATS)(functools.partial(_plan, "sgd", 7))
plans("adam_step", FLOATS)(functools.partial(_plan, "adam", 9))
