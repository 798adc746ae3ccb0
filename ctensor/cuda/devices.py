"""Counting, describing and choosing GPUs."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ctensor._backends import cuda
from ctensor.devices import Device, cuda_device

if TYPE_CHECKING:
    from ctensor._backends.cuda._backend import CudaBackend

__all__ = [
    "current_device", "device", "device_count", "get_device_capability", "get_device_name",
    "get_device_properties", "init", "is_available", "is_bf16_supported", "is_initialized",
    "set_device", "synchronize",
]  # fmt: skip

Which: TypeAlias = Device | str | int | None


def backend_of(device: Which) -> CudaBackend:
    return cuda.backend_for(cuda_device(device).index)


def is_available() -> bool:
    """Whether a CUDA tensor can be made. If not, making one says what is missing."""
    return cuda.device_count() > 0


def device_count() -> int:
    """How many GPUs there are."""
    return cuda.device_count()


def init() -> None:
    """Set up the current GPU now, rather than at its first use."""
    backend_of(None)


def is_initialized() -> bool:
    """Whether any GPU has been set up."""
    return bool(cuda.backends)


def current_device() -> int:
    """The index of the GPU that "cuda" means in this thread."""
    return cuda.checked_index(None)


def set_device(device: Which) -> None:
    """Choose the GPU that "cuda" means in this thread. A negative index changes nothing."""
    if not (isinstance(device, int) and device < 0):
        cuda.current.index = cuda.checked_index(cuda_device(device).index)


class device:
    """`set_device` for the length of a `with` block."""

    def __init__(self, device: Which) -> None:
        self._chosen = device
        self._outside: list[int] = []

    def __enter__(self) -> None:
        outside = cuda.current.index
        if self._chosen is not None:
            set_device(self._chosen)
        self._outside.append(outside)

    def __exit__(self, *error: object) -> None:
        cuda.current.index = self._outside.pop()


def synchronize(device: Which = None) -> None:
    """Wait until a GPU has done all its work, and raise any bad index that a kernel found."""
    backend_of(device).synchronize()


class DeviceProperties(NamedTuple):
    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int


def get_device_properties(device: Which = None) -> DeviceProperties:
    """A GPU's name, compute capability, bytes of memory and number of multiprocessors."""
    gpu = backend_of(device).hardware
    return DeviceProperties(gpu.name, *gpu.capability, gpu.total_memory, gpu.multiprocessors)


def get_device_name(device: Which = None) -> str:
    """A GPU's name, such as "NVIDIA H100"."""
    return backend_of(device).hardware.name


def get_device_capability(device: Which = None) -> tuple[int, int]:
    """A GPU's compute capability, such as (9, 0)."""
    return backend_of(device).hardware.capability


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether the current GPU takes bfloat16. All do, but only some have instructions for it."""
    return is_available() and (including_emulation or get_device_capability() >= (8, 0))
