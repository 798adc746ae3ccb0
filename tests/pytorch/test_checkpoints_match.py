"""Checkpoints go from each library to the other."""

import importlib

import numpy as np
import pytest
import safetensors.torch
import torch
from checkpoint_samples import DTYPES, assert_is_everything, everything, summary
from side_by_side import reloaded

import ctensor as ct
from ctensor.serialization._names import our_global, pytorch_name

pytestmark = pytest.mark.filterwarnings("ignore:.*[Ss]parse")
both_ways = pytest.mark.parametrize(
    ("source", "target"), [(ct, torch), (torch, ct)], ids=["to PyTorch", "from PyTorch"]
)


def model_of(lib):
    lib.manual_seed(0)
    nn = lib.nn
    model = nn.Sequential(nn.Linear(3, 3), nn.LayerNorm(3), nn.GELU(), nn.Linear(3, 3, bias=False))
    model[3].weight, model.functions = model[0].weight, [nn.functional.gelu, lib.tanh]
    model.register_buffer("count", lib.ones(()))
    return model


@both_ways
@pytest.mark.parametrize("mmap", [False, True])
def test_everything(tmp_path, source, target, mmap):
    source.save(everything(source), tmp_path / "file.pt")
    assert_is_everything(target.load(tmp_path / "file.pt", weights_only=True, mmap=mmap), target)


def test_sparse_tensor_still_requires_grad():
    assert reloaded(ct.eye(2).to_sparse().requires_grad_(), ct, torch).requires_grad


@both_ways
def test_numpy_values(source, target):
    array, number = reloaded([np.eye(2), np.float32(2)], source, target, weights_only=False)
    assert array.tolist() == [[1, 0], [0, 1]] and repr(number) == repr(np.float32(2))


@both_ways
def test_whole_module(source, target):
    model = model_of(source)
    twin = reloaded(model, source, target, weights_only=False)
    assert repr(twin) == repr(model) and twin[3].weight is twin[0].weight
    assert twin.functions == model_of(target).functions
    assert summary(dict(twin.state_dict())) == summary(dict(model.state_dict()))
    np.testing.assert_allclose(twin(target.eye(3)).tolist(), model(source.eye(3)).tolist(), 1e-4)
    with target.serialization.safe_globals([target.nn.Linear]):
        assert reloaded(model[0], source, target).bias.tolist() == model[0].bias.tolist()


@both_ways
@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW"])
@pytest.mark.parametrize("whole", [False, True])
def test_training_resumes_in_the_other_library(source, target, name, whole):
    def make(lib):
        model, options = model_of(lib), {"momentum": 0.9} if name == "SGD" else {}
        return [model, getattr(lib.optim, name)(model.parameters(), lr=0.01, **options)]

    def step(lib, model, optimizer):
        optimizer.zero_grad()
        model(lib.eye(3)).square().sum().backward()
        optimizer.step()
        return model[0].weight.tolist()

    first, second = make(source), make(target)
    step(source, *first)
    if whole:
        second = reloaded(first, source, target, weights_only=False)
    else:
        for old, new in zip(first, second, strict=True):
            new.load_state_dict(reloaded(old.state_dict(), source, target))
    np.testing.assert_allclose(step(target, *second), step(source, *first), atol=1e-6)


@pytest.mark.parametrize(
    "package", ["distributions", "nn", "optim", "optim.lr_scheduler", "utils.data"]
)
def test_every_class_is_written_under_pytorchs_own_name(package):
    homes = [importlib.import_module(f"{lib}.{package}") for lib in ("ctensor", "torch")]
    for name in homes[0].__all__:
        ours, theirs = (getattr(home, name, None) for home in homes)
        if isinstance(ours, type) and theirs is not None:
            module, written = pytorch_name(ours)
            assert getattr(importlib.import_module(module), written) is theirs
            assert our_global(theirs.__module__, theirs.__name__) is ours


def test_safetensors(tmp_path):
    ours, theirs = (
        {name: lib.arange(-2, 4).view(2, 3).to(getattr(lib, name)) for name in DTYPES}
        for lib in (ct, torch)
    )
    ct.serialization.save_safetensors(ours, tmp_path / "ours")
    safetensors.torch.save_file(theirs, tmp_path / "theirs")
    torch.testing.assert_close(safetensors.torch.load_file(tmp_path / "ours"), theirs)
    ct.testing.assert_close(ct.serialization.load_safetensors(tmp_path / "theirs"), ours)
