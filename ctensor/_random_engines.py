"""What a generator holds for each type of device, and how that reaches a kernel.

A saved state has PyTorch's layout, so either library can load the other's.
"""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from ctensor._interop import from_numpy

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ctensor._backends.kernel import Kernel
    from ctensor._core import Tensor

_WORDS = 624
_JUST_SEEDED = _WORDS + 1  # the same as the end to a kernel, but not in a saved state

# The fields up to `seed` are GeneratorState in _backends/cpu/kernels/random_engine.hpp.
_KERNEL_STATE = np.dtype(
    [
        ("words", np.uint32, _WORDS),
        ("position", np.int64),
        ("spare_normal", np.float64),
        ("has_spare_normal", np.int64),
        ("seed", np.uint64),
        ("spare_float_normal", np.float32),
        ("has_spare_float_normal", np.uint8),
    ],
    align=True,
)

# PyTorch's layout. It gives each word 64 bits, which would halve the work done by a vector.
_SAVED_STATE = np.dtype(
    [
        ("seed", np.uint64),
        ("draws_until_twist", np.int32),
        ("seeded", np.int32),
        ("position", np.uint64),
        ("words", np.uint64, _WORDS),
        ("unused_1", np.float64),
        ("spare_normal", np.float64),
        ("unused_2", np.float64),
        ("has_spare_normal", np.int32),
        ("padding", np.int32),
        ("spare_float_normal", np.float32),
        ("has_spare_float_normal", np.uint8),
    ],
    align=True,
)

_SHARED_FIELDS = (
    "seed",
    "words",
    "spare_normal",
    "has_spare_normal",
    "spare_float_normal",
    "has_spare_float_normal",
)


class Twister:
    """The CPU's Mersenne Twister. A kernel gets its state as an operand, and advances it."""

    def __init__(self, record: NDArray[Any]) -> None:
        self.record, self.state = record, from_numpy(record.view(np.uint8))

    @classmethod
    def seeded(cls, seed: int) -> Twister:
        return cls(_seeded_record(seed))

    @classmethod
    def loaded(cls, saved: bytes) -> Twister:
        return cls(_from_saved(saved))

    @property
    def seed(self) -> int:
        return int(self.record["seed"][0])

    def saved(self) -> bytes:
        return _to_saved(self.record).tobytes()

    def copy(self) -> Twister:
        return Twister(self.record.copy())

    def become(self, other: Any) -> None:
        """In place, since a compiled step holds on to `state`."""
        self.record[:] = other.record

    def run(
        self, kernel: Kernel, target: Tensor, params: tuple[float, ...], given: tuple[Tensor, ...]
    ) -> None:
        kernel(target.dtype, (target, self.state, *given), params)


class Philox:
    """CUDA's generator, which is in cuda/philox.cuh. `offset` is the first stream not yet used."""

    def __init__(self, seed: int, offset: int) -> None:
        self.seed, self.offset = seed, offset

    @classmethod
    def seeded(cls, seed: int) -> Philox:
        return cls(seed, 0)

    @classmethod
    def loaded(cls, saved: bytes) -> Philox:
        if len(saved) != 16:
            raise RuntimeError(
                f"Expected a CUDA RNG state of size 16, but its size is {len(saved)}"
            )
        return cls(*struct.unpack("=QQ", saved))

    def saved(self) -> bytes:
        return struct.pack("=QQ", self.seed, self.offset)

    def copy(self) -> Philox:
        return Philox(self.seed, self.offset)

    def become(self, other: Any) -> None:
        self.seed, self.offset = other.seed, other.offset

    def run(
        self, kernel: Kernel, target: Tensor, params: tuple[float, ...], given: tuple[Tensor, ...]
    ) -> None:
        kernel(target.dtype, (target, *given), (_signed(self.seed), _signed(self.offset), *params))
        # PyTorch loads only an offset that is a multiple of 4.
        self.offset = (self.offset + (target.numel() + 3) // 4 * 4) % 2**64


Engine = Twister | Philox
ENGINES: dict[str, type[Engine]] = {"cpu": Twister, "cuda": Philox}


def _signed(word: int) -> int:
    return word - 2**64 if word >= 2**63 else word


def _seeded_record(seed: int) -> NDArray[Any]:
    word = seed & 0xFFFFFFFF
    words = [word]
    for index in range(1, _WORDS):
        word = (1812433253 * (word ^ word >> 30) + index) & 0xFFFFFFFF
        words.append(word)
    record = np.zeros(1, _KERNEL_STATE)
    record["seed"], record["words"], record["position"] = seed, words, _JUST_SEEDED
    return record


def _to_saved(record: NDArray[Any]) -> NDArray[np.uint8]:
    saved = np.zeros(1, _SAVED_STATE)
    for field in _SHARED_FIELDS:
        saved[field] = record[field]
    position = int(record["position"][0])
    saved["seeded"] = 1
    saved["position"] = 0 if position == _JUST_SEEDED else position
    saved["draws_until_twist"] = max(_WORDS + 1 - position, 1)
    if not saved["has_spare_normal"][0]:
        saved["spare_normal"] = 0
    return saved.view(np.uint8)


def _from_saved(data: bytes) -> NDArray[Any]:
    if len(data) != _SAVED_STATE.itemsize:
        raise RuntimeError(
            f"Expected an RNG state of size {_SAVED_STATE.itemsize}, but its size is {len(data)}"
        )
    saved = np.frombuffer(data, _SAVED_STATE)
    position, until_twist = int(saved["position"][0]), int(saved["draws_until_twist"][0])
    if (position, until_twist) == (0, 1):
        position = _JUST_SEEDED
    elif not 1 <= position <= _WORDS or position + until_twist != _WORDS + 1:
        raise RuntimeError("Invalid mt19937 state: its position is out of range or inconsistent")
    record = np.zeros(1, _KERNEL_STATE)
    for field in _SHARED_FIELDS:
        record[field] = saved[field]
    record["position"] = position
    if not saved["seeded"][0] or not record["words"].any():
        raise RuntimeError("Invalid mt19937 state: it was never seeded")
    if not math.isfinite(record["spare_normal"][0]):
        raise RuntimeError("Invalid mt19937 state: its spare normal number is not finite")
    return record
