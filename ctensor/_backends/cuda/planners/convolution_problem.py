"""The operands of a convolution, and the structs of convolution.cuh that describe them."""

from __future__ import annotations

import math
from typing import NamedTuple

from ctensor._backends.cuda.plan import Hardware, Launch, Operand, Word, blocks_for
from ctensor._backends.cuda.planners.layout import divisor_words

THREADS = 256


class Problem(NamedTuple):
    """The operands are row-major. `settings` are three each of strides, paddings and dilations."""

    image: Operand
    weight: Operand
    features: Operand
    bias: Operand | None
    groups: int
    settings: tuple[int, ...]
    hardware: Hardware

    @property
    def channels(self) -> int:
        return self.weight.shape[1]

    @property
    def filters(self) -> int:
        return self.weight.shape[0] // self.groups

    @property
    def plane(self) -> int:
        return math.prod(self.image.shape[2:])

    @property
    def positions(self) -> int:
        return math.prod(self.features.shape[2:])

    @property
    def taps(self) -> int:
        return math.prod(self.weight.shape[2:])

    def axes(self) -> list[tuple[int, ...]]:
        """For each of three: its size, positions, taps, stride, padding and dilation."""
        sizes = [(1, 1, *x.shape[2:])[-3:] for x in (self.image, self.features, self.weight)]
        return [(*(x[i] for x in sizes), *self.settings[i::3]) for i in range(3)]

    def index_bits(self, *more_sizes: int) -> int:
        reaches = [
            size + positions * stride + padding + taps * dilation
            for size, positions, taps, stride, padding, dilation in self.axes()
        ]
        sizes = self.image.numel, self.weight.numel, self.features.numel
        return 32 if max(*sizes, *reaches, *more_sizes) < 2**31 else 64

    def geometry(self, bits: int) -> list[int]:
        words = []
        for *divided, padding, dilation in self.axes():
            words += [*divisors(bits, *divided), -padding, dilation]
        return [*words, self.plane, self.positions, self.taps]


def divisors(bits: int, *values: int) -> list[int]:
    return [word for value in values for word in divisor_words(value, bits)]


def thread_for_each(count: int, kernel: str, arguments: list[Word]) -> Launch:
    return Launch(f"convolution::{kernel}", (blocks_for(count, THREADS),), (THREADS,), arguments)
