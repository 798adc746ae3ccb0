"""The default generators of the GPUs. Seeding them needs no GPU, and does not start the driver."""

from __future__ import annotations

from collections.abc import Iterable
from typing import SupportsInt

from ctensor._backends.cuda import checked_index, current, device_count
from ctensor._core import Tensor
from ctensor._generator import Generator, cuda_defaults, unpredictable_seed
from ctensor.devices import Device, cuda_device

__all__ = [
    "get_rng_state",
    "get_rng_state_all",
    "initial_seed",
    "manual_seed",
    "manual_seed_all",
    "seed",
    "seed_all",
    "set_rng_state",
    "set_rng_state_all",
]


def manual_seed(seed: SupportsInt) -> None:
    """Seed the current GPU's default generator."""
    cuda_defaults[current.index].manual_seed(int(seed))


def manual_seed_all(seed: SupportsInt) -> None:
    """Give every GPU's default generator this seed."""
    cuda_defaults.manual_seed(int(seed))


def seed() -> None:
    """Give the current GPU's default generator an unpredictable seed."""
    manual_seed(unpredictable_seed())


def seed_all() -> None:
    """Give every GPU's default generator the same unpredictable seed."""
    manual_seed_all(unpredictable_seed())


def initial_seed() -> int:
    """Return the seed from which the current GPU's default generator started."""
    return _generator_of("cuda").initial_seed()


def get_rng_state(device: Device | str | int = "cuda") -> Tensor:
    """Return the state of a GPU's default generator, as 16 bytes on the CPU."""
    return _generator_of(device).get_state()


def get_rng_state_all() -> list[Tensor]:
    """Return `get_rng_state` of each GPU."""
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state(new_state: Tensor, device: Device | str | int = "cuda") -> None:
    """Make a GPU's default generator continue from a state that `get_rng_state` returned."""
    _generator_of(device).set_state(new_state)


def set_rng_state_all(new_states: Iterable[Tensor]) -> None:
    """Restore the states that `get_rng_state_all` returned."""
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


def _generator_of(device: Device | str | int) -> Generator:
    return cuda_defaults[checked_index(cuda_device(device).index)]
