"""Tensors as the flat host memory that MPI reads and writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ctensor import dtypes
from ctensor._construct import allocate
from ctensor._core import Tensor
from ctensor._dispatch import admit_write
from ctensor.grad_mode import inference_mode

# Tensors travel in pieces. That keeps counts within MPI's 32 bits, and scratch memory small.
PIECE_BYTES = 4 << 20


def to_read(tensor: Tensor, name: str) -> Tensor:
    """The same memory, with no history, for the operation `name`."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} expects a Tensor, not {type(tensor).__name__}")
    if tensor.is_sparse:
        raise RuntimeError(f"{name} has no sparse form: call to_dense() first")
    return tensor.detach()


def to_write(tensor: Tensor, name: str) -> Tensor:
    """As `to_read`, after passing the write gate."""
    target = to_read(tensor, name)
    # Totals that were computed in inference mode are often reduced after it.
    with inference_mode():
        admit_write(target, name)
    return target


def describe(tensor: Tensor) -> str:
    return f"{tensor.numel()} x {tensor.dtype.name}"


def flat_on_host(tensor: Tensor) -> Tensor:
    """A copy only if it is strided or on a GPU."""
    return tensor.cpu().contiguous().view(-1)


@contextmanager
def receiving(target: Tensor, reads: bool = False) -> Iterator[Tensor]:
    """Flat host memory whose contents end up in `target`. It starts with its values if `reads`."""
    if not target.is_cuda and target.is_contiguous():
        yield target.view(-1)
        return
    flat = flat_on_host(target) if reads else blank(target.numel(), target.dtype)
    yield flat
    target.copy_(flat.view(target.shape))


def blank(count: int, dtype: dtypes.DType) -> Tensor:
    return allocate((count,), dtype)


def pieces(flat: Tensor) -> Sequence[Tensor]:
    return flat.split(PIECE_BYTES // flat.dtype.itemsize) if flat.numel() else ()


def byte_pieces(flat: Tensor) -> list[Any]:
    return [piece.view(dtypes.uint8).numpy() for piece in pieces(flat)]
