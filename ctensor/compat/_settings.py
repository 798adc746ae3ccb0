"""PyTorch's global switches. They are remembered and change nothing, each for a reason."""

from __future__ import annotations

import warnings
from types import SimpleNamespace

from ctensor import cuda

__all__ = [
    "are_deterministic_algorithms_enabled", "get_float32_matmul_precision",
    "get_num_interop_threads", "is_deterministic_algorithms_warn_only_enabled",
    "set_float32_matmul_precision", "set_flush_denormal", "set_num_interop_threads",
    "use_deterministic_algorithms",
]  # fmt: skip

_state = SimpleNamespace(deterministic=False, warn_only=False, precision="highest", threads=1)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """On the CPU, ctensor has no other kind. On a GPU it cannot promise this, and warns."""
    if mode and cuda.is_available():
        warnings.warn(
            "use_deterministic_algorithms does not cover CUDA in ctensor: sums into repeated "
            "indices, as in index_add and an embedding's gradient, can differ in their last digits",
            stacklevel=2,
        )
    _state.deterministic, _state.warn_only = bool(mode), bool(warn_only)


def are_deterministic_algorithms_enabled() -> bool:
    return bool(_state.deterministic)


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    return bool(_state.warn_only)


def set_float32_matmul_precision(precision: str) -> None:
    """A lower precision is a permission, which ctensor does not use."""
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"precision must be 'highest', 'high' or 'medium', not {precision!r}")
    _state.precision = precision


def get_float32_matmul_precision() -> str:
    return str(_state.precision)


def set_num_interop_threads(count: int, /) -> None:
    """Sizes the pool for TorchScript's tasks, which ctensor does not have."""
    if count < 1:
        raise RuntimeError(f"set_num_interop_threads expects a positive integer, not {count}")
    _state.threads = count


def get_num_interop_threads() -> int:
    return int(_state.threads)


def set_flush_denormal(mode: bool) -> bool:
    """False, which is PyTorch's answer wherever denormal numbers cannot be flushed to zero."""
    return False
