"""Runs a planner, and turns its plan into loaded kernels and packed arguments."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Iterator, Sequence

from pycuda import driver

from ctensor import dtypes
from ctensor._backends.cuda import compiler
from ctensor._backends.cuda._context import Context, keep_forever
from ctensor._backends.cuda._plans import Blank, LoadedPlan, LoadedStep, Place
from ctensor._backends.cuda.plan import (
    Address,
    Element,
    FaultRecord,
    Hardware,
    Integer,
    Launch,
    Operand,
    Planner,
    Real,
    Request,
    Scratch,
    Step,
    Word,
)


def hardware_of(index: int) -> Hardware:
    device = driver.Device(index)
    multiprocessors = device.get_attribute(driver.device_attribute.MULTIPROCESSOR_COUNT)
    return Hardware(
        index, device.name(), device.compute_capability(), multiprocessors, device.total_memory()
    )


def _operands_in(words: Iterator[int]) -> Iterator[Operand | None]:
    """Reads what `plan_key` in _plans.pyx wrote."""
    for number, place in enumerate(words):
        dtype, rank = dtypes.ALL[next(words)], next(words)
        shape, strides = (tuple(itertools.islice(words, rank)) for _ in range(2))
        data = Element(number) if place == Place.HOST else Address(number)
        operand = Operand(data, dtype, shape, strides, place == Place.ALIGNED)
        yield None if place == Place.ABSENT else operand


class Loader:
    def __init__(self, context: Context, hardware: Hardware, fault_address: int) -> None:
        self._context, self._hardware, self._fault_address = context, hardware, fault_address
        self._launchers: dict[str, Callable[..., None]] = {}

    def load(self, planner: Planner, code: int, param_count: int, key: bytes) -> LoadedPlan:
        words = iter(memoryview(key).cast("q")[1:])
        params = tuple(itertools.islice(words, param_count))
        request = Request(dtypes.ALL[code], list(_operands_in(words)), params, self._hardware)
        # Under the context's lock, so that Python never exits while NVRTC or cuBLAS is at work.
        return self._context.call(lambda: self._loaded(planner(request)))

    def _loaded(self, steps: Sequence[Step]) -> LoadedPlan:
        scratch: dict[Scratch, int] = {}
        loaded = [self._loaded_step(step, scratch) for step in steps]
        may_fault = any(FaultRecord() in step.arguments for step in steps)
        return LoadedPlan(loaded, [memory.nbytes for memory in scratch], may_fault)

    def _loaded_step(self, step: Step, scratch: dict[Scratch, int]) -> LoadedStep:
        layout, words, patches = self._packed(step.arguments, scratch)
        if isinstance(step, Launch):
            return LoadedStep(self._launcher(step.kernel), step.grid, step.block, words, patches)
        return LoadedStep(step.function, None, None, words, patches, layout.unpack)

    def _packed(
        self, arguments: Sequence[Word], scratch: dict[Scratch, int]
    ) -> tuple[struct.Struct, bytes, list[tuple[Blank, int, int]]]:
        """The arguments' layout, their fixed words, and the blanks that each call fills in."""
        words: list[float] = []
        patches = []
        for word in arguments:
            match word:
                case Address(Scratch() as memory, offset):
                    number = scratch.setdefault(memory, len(scratch))
                    patches.append((Blank.SCRATCH_ADDRESS, len(words), number))
                    words.append(offset)
                case Address(int(number), offset):
                    patches.append((Blank.OPERAND_ADDRESS, len(words), number))
                    words.append(offset)
                case Real(place):
                    patches.append((Blank.REAL, len(words), place))
                    words.append(0.0)
                case Integer(place):
                    patches.append((Blank.INTEGER, len(words), place))
                    words.append(0)
                case Element(place):
                    patches.append((Blank.ELEMENT, len(words), place))
                    words += 0.0, 0
                case FaultRecord():
                    words.append(self._fault_address)
                case int() | float():
                    words.append(word)
                case _:
                    raise TypeError(f"{word!r} cannot be the argument of a kernel")
        layout = struct.Struct("".join(map(_format_of, words)))
        return layout, layout.pack(*words), patches

    def _launcher(self, kernel: str) -> Callable[..., None]:
        if kernel not in self._launchers:
            symbol, cubin = compiler.compiled(kernel, self._hardware.capability)
            module = keep_forever(driver.module_from_buffer(cubin))
            # The public ways to launch cost five to fifteen times as much as this private one.
            self._launchers[kernel] = module.get_function(symbol.decode())._launch_kernel
        return self._launchers[kernel]


def _format_of(word: float) -> str:
    return "d" if isinstance(word, float) else "q" if word < 2**63 else "Q"
