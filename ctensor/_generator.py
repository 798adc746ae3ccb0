"""Generators: seeding, saving and restoring the state that the random kernels advance.

On the CPU, a seed gives the same numbers as in PyTorch.
"""

from __future__ import annotations

import operator
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, SupportsIndex, SupportsInt

import numpy as np

from ctensor._capturing import current_capture, refuse_capture
from ctensor._core import Tensor
from ctensor._interop import from_numpy
from ctensor._random_engines import ENGINES, Engine, Philox, Twister
from ctensor.devices import CPU, Device
from ctensor.dtypes import uint8

if TYPE_CHECKING:
    from ctensor._backends.kernel import Kernel

_DEFAULT_SEED = 67280421310721

_generators: weakref.WeakSet[Generator] = weakref.WeakSet()


class Generator:
    """A stream of random numbers of its own, to pass as `generator=` to the random ops.

    A new generator always starts from the same seed. Call `manual_seed` or `seed` for another.
    """

    def __init__(self, device: Device | str = "cpu") -> None:
        self._device = CPU if Device(device) == CPU else Device(device)
        if self._device.type not in ENGINES:
            raise RuntimeError(
                f"Generator supports only the cpu and cuda devices, but got '{self._device}'"
            )
        self._engine: Engine = ENGINES[self._device.type].seeded(_DEFAULT_SEED)
        self._lock = threading.Lock()
        _generators.add(self)

    @property
    def device(self) -> Device:
        """The device for which this generator draws."""
        return self._device

    def manual_seed(self, seed: SupportsIndex) -> Generator:
        """Restart the stream from a seed in [-2**63, 2**64), and return this generator.

        A negative seed counts back from 2**64. On the CPU, only the low 32 bits affect the numbers.
        """
        if isinstance(seed, bool) or not hasattr(seed, "__index__"):
            raise RuntimeError(f"manual_seed expected a long, but got {type(seed).__name__}")
        value = operator.index(seed)
        if not -(2**63) <= value < 2**64:
            raise ValueError(f"Overflow: a seed must lie in [-2**63, 2**64), but got {value}")
        self._replace(self._engine.seeded(value % 2**64))
        return self

    def seed(self) -> int:
        """Restart the stream from a seed that the operating system picks, and return the seed."""
        seed = unpredictable_seed()
        self.manual_seed(seed)
        return seed

    def initial_seed(self) -> int:
        """Return the seed from which the stream started."""
        return self._engine.seed

    def get_state(self) -> Tensor:
        """Return a copy of the state, as a uint8 tensor for `set_state`."""
        return from_numpy(np.frombuffer(self._snapshot().saved(), np.uint8).copy())

    def set_state(self, new_state: Tensor) -> Generator:
        """Continue from a state that `get_state` returned, and return this generator."""
        if not isinstance(new_state, Tensor):
            raise TypeError(f"RNG state must be a uint8 tensor, but got {type(new_state).__name__}")
        if new_state.dtype is not uint8:
            raise TypeError(f"RNG state must be a uint8 tensor, but its dtype is {new_state.dtype}")
        self._replace(self._engine.loaded(new_state.numpy().tobytes()))
        return self

    def clone_state(self) -> Generator:
        """Return an independent generator that will draw the same numbers as this one."""
        clone = Generator(self._device)
        clone._replace(self._snapshot())
        return clone

    def __reduce__(self) -> tuple[type[Generator], tuple[str], bytes]:
        return type(self), (str(self._device),), self._snapshot().saved()

    def __setstate__(self, saved: bytes) -> None:
        self._replace(self._engine.loaded(saved))

    def _snapshot(self) -> Engine:
        refuse_capture("reads a random generator's state")
        with self._lock:
            return self._engine.copy()

    def _replace(self, engine: Engine) -> None:
        refuse_capture("seeds a random generator")
        with self._lock:
            self._engine.become(engine)


class _Logs(threading.local):
    open: tuple[dict[Generator, Engine], ...] = ()


_logs = _Logs()


@contextmanager
def logging_draws() -> Iterator[dict[Generator, Engine]]:
    """Yields a dict that gains each generator this thread draws from, with its state before that."""
    log: dict[Generator, Engine] = {}
    outside = _logs.open
    _logs.open = (*outside, log)
    try:
        yield log
    finally:
        _logs.open = outside


def draw(
    kernel: Kernel,
    input: Tensor,
    generator: Generator | None,
    *params: float,
    given: tuple[Tensor, ...] = (),
) -> Tensor:
    """Fill `input` by a random kernel, from `generator` or else from its device's default one.

    A contiguous `input` may be `given` tensors of its shape, with parameters for each element.
    """
    target, device = input, input.device
    if generator is None:
        generator = default_generator if device is CPU else cuda_defaults[device.index or 0]
    elif not isinstance(generator, Generator):
        raise TypeError(f"generator must be a Generator, not {type(generator).__name__}")
    elif generator._device is not device and generator._device.type != device.type:
        raise RuntimeError(
            f"Expected a '{device.type}' device type for generator but found "
            f"'{generator._device.type}': make it with Generator('{device.type}')"
        )
    if not input.is_contiguous():
        # The numbers are dealt out in the order of memory.
        target = input.permute(sorted(range(input.ndim), key=input.stride, reverse=True))
    for log in _logs.open:
        if generator not in log:
            log[generator] = generator._snapshot()
    capture, engine = current_capture(), generator._engine
    if capture is not None and isinstance(engine, Twister):
        capture.draws_from(generator, engine.state)
    elif capture is not None:
        # A GPU's generator keeps its state on the host, where Python advances it.
        capture.opaque(_advance, (target, generator, kernel, params, *given), 1)
        return input
    _advance(target, generator, kernel, params, *given)
    return input


def _advance(
    target: Tensor, generator: Generator, kernel: Kernel, params: tuple[float, ...], *given: Tensor
) -> None:
    with generator._lock:
        generator._engine.run(kernel, target, params, given)


def unpredictable_seed() -> int:
    return int.from_bytes(os.urandom(8), "little")


def _renew_locks() -> None:
    """A lock held by another thread at a fork would never be released in the child."""
    for generator in _generators:
        generator._lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_locks)

default_generator = Generator()
default_generator.seed()


class _CudaDefaults:
    """A generator for each CUDA device, made when first wanted, so that seeding needs no driver."""

    def __init__(self) -> None:
        self.made: dict[int, Generator] = {}
        self.common_seed: int | None = None
        self.entropy = unpredictable_seed()

    def __getitem__(self, index: int) -> Generator:
        if index not in self.made:
            generator = Generator(Device("cuda", index))
            generator._engine = self.first_state(index)
            self.made.setdefault(index, generator)  # another thread may have been quicker
        return self.made[index]

    def first_state(self, index: int) -> Philox:
        own_seed = (self.entropy + index) % 2**64
        return Philox.seeded(own_seed if self.common_seed is None else self.common_seed)

    def manual_seed(self, seed: int) -> None:
        self.common_seed = Generator("cuda").manual_seed(seed).initial_seed()
        for generator in list(self.made.values()):
            generator.manual_seed(seed)


cuda_defaults = _CudaDefaults()


class DefaultStates:
    """The states of all the default generators at one moment."""

    def __init__(self) -> None:
        generators = [default_generator, *cuda_defaults.made.values()]
        self.states = {generator: generator._snapshot() for generator in generators}
        self.common_seed = cuda_defaults.common_seed

    def restore(self) -> None:
        cuda_defaults.common_seed = self.common_seed
        for index, generator in list(cuda_defaults.made.items()):
            if generator not in self.states:
                generator._replace(cuda_defaults.first_state(index))
        for generator, state in self.states.items():
            generator._replace(state)


def manual_seed(seed: SupportsInt) -> Generator:
    """Seed every device's default generator, so that a run can be repeated. Return the CPU's."""
    cuda_defaults.manual_seed(int(seed))
    return default_generator.manual_seed(int(seed))


def seed() -> int:
    """Give every device's default generator an unpredictable seed, and return the seed."""
    return manual_seed(unpredictable_seed()).initial_seed()


def initial_seed() -> int:
    """Return the seed from which the default generator started."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """Return a copy of the default generator's state, as a uint8 tensor."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Make the default generator continue from a state that `get_rng_state` returned."""
    default_generator.set_state(new_state)
