"""How much of a GPU's memory is in use. Figures are in bytes, and 0 for a GPU not yet set up."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ctensor._backends import cuda
from ctensor.cuda.devices import Which, backend_of
from ctensor.devices import cuda_device

if TYPE_CHECKING:
    from ctensor._backends.cuda._allocator import Allocator

__all__ = [
    "empty_cache", "max_memory_allocated", "max_memory_reserved", "mem_get_info",
    "memory_allocated", "memory_reserved", "memory_stats", "reset_peak_memory_stats",
]  # fmt: skip


def _allocator_in_use(device: Which) -> Allocator | None:
    index = cuda_device(device).index
    backend = cuda.backends.get(cuda.current.index if index is None else cuda.checked_index(index))
    return backend.allocator if backend else None


def memory_stats(device: Which = None) -> dict[str, int]:
    """The four figures below, under PyTorch's keys."""
    return {
        "allocated_bytes.all.current": memory_allocated(device),
        "allocated_bytes.all.peak": max_memory_allocated(device),
        "reserved_bytes.all.current": memory_reserved(device),
        "reserved_bytes.all.peak": max_memory_reserved(device),
    }


def memory_allocated(device: Which = None) -> int:
    """What tensors hold now."""
    return allocator.allocated if (allocator := _allocator_in_use(device)) else 0


def max_memory_allocated(device: Which = None) -> int:
    """The most that tensors have held at once."""
    return allocator.peak_allocated if (allocator := _allocator_in_use(device)) else 0


def memory_reserved(device: Which = None) -> int:
    """What ctensor has taken from the driver: tensors, and freed blocks kept for reuse."""
    return allocator.reserved if (allocator := _allocator_in_use(device)) else 0


def max_memory_reserved(device: Which = None) -> int:
    """The most that ctensor has taken from the driver at once."""
    return allocator.peak_reserved if (allocator := _allocator_in_use(device)) else 0


def reset_peak_memory_stats(device: Which = None) -> None:
    """Measure the two peaks from now on."""
    if allocator := _allocator_in_use(device):
        allocator.peak_allocated, allocator.peak_reserved = allocator.allocated, allocator.reserved


def empty_cache() -> None:
    """Give the freed blocks of every GPU back to the driver, so that other programs can have them."""
    for backend in list(cuda.backends.values()):
        backend.allocator.empty_cache()


def mem_get_info(device: Which = None) -> tuple[int, int]:
    """A GPU's free and total memory, as the driver sees them."""
    return backend_of(device).allocator.free_and_total()
