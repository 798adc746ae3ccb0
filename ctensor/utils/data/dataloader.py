"""Batches from a dataset, made in this process or ahead of time in others."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TYPE_CHECKING, Any, Generic, cast

from ctensor._generator import Generator
from ctensor.utils.data._utils.collate import default_collate, default_convert
from ctensor.utils.data._utils.draws import draw_seed
from ctensor.utils.data._utils.fetch import Signal, Source
from ctensor.utils.data._utils.worker import get_worker_info
from ctensor.utils.data.dataset import Dataset, IterableDataset, Sample
from ctensor.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler, count_batches

if TYPE_CHECKING:
    from ctensor.utils.data._utils.pool import Pool

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

# The samplers were made from these, so a later change would have no effect.
_FIXED = ("dataset", "batch_size", "sampler", "batch_sampler", "drop_last", "persistent_workers")


class DataLoader(Generic[Sample]):
    """Iterates over `dataset` in batches, each made from a list of samples by `collate_fn`.

    The order comes from `shuffle`, from `sampler`, or from `batch_sampler`, which yields a list of
    indices for each batch. With `batch_size=None` the samples come singly.

    `num_workers` processes each keep `prefetch_factor` batches (2 by default) in preparation, which
    arrive in order unless `in_order=False`. A worker seeds ctensor, NumPy and `random`, then calls
    `worker_init_fn(id)`. Workers last for one pass, or if `persistent_workers` as long as the
    loader. `timeout` limits the wait for a batch, in seconds. `pin_memory` changes nothing.
    """

    _initialized = False
    _iterator: _WorkerIter | None = None

    def __init__(
        self,
        dataset: Dataset[Sample],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        self.dataset: Any = dataset
        self.num_workers, self.timeout, self.in_order = num_workers, timeout, in_order
        self.prefetch_factor = 2 if num_workers and prefetch_factor is None else prefetch_factor
        self.persistent_workers, self.worker_init_fn = persistent_workers, worker_init_fn
        self.multiprocessing_context, self.generator = multiprocessing_context, generator
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self._check_worker_options()

        if batch_sampler is not None:
            if batch_size != 1 or shuffle or sampler is not None or drop_last:
                raise ValueError(
                    "batch_sampler option is mutually exclusive with batch_size, shuffle, sampler, "
                    "and drop_last"
                )
            batch_size = None
        elif batch_size is None and drop_last:
            raise ValueError("batch_size=None makes no batches, so it cannot go with drop_last")
        if isinstance(dataset, IterableDataset):
            if shuffle or sampler is not None or batch_sampler is not None:
                raise ValueError(
                    "an IterableDataset has an order of its own: "
                    "shuffle, sampler and batch_sampler cannot be given"
                )
            sampler = _Endless()
        elif sampler is None and shuffle:
            sampler = RandomSampler(cast(Sized, dataset), generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(cast(Sized, dataset))
        elif shuffle:
            raise ValueError("sampler option is mutually exclusive with shuffle")
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.batch_size, self.drop_last = batch_size, drop_last
        self.sampler, self.batch_sampler = sampler, batch_sampler
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate
        self.collate_fn = collate_fn
        self._initialized = True

    def _check_worker_options(self) -> None:
        for name in ("num_workers", "timeout"):
            if getattr(self, name) < 0:
                raise ValueError(f"{name} option should be non-negative, got {getattr(self, name)}")
        if self.prefetch_factor is not None and self.prefetch_factor < 1:
            raise ValueError(f"prefetch_factor should be positive, got {self.prefetch_factor}")
        for name in ("prefetch_factor", "persistent_workers", "multiprocessing_context", "timeout"):
            if getattr(self, name) and not self.num_workers:
                raise ValueError(f"{name} option needs num_workers > 0")
        if isinstance(self.multiprocessing_context, str):
            import multiprocessing

            self.multiprocessing_context = multiprocessing.get_context(self.multiprocessing_context)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._initialized and name in _FIXED:
            raise ValueError(
                f"{name} attribute should not be set after {type(self).__name__} is initialized"
            )
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_iterator"}

    def __iter__(self) -> _BaseDataLoaderIter:
        if not self.num_workers:
            return _LocalIter(self)
        if self._iterator is not None and self._iterator._pool.running:
            self._iterator._restart()
            return self._iterator
        iterator = _WorkerIter(self)
        self._iterator = iterator if self.persistent_workers else None
        return iterator

    def __len__(self) -> int:
        if not isinstance(self.dataset, IterableDataset):
            return len(self._index_sampler)
        stream: Any = self.dataset
        return count_batches(len(stream), self.batch_size or 1, self.drop_last)

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler


class _Endless:
    """The sampler of a stream, which has no indices and ends by itself."""

    def __iter__(self) -> Iterator[Any]:
        return itertools.repeat(None)


class _BaseDataLoaderIter:
    """One pass. It does not refer to its loader, so dropping both stops the workers at once."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        self._index_sampler = loader._index_sampler
        self._requests = iter(self._index_sampler)
        # Drawn even without workers, so that their number does not change later random numbers.
        self._base_seed = draw_seed(loader.generator)
        batched = loader.batch_sampler is not None
        self._source = Source(
            loader.dataset, loader.collate_fn, batched, loader.drop_last, loader.worker_init_fn
        )

    def __iter__(self) -> _BaseDataLoaderIter:
        return self

    def __next__(self) -> Any:
        batch = self._next_batch()
        if batch is Signal.END:
            raise StopIteration
        return batch

    def __len__(self) -> int:
        return len(self._index_sampler)

    def _next_batch(self) -> Any:
        raise NotImplementedError


class _LocalIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        super().__init__(loader)
        self._fetch = self._source.new_pass()

    def _next_batch(self) -> Any:
        return self._fetch(next(self._requests))


class _WorkerIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        # Importing multiprocessing is slow, and most loaders never need it.
        from ctensor.utils.data._utils import pool

        super().__init__(loader)
        self._persistent = loader.persistent_workers
        self._pool: Pool = pool.Pool(
            self._source,
            loader.num_workers,
            loader.multiprocessing_context,
            self._base_seed,
            loader.prefetch_factor or 2,
            loader.timeout,
            loader.in_order,
        )
        self._restart()

    def _restart(self) -> None:
        self._finished = False
        # Even the first pass starts the sampler anew. PyTorch's does, and starting one may draw.
        self._pool.start_pass(iter(self._index_sampler))

    def _next_batch(self) -> Any:
        batch = Signal.END if self._finished else self._pool.next_batch()
        if batch is Signal.END:
            self._finished = True
            if not self._persistent:
                self._pool.stop()
        return batch
