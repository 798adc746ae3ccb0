"""Random whole numbers, drawn on the CPU whatever the default options of tensors are."""

from __future__ import annotations

from ctensor._generator import Generator
from ctensor.dtypes import int64
from ctensor.layouts import strided
from ctensor.ops import empty, randint, randperm
from ctensor.options import TensorOptions

_INDICES = TensorOptions(dtype=int64, device="cpu", layout=strided, requires_grad=False)


def draw_seed(generator: Generator | None) -> int:
    return int(empty((), options=_INDICES).random_(generator=generator))


def draw_permutation(size: int, generator: Generator | None) -> list[int]:
    indices: list[int] = randperm(size, generator=generator, options=_INDICES).tolist()
    return indices


def draw_indices(size: int, count: int, generator: Generator | None) -> list[int]:
    indices: list[int] = randint(size, (count,), generator=generator, options=_INDICES).tolist()
    return indices
