"""Datasets, samplers, collation, and loading without workers."""

import itertools

import numpy as np
import pytest

import ctensor as ct
from ctensor.utils import data
from ctensor.utils.data._utils.collate import collate


class Count(data.IterableDataset):
    def __iter__(self):
        return iter(range(5))

    def __len__(self):
        return 5


def batches(*args, **options):
    return [batch.tolist() for batch in data.DataLoader(*args, **options)]


@pytest.mark.parametrize("dataset", [range(5), Count()])
def test_batching(dataset):
    assert batches(dataset, 2) == [[0, 1], [2, 3], [4]]
    assert batches(dataset, 2, drop_last=True, pin_memory=True) == [[0, 1], [2, 3]]
    assert list(data.DataLoader(dataset, None)) == [0, 1, 2, 3, 4]
    assert [len(data.DataLoader(dataset, size)) for size in (None, 2, 5)] == [5, 3, 1]


def test_every_pass_draws_one_seed():
    ct.manual_seed(0)
    batches(range(3))
    assert ct.rand(1).item() == pytest.approx(0.0885, abs=1e-4)


def test_shuffles_differ_between_passes_and_repeat_from_a_seed():
    loader = data.DataLoader(range(20), 20, shuffle=True)
    ct.manual_seed(0)
    first, second = (next(iter(loader)).tolist() for _ in range(2))
    ct.manual_seed(0)
    assert next(iter(loader)).tolist() == first != second
    assert sorted(second) == list(range(20))


def test_huge_sampler_is_lazy():
    sampler = data.RandomSampler(range(3), replacement=True, num_samples=10**10)
    loader = data.DataLoader(range(3), 100, sampler=sampler)
    assert (len(loader), set(next(iter(loader)).tolist())) == (10**8, {0, 1, 2})


def test_weighted_sampler_skips_zero_weights():
    assert sorted(data.WeightedRandomSampler([0, 1, 0, 5], 2, replacement=False)) == [1, 3]


def test_distributed_shares():
    def shares(**options):
        return [list(data.DistributedSampler(range(5), 2, rank, **options)) for rank in (0, 1)]

    assert shares(shuffle=False) == [[0, 2, 4], [1, 3, 0]]
    assert shares(shuffle=False, drop_last=True) == [[0, 2], [1, 3]]
    assert set(itertools.chain(*shares())) == set(range(5))


def test_combined_datasets():
    joined = data.ConcatDataset([range(2), [], "abc"])
    assert (list(joined), joined[-4]) == ([0, 1, "a", "b", "c"], 1)
    stacked = data.StackDataset(number=range(2), letter="ab")
    assert stacked.__getitems__([1]) == [stacked[1]] == [{"number": 1, "letter": "b"}]
    assert (list(Count() + Count()), len(Count() + Count())) == ([0, 1, 2, 3, 4] * 2, 10)
    parts = data.random_split(range(7), [0.5, 0.5])
    assert ([len(part) for part in parts], sorted([*parts[0], *parts[1]])) == ([4, 3], [*range(7)])


@pytest.mark.parametrize("indices", [[4, -1, 0], np.array([4, -1, 0]), ct.as_tensor([4, -1, 0])])
def test_tensor_dataset_batch_is_one_indexing_op(indices):
    columns = ct.randn(3, 6, requires_grad=True)
    subset = data.Subset(data.TensorDataset(columns.T, ct.arange(6)), indices)
    ((rows, labels),) = data.DataLoader(subset, 3)
    assert labels.tolist() == [4, 5, 0]
    assert rows.is_contiguous() and ct.equal(rows, ct.stack([subset[i][0] for i in range(3)]))
    assert rows.grad_fn.name() == columns.T[labels].grad_fn.name()


@pytest.mark.parametrize("kind", [data.TensorDataset, data.Subset, data.StackDataset])
def test_subclass_that_changes_samples_is_not_bypassed(kind):
    class Doubled(kind):
        def __getitem__(self, index):
            return super().__getitem__(index)[0] * 2

    values = ct.arange(3)
    arguments = (data.TensorDataset(values), range(3)) if kind is data.Subset else (values,)
    assert batches(Doubled(*arguments), 3) == [[0, 2, 4]]


def test_getitems_is_called_once_a_batch():
    class Bulk(data.Dataset):
        def __getitems__(self, indices):
            return [sum(indices)] * len(indices)

    assert batches(data.Subset(Bulk(), [10, 20, 40]), 2) == [[30, 30], [40]]


def test_collation_keeps_the_structure():
    batch = data.default_collate([{"x": (0.5, np.ones(2, np.int8)), "name": n} for n in "ab"])
    assert batch["name"] == ["a", "b"]
    assert [(x.dtype, x.shape) for x in batch["x"]] == [(ct.float64, (2,)), (ct.int8, (2, 2))]
    assert collate([[1], [2]], collate_fn_map={int: lambda values, **_: sum(values)}) == [3]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: data.default_collate([None]), TypeError, "NoneType"),
        (lambda: data.default_collate([np.array(["a"])]), TypeError, "U1"),
        (lambda: data.default_collate([[1], [1, 2]]), RuntimeError, "equal size"),
        (lambda: data.DataLoader([1], 0), ValueError, "batch_size"),
        (lambda: data.DataLoader([], shuffle=True), ValueError, "num_samples=0"),
        (lambda: data.DataLoader([1], shuffle=True, sampler=[0]), ValueError, "shuffle"),
        (lambda: data.DataLoader([1], 2, batch_sampler=[[0]]), ValueError, "batch_sampler"),
        (lambda: data.DataLoader(Count(), shuffle=True), ValueError, "IterableDataset"),
        (lambda: data.DataLoader([1], num_workers=-1), ValueError, "num_workers"),
        (lambda: data.DataLoader([1], prefetch_factor=2), ValueError, "prefetch_factor"),
        (lambda: setattr(data.DataLoader([1]), "batch_size", 2), ValueError, "batch_size"),
        (lambda: batches(data.TensorDataset(ct.ones(2)), sampler=[2]), IndexError, "2"),
        (lambda: data.TensorDataset(ct.ones(1), ct.ones(2)), AssertionError, "Size mismatch"),
        (lambda: data.random_split(range(3), [2, 2]), ValueError, "add up to 3"),
        (lambda: data.random_split(range(4), [2.5, 2.5]), ValueError, "add up to 4"),
        (lambda: data.random_split(range(5), [2.5, 2.5]), ValueError, "must be counts"),
        (lambda: data.DistributedSampler(range(3), 2, 2), ValueError, "rank 2"),
        (lambda: data.DistributedSampler(range(3)), ValueError, "init_process_group"),
    ],
)
def test_bad_input_is_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
