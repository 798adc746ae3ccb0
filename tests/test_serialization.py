"""`save` and `load`, on files that are in order."""

import errno
import io
import os
import pickle
import stat
import threading
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
from checkpoint_samples import DTYPES, STORED, assert_is_everything, everything, saved

import ctensor as ct
from ctensor import nn, serialization
from ctensor.compat import torch
from ctensor.serialization import CheckpointError, load_safetensors, save_safetensors


class Marked(ct.Tensor):
    pass


class Settings:
    def __init__(self, rate):
        self.rate = rate


def repacked(file, edit=lambda data: data, compression=zipfile.ZIP_STORED):
    result = io.BytesIO()
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(result, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)))
    result.seek(0)
    return result


def saved_on(location, value):
    text = b"X" + len(location).to_bytes(4, "little") + location.encode()
    return repacked(saved(value), lambda data: data.replace(b"X\3\0\0\0cpu", text))


@pytest.mark.parametrize("weights_only", [None, False])
@pytest.mark.parametrize("protocol", [2, 5])
def test_round_trip(protocol, weights_only):
    file = saved(everything(ct), pickle_protocol=protocol)
    assert_is_everything(ct.load(file, weights_only=weights_only), ct)


@pytest.mark.parametrize("weights_only", [True, False])
def test_files_that_pytorch_wrote(weights_only):
    assert_is_everything(ct.load(STORED / "checkpoint.pt", weights_only=weights_only), ct)
    assert_is_everything(ct.load(STORED / "legacy.pt", weights_only=weights_only), ct, False)


def test_compressed_archive_loads():
    assert_is_everything(ct.load(repacked(saved(everything(ct)), compression=8)), ct)


def test_storage_of_several_chunks():
    values = ct.arange(700_001, dtype=ct.int32)
    assert ct.equal(ct.load(saved(values)), values)


@pytest.mark.parametrize(
    ("save", "load"),
    [
        (ct.save, ct.load),
        (ct.save, lambda path: ct.load(path, mmap=True)),
        (save_safetensors, load_safetensors),
    ],
)
def test_partly_written_bools_load_as_0_or_1(tmp_path, save, load):
    flags = ct.tensor([7, 7, 255, 0], dtype=ct.uint8).view(ct.bool)  # as `empty` can leave them
    flags[:2] = ct.tensor([False, True])
    save({"flags": flags}, tmp_path / "buffer")
    assert load(tmp_path / "buffer")["flags"].view(ct.uint8).tolist() == [0, 1, 1, 0]


def test_equal_objects_give_equal_files():
    assert saved(everything(ct)).read() == saved(everything(ct)).read()


def test_history_is_dropped_and_loaded_tensors_train():
    sparse = ct.eye(2).to_sparse().requires_grad_()
    result, sparse = ct.load(saved([ct.ones(2, requires_grad=True) * 3, sparse]))
    (result * result).sum().backward()
    assert result.is_leaf and result.grad.tolist() == [6, 6] and sparse.requires_grad


def test_options_guard_does_not_reach_loaded_tensors():
    with ct.OptionsGuard(ct.TensorOptions(dtype=ct.float64, requires_grad=True)):
        loaded = ct.load(STORED / "checkpoint.pt")
    assert_is_everything(loaded, ct)


def test_training_resumes():
    def make():
        model = nn.Linear(2, 1)
        return model, ct.optim.Adam(model.parameters(), lr=0.1)

    def step(model, optimizer):
        optimizer.zero_grad()
        model(ct.eye(2)).square().sum().backward()
        optimizer.step()

    first, second = make(), make()
    step(*first)
    for part, state in zip(second, ct.load(saved([x.state_dict() for x in first])), strict=True):
        part.load_state_dict(state)
    step(*first), step(*second)
    assert ct.equal(first[0].weight, second[0].weight)


def test_whole_module_keeps_its_ties():
    model = nn.Sequential(nn.Linear(2, 2), nn.ReLU(), nn.Linear(2, 2))
    model[2].weight, model.functions = model[0].weight, [nn.functional.gelu, ct.tanh]
    with pytest.raises(pickle.UnpicklingError, match=r"container\.Sequential.*weights_only=False"):
        ct.load(saved(model))
    twin = ct.load(saved(model), weights_only=False)
    assert twin[2].weight is twin[0].weight and twin.functions == model.functions
    assert ct.equal(twin(ct.eye(2)), model(ct.eye(2)))
    with serialization.safe_globals([nn.Linear]):
        assert ct.equal(ct.load(saved(model[0])).weight, model[0].weight)


def test_safe_globals():
    value = [Settings(3), ct.Tensor._make_subclass(Marked, ct.ones(1))]
    with serialization.safe_globals([Settings, (Marked, f"{__name__}.Marked")]):
        settings, marked = ct.load(saved(value))
    assert settings.rate == 3 and type(marked) is Marked
    with pytest.raises(CheckpointError, match="Settings"):
        ct.load(saved(value))
    serialization.add_safe_globals([Settings, Settings])
    assert serialization.get_safe_globals() == [Settings] and ct.load(saved(value[0])).rate == 3
    serialization.clear_safe_globals()
    assert serialization.get_safe_globals() == []
    with pytest.raises(TypeError, match="a class, a function"):
        serialization.add_safe_globals(["Settings"])


def test_numpy_arrays_need_permission():
    array = np.arange(3.0)
    with pytest.raises(CheckpointError, match="numpy"):
        ct.load(saved(array))
    assert ct.load(saved(array), weights_only=False).tolist() == [0, 1, 2]
    with serialization.safe_globals([array.__reduce__()[0], np.ndarray, np.dtype]):
        assert ct.load(saved(array)).tolist() == [0, 1, 2]


def test_version_is_saved_as_text():
    assert ct.load(saved(torch.__version__)) == "2.13.0"


@pytest.mark.parametrize(
    "map_location",
    ["cpu", ct.device("cpu"), {"cuda:99": "cpu"}, lambda s, _: s, lambda s, _: s.cpu()],
)
def test_map_location(map_location):
    assert_is_everything(
        ct.load(saved_on("cuda:99", everything(ct, False)), map_location), ct, False
    )


@pytest.mark.parametrize("location", ["cuda:99", "mps:0", "abacus"])
@pytest.mark.parametrize("map_location", [None, {"cuda:0": "cpu"}, lambda storage, place: None])
def test_absent_device_asks_for_map_location(location, map_location):
    with pytest.raises(CheckpointError, match=f"{location}.*map_location='cpu'"):
        ct.load(saved_on(location, ct.ones(1)), map_location)


def test_mmap_leaves_the_file_alone_and_outlives_it(tmp_path):
    path = tmp_path / "mapped.pt"
    ct.save(everything(ct), path)
    assert_is_everything(ct.load(path, mmap=True), ct)
    loaded = ct.load(path, mmap=True)
    assert loaded["views"][0].data_ptr() % 64 == 0
    ct.save(None, path)
    assert_is_everything(loaded, ct)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ct.load(saved(1), mmap=True), "mmap"),
        (lambda: ct.load(STORED / "legacy.pt", mmap=True), "mmap"),
        (lambda: ct.load(saved(1), pickle_module=io), "pickle_module"),
        (lambda: ct.load(saved(1), map_location=1.5), "map_location"),
        (lambda: ct.load(saved(ct.ones(1)), lambda *_: 1), "map_location"),
        (lambda: ct.load(saved(1), weights_only=0), "weights_only"),
        (lambda: ct.load(io.StringIO()), "'rb'"),
        (lambda: ct.save("model.pt", ct.ones(1)), "expected a path"),
        (lambda: saved(1, pickle_protocol=1), "pickle_protocol"),
        (lambda: saved(1, _use_new_zipfile_serialization=False), "_use_new_zipfile"),
    ],
)
def test_arguments_are_refused_by_name(call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call()


def test_open_file_is_used_from_where_it_stands():
    file = io.BytesIO()
    file.write(b"header")
    ct.save(ct.ones(2), file)
    file.seek(6)
    assert ct.load(file).tolist() == [1, 1] and not file.closed


def test_save_keeps_permissions_and_links(tmp_path):
    real, link = tmp_path / "real.pt", tmp_path / "link.pt"
    link.symlink_to(real)
    ct.save(1, link)
    (tmp_path / "usual").touch()
    assert real.stat().st_mode == (tmp_path / "usual").stat().st_mode
    real.chmod(0o640)
    ct.save(2, str(link))
    assert link.is_symlink() and ct.load(real) == 2 and stat.S_IMODE(real.stat().st_mode) == 0o640


@pytest.mark.parametrize("save", [ct.save, save_safetensors])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_failed_save_keeps_the_old_file(tmp_path, monkeypatch, save, error):
    def fail(descriptor):
        raise error

    path = tmp_path / "model"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        save({"x": ct.ones(2)}, path)
    with pytest.raises((pickle.PicklingError, TypeError, AttributeError)):
        save({"x": lambda: 0}, path)
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


def test_bad_path_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/model\.pt"):
        ct.save(1, tmp_path / "absent/model.pt")
    for folder in (tmp_path, f"{tmp_path}/absent/"):
        with pytest.raises(IsADirectoryError):
            ct.save(1, folder)
    assert not list(tmp_path.iterdir())


def test_pipe_is_written_and_read_as_it_is(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    writer = threading.Thread(target=ct.save, args=(everything(ct), pipe), daemon=True)
    writer.start()
    assert_is_everything(ct.load(pipe), ct)
    writer.join()
    assert pipe.is_fifo()


def test_safetensors_round_trip(tmp_path):
    tensors = OrderedDict((name, ct.arange(-1, 2).to(getattr(ct, name))) for name in DTYPES)
    weight = nn.Parameter(ct.arange(6.0).view(2, 3))
    tensors.update(a=weight, tied=weight, turned=weight.t(), empty=ct.ones(0, 2), one=weight[1, 1])
    save_safetensors(tensors, tmp_path / "weights", {"format": "pt"})
    ct.testing.assert_close(load_safetensors(tmp_path / "weights"), tensors)


def test_safetensors_says_what_is_wrong(tmp_path):
    path = tmp_path / "weights"
    for tensors in ({"x": 1}, {"x": ct.eye(2).to_sparse()}, {1: ct.ones(1)}, [ct.ones(1)]):
        with pytest.raises(TypeError):
            save_safetensors(tensors, path)
    save_safetensors({"x": ct.ones(4, dtype=ct.int32)}, path)
    good = path.read_bytes()
    for content, reason in [
        (good, None),
        (good[:-1], "cut off"),
        (good.replace(b"I32", b"U32"), "U32"),
        (b"", "empty"),
        (b"hello", "not a safetensors file"),
        (b"version https://git-lfs.github.com/spec/v1", "LFS"),
        (saved(1).read(), "use `load`"),
    ]:
        path.write_bytes(content)
        with pytest.raises(CheckpointError, match=reason or "load_safetensors"):
            (load_safetensors if reason else ct.load)(path)
