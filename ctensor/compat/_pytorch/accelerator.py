"""The device-neutral spellings of `cuda`, which is the one accelerator that ctensor knows."""

from __future__ import annotations

from ctensor.cuda import current_device as current_device_index
from ctensor.cuda import (
    current_stream,
    device_count,
    empty_cache,
    is_available,
    max_memory_allocated,
    memory_allocated,
    memory_reserved,
    reset_peak_memory_stats,
    synchronize,
)
from ctensor.cuda import set_device as set_device_index
from ctensor.devices import Device

__all__ = [
    "current_accelerator", "current_device_index", "current_stream", "device_count", "empty_cache",
    "is_available", "max_memory_allocated", "memory_allocated", "memory_reserved",
    "reset_peak_memory_stats", "set_device_index", "synchronize",
]  # fmt: skip


def current_accelerator(check_available: bool = False) -> Device | None:
    return Device("cuda") if is_available() else None
