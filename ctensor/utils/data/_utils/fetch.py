"""Getting one batch out of a dataset, in the loader's process or in a worker."""

from __future__ import annotations

import enum
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctensor._core import Tensor
from ctensor.ops import from_numpy
from ctensor.utils.data._utils.collate import (
    collate_tensors,
    default_collate,
    default_collate_fn_map,
)
from ctensor.utils.data.dataset import IterableDataset, Subset, TensorDataset, samples_at

Fetch = Callable[[Any], Any]


class Signal(enum.Enum):
    """Messages that no batch or index can be mistaken for, even after pickling."""

    NEW_PASS = enum.auto()
    END = enum.auto()


@dataclass
class Source:
    """All that a worker needs to know of its loader."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    batched: bool
    drop_last: bool
    worker_init_fn: Callable[[int], Any] | None

    def new_pass(self) -> Fetch:
        """A function from what the sampler yields to a batch, or to `END` when a stream is dry."""
        if isinstance(self.dataset, IterableDataset):
            return _Stream(self).fetch
        return self._fetch_batch if self.batched else self._fetch_sample

    def _fetch_sample(self, index: Any) -> Any:
        return self.collate_fn(self.dataset[index])

    def _fetch_batch(self, indices: Any) -> Any:
        if self.collate_fn is default_collate and (rows := _rows_at_once(self.dataset, indices)):
            return rows
        return self.collate_fn(samples_at(self.dataset, indices))


class _Stream:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.samples: Iterator[Any] = iter(source.dataset)

    def fetch(self, places: Any) -> Any:
        wanted = len(places) if self.source.batched else 1
        samples = list(itertools.islice(self.samples, wanted))
        if len(samples) < wanted:
            # Some iterators start again when asked once more.
            self.samples = iter(())
            if not samples or self.source.drop_last:
                return Signal.END
        return self.source.collate_fn(samples if self.source.batched else samples[0])


def _rows_at_once(dataset: Any, indices: Any) -> list[Tensor] | None:
    """The batch by one indexing op a tensor, if `dataset` is a `TensorDataset` or a part of one."""
    while _reads_as(dataset, Subset) and isinstance(indices, list):
        if isinstance(dataset.indices, Tensor):
            indices = dataset.indices[indices].tolist()
        else:
            indices = [dataset.indices[index] for index in indices]
        dataset = dataset.dataset
    if not (
        _reads_as(dataset, TensorDataset)
        and default_collate_fn_map.get(Tensor) is collate_tensors
        and all(isinstance(each, Tensor) and not each.is_sparse for each in dataset.tensors)
        and isinstance(indices, list)
        and set(map(type, indices)) in ({int}, {np.int64})
    ):
        return None
    rows = from_numpy(np.array(indices, dtype=np.int64))
    return [tensor[rows.to(tensor.device)].contiguous() for tensor in dataset.tensors]


def _reads_as(dataset: Any, kind: Any) -> bool:
    """Whether `dataset` is of this class, and has not changed how samples are read."""
    return (
        isinstance(dataset, kind)
        and type(dataset).__getitem__ is kind.__getitem__
        and getattr(type(dataset), "__getitems__", None) is getattr(kind, "__getitems__", None)
    )
