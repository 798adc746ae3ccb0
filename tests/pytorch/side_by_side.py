"""Running one experiment on ctensor and on PyTorch, from one seed."""

import io
from collections import OrderedDict

import numpy as np
import pytest
import torch

import ctensor as ct


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(theirs, list | tuple):
        for mine, other in zip(ours, theirs, strict=True):
            assert_same(mine, other)
    elif isinstance(theirs, torch.Tensor):
        assert (str(ours.dtype), tuple(ours.shape)) == (str(theirs.dtype), tuple(theirs.shape))
        np.testing.assert_allclose(ours.tolist(), theirs.tolist(), rtol=1e-4, atol=2e-6)
    else:
        assert ours == theirs


def compare(experiment):
    """`experiment(library)` returns tensors and plain values, in any nest of lists and dicts."""

    def outcome(library):
        library.manual_seed(3)
        return experiment(library)

    assert_same(outcome(ct), outcome(torch))


def reloaded(value, source, target, **options):
    """`value`, saved by one library and loaded by another, or by the same."""
    file = io.BytesIO()
    source.save(value, file)
    file.seek(0)
    return target.load(file, **options)


def failure(function, *args, **kwargs):
    """The built-in kind of the error that a call must raise."""
    with pytest.raises(Exception) as caught:
        function(*args, **kwargs)
    return next(kind for kind in caught.type.__mro__ if kind.__module__ == "builtins")


def small_net(nn):
    return nn.Sequential(
        OrderedDict(body=nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)), head=nn.Linear(4, 2))
    )
