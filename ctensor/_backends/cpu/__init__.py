"""Chooses the instruction set and the number of threads, and loads the kernels."""

import importlib
import operator
import os

from ctensor._backends.cpu._backend import CpuBackend, available_instruction_sets
from ctensor._backends.cpu.cores import default_thread_count, requested_thread_count

__all__ = [
    "available_instruction_sets", "backend", "get_num_threads", "instruction_set",
    "set_num_threads",
]  # fmt: skip

MAX_THREADS = 1024

_available = available_instruction_sets()
_chosen = os.environ.get("CTENSOR_CPU") or _available[-1]
if _chosen not in _available:
    raise ImportError(
        f"CTENSOR_CPU is {_chosen!r}, but this processor can run only: {', '.join(_available)}"
    )

backend = CpuBackend()
backend.threads = min(default_thread_count(), MAX_THREADS)
_user_chose_threads = bool(requested_thread_count())
# The baseline module alone has the kernels for bool and the integers.
for _name in dict.fromkeys(["baseline", _chosen]):
    backend.add_kernels(importlib.import_module(f"{__name__}._{_name}"))


def instruction_set() -> str:
    """The instruction set whose kernels are in use."""
    return _chosen


def get_num_threads() -> int:
    """How many threads share a large op."""
    return backend.threads


def set_num_threads(count: int, /) -> None:
    """Set how many threads share a large op. No result depends on it."""
    global _user_chose_threads
    if not 1 <= operator.index(count) <= MAX_THREADS:
        raise RuntimeError(f"set_num_threads expects from 1 to {MAX_THREADS} threads, not {count}")
    backend.threads, _user_chose_threads = count, True


def limit_default_threads(cores: float) -> None:
    """Keep to that many cores, unless the user has chosen a number of threads."""
    if not _user_chose_threads:
        backend.threads = max(1, int(min(backend.threads, cores)))
