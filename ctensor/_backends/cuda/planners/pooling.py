"""Max and average pooling, and their gradients. Params begin with the `Axes` of formulas_pooling.hpp."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from ctensor._backends.cuda.plan import FLOATS, Integer, Launch, Request, blocks_for, plans
from ctensor._backends.cuda.planners.layout import divisor_words, operands_of, pointers_to
from ctensor._backends.cuda.planners.teams import BLOCK

_PLANES = 4
_AXES_PARAMS = 18


class _Axis(NamedTuple):
    length: int
    windows: int
    size: int
    stride: int
    padding: int
    dilation: int

    @property
    def reach(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def farthest(self) -> int:
        """No arithmetic on positions goes beyond this."""
        if self.size == 0:
            return (self.length + 1) * self.windows
        return self.length + self.padding + self.reach + self.stride + self.dilation

    def cover(self, bits: int) -> list[int]:
        """The `Cover` of pooling.cu."""
        if self.size == 0:
            return [self.windows, 0, self.windows - 1, *divisor_words(self.length, bits)]
        least = self.padding - self.reach + self.stride
        return [1, least, self.padding, *divisor_words(self.stride, bits)]


def _plan(kernel: str, request: Request) -> list[Launch]:
    axes = [_Axis(*request.params[first : first + 6]) for first in range(0, _AXES_PARAMS, 6)]
    out, is_backward = operands_of(request)[0], kernel.endswith("backward")
    sizes = [axis.length if is_backward else axis.windows for axis in axes]
    planes = out.numel // math.prod(sizes)
    threads = blocks_for(planes, _PLANES) * math.prod(sizes)
    counts = [operand.numel for operand in request.operands if operand is not None]
    bits = 32 if max(*counts, *(axis.farthest for axis in axes)) < 2**30 else 64

    arguments = pointers_to(*request.operands)
    arguments += request.params
    if kernel.startswith("average"):
        arguments += [Integer(_AXES_PARAMS), Integer(_AXES_PARAMS + 1)]
    if is_backward:
        arguments += [word for axis in axes for word in axis.cover(bits)]
    arguments += [threads, planes, *(word for n in sizes[::-1] for word in divisor_words(n, bits))]
    instance = f"pooling::{kernel}<{out.c_type}, int{bits}_t>"
    return [Launch(instance, (blocks_for(threads, BLOCK),), (BLOCK,), arguments)]


for _name, _kernel in [
    ("max_pool", "maximum"),
    ("max_pool_backward", "maximum_backward"),
    ("avg_pool", "average"),
    ("avg_pool_backward", "average_backward"),
]:
    plans(_name, FLOATS, reads=range(_AXES_PARAMS))(functools.partial(_plan, _kernel))
