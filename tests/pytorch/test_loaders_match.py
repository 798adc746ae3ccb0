"""From one seed a loader gives PyTorch's batches, and leaves the generator as PyTorch's does."""

import collections
import inspect
import random

import numpy as np
import pytest
import torch

import ctensor as ct
import ctensor.utils.data

Point = collections.namedtuple("Point", "x y")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def plain(value):
    if isinstance(value, ct.Tensor | torch.Tensor):
        return str(value.dtype).split(".")[-1], tuple(value.shape), value.tolist()
    if isinstance(value, dict):
        return type(value), {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [plain(item) for item in value]
    return value


def assert_same_passes(make_loader):
    def passes(library):
        library.manual_seed(0)
        loader = make_loader(library, library.utils.data)
        return plain([next(iter(loader)), list(loader), list(loader), library.rand(2)])

    assert passes(ct) == passes(torch)


def table(library):
    return library.utils.data.TensorDataset(library.arange(46.0).view(23, 2), library.arange(23))


@pytest.mark.parametrize("name", ct.utils.data.__all__)
def test_parameter_names(name):
    ours, theirs = (inspect.signature(getattr(lib.utils.data, name)) for lib in (ct, torch))
    assert list(ours.parameters) == (
        ["data_source"] if name == "Sampler" else list(theirs.parameters)
    )


@pytest.mark.parametrize(
    "workers", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]
)
@pytest.mark.parametrize(
    "options",
    [
        lambda lib, data: {"batch_size": 5},
        lambda lib, data: {"batch_size": None, "shuffle": True},
        lambda lib, data: {"batch_size": 5, "shuffle": True, "drop_last": True},
        lambda lib, data: {
            "batch_size": 4,
            "shuffle": True,
            "generator": lib.Generator().manual_seed(3),
        },
        lambda lib, data: {"batch_size": 9, "sampler": data.RandomSampler(range(23), True, 70)},
        lambda lib, data: {"batch_size": 9, "sampler": data.RandomSampler(range(23), False, 50)},
        lambda lib, data: {"batch_size": 2, "sampler": data.SubsetRandomSampler([3, 1, 4, 15, 9])},
        lambda lib, data: {
            "batch_size": 3,
            "sampler": data.DistributedSampler(range(23), 4, 3, seed=2),
        },
        lambda lib, data: {"sampler": data.DistributedSampler(range(23), 4, 1, drop_last=True)},
        lambda lib, data: {"batch_sampler": [[0, -1], [5], [2, 2, 2]]},
    ],
)
def test_batches(options, workers):
    assert_same_passes(
        lambda lib, data: data.DataLoader(table(lib), **options(lib, data), **workers)
    )


@pytest.mark.parametrize("replacement", [True, False])
def test_weighted_sampling(replacement):
    assert_same_passes(
        lambda lib, data: data.DataLoader(
            table(lib), 4, sampler=data.WeightedRandomSampler(list(range(23)), 10, replacement)
        )
    )


@pytest.mark.parametrize("lengths", [[15, 8], [0.5, 0.3, 0.2]])
def test_random_split(lengths):
    assert_same_passes(
        lambda lib, data: data.DataLoader(data.random_split(table(lib), lengths)[1], 3, True)
    )


@pytest.mark.parametrize("persistent", [False, True])
def test_random_numbers_in_workers(persistent):
    def make_loader(library, data):
        class Noise(data.Dataset):
            def __len__(self):
                return 7

            def __getitem__(self, index):
                info = data.get_worker_info()
                return info.id, info.seed, library.rand(1), np.random.rand(), random.random()

        return data.DataLoader(Noise(), 2, num_workers=2, persistent_workers=persistent)

    assert_same_passes(make_loader)


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize(
    "options", [{"batch_size": None}, {"batch_size": 2}, {"batch_size": 2, "drop_last": True}]
)
def test_streams_of_unequal_lengths(options, workers):
    def make_loader(library, data):
        class Stream(data.IterableDataset):
            def __iter__(self):
                worker = info.id if (info := data.get_worker_info()) else 0
                return iter(np.arange([9, 1, 14][worker]) + 100 * worker)

        return data.DataLoader(Stream(), num_workers=workers, **options)

    assert_same_passes(make_loader)


@pytest.mark.parametrize("function", ["default_collate", "default_convert"])
@pytest.mark.parametrize(
    "sample",
    [
        1, 1.5, True, "text", b"bytes", np.float32(2), np.int16(2), np.bool_(True),
        np.ones((2, 1), np.uint8), (1, "a"), [1.0, [2]], Point(1, (2.0, np.ones(2))), range(2),
        collections.OrderedDict(b=1, a={"c": "d"}),
    ],
)  # fmt: skip
def test_collation(sample, function):
    ours, theirs = (getattr(lib.utils.data, function)([sample, sample]) for lib in (ct, torch))
    assert plain(ours) == plain(theirs)
