"""A captured step: kernels in order, and the memory that they read and write.

Views, shapes, dtypes and autograd have all been dealt with by the time a kernel is launched. So a
tape has no view ops and no backward pass, only regions of buffers.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ctensor._backends.kernel import Kernel
from ctensor._storage import Backend, Storage
from ctensor.dtypes import DType


class Role(enum.Enum):
    TEMPORARY = "made by the step, and not seen after it"
    RESULT = "made by the step and handed out, so it is new at every call"
    INPUT = "found anew at every call, as an argument's is"
    HELD = "the same memory at every call, as a parameter's is"
    CONSTANT = "never changes"


class Buffer:
    """A block of memory. An INPUT's tensor starts `origin` bytes into it."""

    __slots__ = ("backend", "nbytes", "origin", "role", "storage", "varies")

    def __init__(
        self, backend: Backend, nbytes: int, role: Role, storage: Storage | None = None
    ) -> None:
        self.backend, self.nbytes, self.role, self.storage = backend, nbytes, role, storage
        self.origin = 0
        self.varies = role in (Role.INPUT, Role.HELD)  # from one call to the next


class Region(NamedTuple):
    """Some elements of a buffer: what a tensor is to a kernel."""

    buffer: Buffer
    offset: int
    dtype: DType
    sizes: tuple[int, ...]
    strides: tuple[int, ...]


class Number(NamedTuple):
    dtype: DType
    element: bytes


class Local(NamedTuple):
    """A value inside a fused group. It has memory only for a block: number `room` of the group's."""

    room: int
    dtype: DType
    sizes: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()


Operand = Region | Number | Local | None
Params = Sequence[float] | Callable[[], Sequence[float]]  # a function is asked at every call


class Launch:
    """A kernel, which writes its first `writes` operands and may read them all."""

    __slots__ = ("backend", "dtype", "kernel", "operands", "params", "regions", "writes")

    def __init__(
        self,
        kernel: Kernel,
        backend: Backend,
        dtype: DType,
        operands: Sequence[Operand],
        params: Params,
        writes: int,
    ) -> None:
        self.kernel, self.backend, self.dtype = kernel, backend, dtype
        self.operands, self.params, self.writes = operands, params, writes
        self.regions = [operand for operand in operands if type(operand) is Region]

    @property
    def written(self) -> list[Region]:
        return [operand for operand in self.operands[: self.writes] if type(operand) is Region]

    def on(self, operands: Sequence[Operand]) -> Launch:
        return Launch(self.kernel, self.backend, self.dtype, operands, self.params, self.writes)


@dataclass(frozen=True, slots=True)
class HostCall:
    """A Python function, which gets a tensor for each Region. What it returns goes into `results`.

    One that is a `barrier` may also read and write any memory that outlasts the step.
    """

    function: Callable[..., Any]
    operands: Sequence[Any]
    writes: int = 0
    results: Sequence[Region] = ()
    barrier: bool = False

    @property
    def regions(self) -> list[Region]:
        return [*(each for each in self.operands if type(each) is Region), *self.results]

    @property
    def written(self) -> list[Region]:
        given = [each for each in self.operands[: self.writes] if type(each) is Region]
        return [*given, *self.results]

    def on(self, operands: Sequence[Any]) -> HostCall:
        return HostCall(self.function, operands, self.writes, self.results, self.barrier)


@dataclass(frozen=True, slots=True)
class Group:
    """Elementwise launches over one shape, run together. Only they use the buffers in `locals`."""

    launches: Sequence[Launch]
    locals: frozenset[Buffer]

    @property
    def regions(self) -> list[Region]:
        every = (region for launch in self.launches for region in launch.regions)
        return [region for region in every if region.buffer not in self.locals]

    @property
    def written(self) -> list[Region]:
        outputs = (launch.regions[0] for launch in self.launches)
        return [region for region in outputs if region.buffer not in self.locals]


Step = Launch | HostCall | Group


@dataclass(frozen=True)
class Tape:
    """`constants` are temporaries whose contents are known. The others have `places` in an arena."""

    steps: Sequence[Step]
    constants: Mapping[Buffer, Storage] = field(default_factory=dict)
    places: Mapping[Buffer, int] = field(default_factory=dict)
    arena_sizes: Mapping[Backend, int] = field(default_factory=dict)

    def count_writes(self) -> dict[Buffer, int]:
        counts: dict[Buffer, int] = {}
        for step in self.steps:
            for region in step.written:
                counts[region.buffer] = counts.get(region.buffer, 0) + 1
        return counts
