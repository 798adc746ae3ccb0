"""NVIDIA GPUs as a back end. Importing this loads neither PyCUDA nor the driver."""

from __future__ import annotations

import functools
import importlib.util
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctensor._backends.cuda._backend import CudaBackend

_INSTALL = 'install ctensor with its "cuda" extra, as docs/cuda.md describes'

# Those that have been used, by index.
backends: dict[int, CudaBackend] = {}
_starting = threading.RLock()


class _Current(threading.local):
    """The device that "cuda" means in this thread."""

    index = 0


current = _Current()


@functools.cache
def _survey() -> tuple[int, str]:
    """How many devices there are, and why if there are none."""
    if importlib.util.find_spec("pycuda") is None:
        return 0, f"PyCUDA is missing: {_INSTALL}"
    try:
        from pycuda import driver
    except ImportError as error:
        return 0, f"NVIDIA's driver could not be loaded ({error}): install it, version 580 or later"
    try:
        from ctensor._backends.cuda import _context, compiler

        compiler.version()
    except (ImportError, RuntimeError) as error:
        return 0, f"NVRTC could not be loaded ({error}): {_INSTALL}"
    try:
        _context.start_driver()
        count = driver.Device.count()
    except driver.Error as error:
        return 0, f"the driver found no usable GPU ({error}): see what nvidia-smi says"
    if driver.get_driver_version() // 1000 < compiler.version()[0]:
        return 0, f"NVIDIA's driver is too old for CUDA {compiler.version()[0]}: update it"
    return count, "the driver found no GPU: see what nvidia-smi says"


def device_count() -> int:
    return _survey()[0]


def unavailable_because() -> str | None:
    count, reason = _survey()
    return None if count else reason


def checked_index(index: int | None) -> int:
    count, reason = _survey()
    if not count:
        raise RuntimeError(f"CUDA is not available, because {reason}")
    if index is not None and not 0 <= index < count:
        raise RuntimeError(f"there is no device cuda:{index}: the last is cuda:{count - 1}")
    return current.index if index is None else index


def backend_for(index: int | None) -> CudaBackend:
    backend = backends.get(current.index if index is None else index)
    if backend is not None:
        return backend
    index = checked_index(index)
    from ctensor._backends.cuda._backend import CudaBackend

    with _starting:
        if index not in backends:
            backends[index] = CudaBackend(index)
    return backends[index]
