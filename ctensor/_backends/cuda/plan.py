"""Plans: which kernels a call launches, on what grid and with what arguments.

A planner sees the shapes of a call's operands, but not their addresses or elements. So it runs once
for each new set of shapes, and later calls only write their own addresses and numbers into its plan.

Every argument of a kernel is made of 8-byte words, so none needs padding. An int is an `int64_t`, a
float is a `double`, and the classes below stand for words that differ from call to call.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ctensor import dtypes
from ctensor.dtypes import DType

FLOATS = tuple(dtype for dtype in dtypes.ALL if dtype.is_floating_point)
INTEGERS = tuple(dtype for dtype in dtypes.ALL if dtype not in (*FLOATS, dtypes.bool))
EVERY_DTYPE = tuple(dtypes.ALL)

C_TYPES = {
    dtypes.bool: "Bool",
    **{dtype: f"{dtype.name}_t" for dtype in INTEGERS},
    dtypes.float16: "Float16",
    dtypes.bfloat16: "BFloat16",
    dtypes.float32: "float",
    dtypes.float64: "double",
}

# The widest load or store of one thread.
VECTOR_BYTES = 16
MOST_ARGUMENT_WORDS = 4096 // 8


@dataclasses.dataclass(frozen=True, eq=False)
class Scratch:
    """Device memory that lasts for one call. It starts out holding anything."""

    nbytes: int


@dataclasses.dataclass(frozen=True)
class Address:
    """A pointer, `offset` bytes into the call's operand number `base`, or into scratch memory."""

    base: int | Scratch
    offset: int = 0


@dataclasses.dataclass(frozen=True)
class Real:
    """The call's parameter number `place`, as a `double`."""

    place: int


@dataclasses.dataclass(frozen=True)
class Integer:
    """The call's parameter number `place`, as an `int64_t`."""

    place: int


@dataclasses.dataclass(frozen=True)
class Element:
    """The one element of the call's operand number `place`, which is on the host.

    It takes two words: the `Number` of common.cuh.
    """

    place: int


@dataclasses.dataclass(frozen=True)
class FaultRecord:
    """A pointer to the `Fault` of common.cuh, which the next synchronisation will then read."""


Word = int | float | Address | Real | Integer | Element | FaultRecord


class Operand(NamedTuple):
    """`data` is an `Element` for a number on the host, which only copies and elementwise ops get."""

    data: Address | Element
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    aligned: bool  # to VECTOR_BYTES

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def c_type(self) -> str:
        return C_TYPES[self.dtype]

    @property
    def contiguous(self) -> bool:
        steps = zip(self.shape, self.strides, row_major_strides(self.shape), strict=True)
        return all(size == 1 or step == expected for size, step, expected in steps)


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[dim + 1 :]) for dim in range(len(shape)))


def temporary(dtype: DType, shape: Sequence[int]) -> Operand:
    """A row-major operand in scratch memory, to pass from one step of a plan to the next."""
    memory = Address(Scratch(math.prod(shape) * dtype.itemsize))
    return Operand(memory, dtype, tuple(shape), row_major_strides(shape), True)


class Launch(NamedTuple):
    """`kernel` is C++, such as "softmax::forward<float>". Its namespace is its file's name."""

    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    arguments: Sequence[Word]


class LibraryCall(NamedTuple):
    """`function(*arguments)` on the host, with the device current and each word a Python number."""

    function: Callable[..., object]
    arguments: Sequence[Word]


Step = Launch | LibraryCall


@dataclasses.dataclass(frozen=True)
class Hardware:
    index: int
    name: str
    capability: tuple[int, int]
    multiprocessors: int
    total_memory: int


class Request(NamedTuple):
    """An operand that was left out is None. `params` holds those that the planner `reads`."""

    dtype: DType
    operands: Sequence[Operand | None]
    params: tuple[int, ...]
    hardware: Hardware


Planner = Callable[[Request], Sequence[Step]]

PLANNERS: dict[tuple[str, DType], tuple[Planner, tuple[int, ...]]] = {}


def plans(
    kernel: str, for_dtypes: Iterable[DType], reads: Iterable[int] = ()
) -> Callable[[Planner], Planner]:
    """Register a planner. `reads` are the places of the integer parameters that shape its plan."""

    def register(planner: Planner) -> Planner:
        places = tuple(reads)
        PLANNERS.update({(kernel, dtype): (planner, places) for dtype in for_dtypes})
        return planner

    return register


def blocks_for(work: int, per_block: int) -> int:
    return -(-work // per_block)
