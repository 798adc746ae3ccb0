"""Batches of sequences of different lengths: padded to one length, or packed without padding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.devices import CPU, Device, cuda_device

__all__ = [
    "PackedSequence",
    "invert_permutation",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]

Lengths = Tensor | Sequence[int]


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """The first step of every sequence, then the second of those that have one, and so on.

    The longest sequence comes first. `batch_sizes`, always on the CPU, counts the rows of `data` in
    each step. The indices, if the batch had to be sorted, lead from its order to this one and back.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor | None = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if batch_sizes is None:
            # Code that maps a function over a tuple rebuilds it from one iterable.
            return cls(*data)
        if batch_sizes.device != CPU:
            raise ValueError("batch_sizes should always be on CPU")
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Convert the data as `Tensor.to` does. The indices follow it to its device."""
        data = self.data.to(*args, **kwargs)
        indices = [None if x is None else x.to(data.device) for x in self[2:]]
        return self if data is self.data else type(self)(data, self.batch_sizes, *indices)

    def cpu(self) -> Self:
        return self.to(CPU)

    def cuda(self, device: Device | int | None = None, non_blocking: bool = False) -> Self:
        return self.to(cuda_device(device))

    def double(self) -> Self:
        return self.to(dtypes.float64)

    def float(self) -> Self:
        return self.to(dtypes.float32)

    def half(self) -> Self:
        return self.to(dtypes.float16)

    def long(self) -> Self:
        return self.to(dtypes.int64)

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The indices that undo these ones."""
    return None if permutation is None else permutation.argsort()


def _listed(lengths: Lengths) -> Sequence[int]:
    return lengths.long().tolist() if isinstance(lengths, Tensor) else lengths


def _as_indices(array: numpy.ndarray[Any, Any], device: Device = CPU) -> Tensor:
    return ops.from_numpy(array.astype(numpy.int64)).to(device)


def pack_padded_sequence(
    input: Tensor, lengths: Lengths, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drop the padding from a batch of shape (steps, batch, ...), or (batch, steps, ...).

    With `enforce_sorted`, the lengths must already be in decreasing order.
    """
    input = input.transpose(0, 1) if batch_first else input
    steps, batch = input.size(0), input.size(1)
    sizes = numpy.array(_listed(lengths), numpy.int64)
    if not input.numel():
        raise RuntimeError("Cannot pack empty tensors.")
    if sizes.shape != (batch,):
        raise RuntimeError(f"Expected {batch} lengths, one a sequence, but got {list(sizes.shape)}")
    if sizes.min() <= 0 or sizes.max() > steps:
        raise RuntimeError(
            f"Length of all samples has to be greater than 0 and at most the input's {steps} steps, "
            f"but they range from {sizes.min()} to {sizes.max()}"
        )
    if enforce_sorted and (sizes[1:] > sizes[:-1]).any():
        raise RuntimeError(
            "`lengths` array must be sorted in decreasing order when `enforce_sorted` is True"
        )
    order = numpy.argsort(-sizes, kind="stable")
    step, place = numpy.nonzero(numpy.arange(sizes.max())[:, None] < sizes[order])
    data = input[_as_indices(step, input.device), _as_indices(order[place], input.device)]
    indices = None if enforce_sorted else _as_indices(order, input.device)
    return PackedSequence(data, _as_indices(numpy.bincount(step)), indices)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The padded batch, in its first order and of `total_length` steps if given, and the lengths."""
    data, counts = sequence.data, sequence.batch_sizes.numpy()
    steps = len(counts) if total_length is None else total_length
    if steps < len(counts):
        raise ValueError(
            f"Expected total_length to be at least the longest sequence's {len(counts)}, not {steps}"
        )
    step, place = numpy.nonzero(numpy.arange(counts[0]) < counts[:, None])
    if sequence.sorted_indices is not None:
        place = sequence.sorted_indices.cpu().numpy()[place]
    padded = data.new_full((steps, int(counts[0]), *data.shape[1:]), padding_value)
    padded[_as_indices(step, data.device), _as_indices(place, data.device)] = data
    return padded.transpose(0, 1) if batch_first else padded, _as_indices(numpy.bincount(place))


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack tensors of shape (length, ...), each padded to the length of the longest."""
    sequences = list(sequences)
    if not sequences:
        raise RuntimeError("received an empty list of sequences")
    if padding_side not in ("left", "right"):
        raise ValueError(f"Expected padding_side to be left or right, but got {padding_side!r}")
    steps, features = max(map(len, sequences)), sequences[0].shape[1:]
    shape = (len(sequences), steps) if batch_first else (steps, len(sequences))
    padded = sequences[0].new_full((*shape, *features), padding_value)
    for place, sequence in enumerate(sequences):
        length = len(sequence)
        row = padded.select(0 if batch_first else 1, place)
        row.narrow(0, steps - length if padding_side == "left" else 0, length).copy_(sequence)
    return padded


def unpad_sequence(
    padded_sequences: Tensor, lengths: Lengths, batch_first: bool = False
) -> list[Tensor]:
    """A copy of each sequence of a padded batch, without its padding."""
    sequences = padded_sequences.unbind(0 if batch_first else 1)
    return [x[:length].clone() for x, length in zip(sequences, _listed(lengths), strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack tensors of shape (length, ...). With `enforce_sorted`, the longest must come first."""
    lengths = [len(sequence) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The sequences that were packed, in their first order."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
