"""The default generator's state, and a block that leaves it as it was."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ctensor import cuda
from ctensor._generator import (
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)
from ctensor.devices import Device

__all__ = [
    "default_generator", "fork_rng", "get_rng_state", "initial_seed", "manual_seed", "seed",
    "set_rng_state",
]  # fmt: skip


@contextmanager
def fork_rng(
    devices: Iterable[Device | str | int] | None = None,
    enabled: bool = True,
    *,
    device_type: str | None = None,
) -> Iterator[None]:
    """Afterwards, restore the CPU's generator and those of `devices`, by default every GPU."""
    if device_type not in (None, "cpu", "cuda"):
        raise RuntimeError(f"ctensor has no generators for device_type={device_type!r}")
    if not enabled:
        yield
        return
    if device_type == "cpu":
        devices = ()
    gpus = range(cuda.device_count()) if devices is None else devices
    cpu_state, gpu_states = get_rng_state(), {gpu: cuda.get_rng_state(gpu) for gpu in gpus}
    try:
        yield
    finally:
        set_rng_state(cpu_state)
        for gpu, state in gpu_states.items():
            cuda.set_rng_state(state, gpu)
