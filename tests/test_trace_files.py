"""`jit.save` and `jit.load`, and the same under PyTorch's names."""

import copy
import io
import pickle
import struct
import zipfile
from collections import namedtuple

import pin_kinds
import pytest
from checkpoint_samples import STORED
from forged_traces import START, saved, with_manifest

import ctensor as ct
from ctensor import jit, nn
from ctensor.compat import torch
from ctensor.serialization import CheckpointError

Scores = namedtuple("Scores", "best rest")


class Tagger(nn.Module):
    """tests/stored/tagger-1.trace is a trace of this, with these weights."""

    def __init__(self):
        super().__init__()
        self.words, self.norm, self.rnn = nn.Embedding(5, 2), nn.BatchNorm1d(2), nn.GRU(2, 2)
        self.head = nn.Linear(2, 5, bias=False)
        self.head.weight = self.words.weight
        self.norm.bias.requires_grad_(False)
        self.register_buffer("shift", ct.arange(5.0), persistent=False)
        self.scale = ct.full((5,), 0.5)
        with ct.no_grad():
            for parameter in self.parameters():
                parameter.copy_(ct.arange(parameter.numel()).cos().view_as(parameter))

    def forward(self, batch, mode):
        x = self.words(batch["ids"])
        steps, count, _ = x.shape
        x, _ = self.rnn(self.norm(x.view(steps * count, -1)).view_as(x))
        scores = self.head(x[-1, ...]) * self.scale + self.shift.double() + ct.ones(count, 1)
        return {mode: Scores(scores.max(1).values, [scores[:, 1:], None])}


def traced_tagger():
    return jit.trace(Tagger().eval(), ({"ids": ct.zeros(2, 1, dtype=ct.int64)}, "scores"))


def loaded(data, **options):
    return jit.load(io.BytesIO(data), **options)


def assert_is_a_tagger(module):
    model, batch = Tagger().eval(), {"ids": ct.arange(12).view(4, 3) % 5}
    ours, theirs = module(batch, "scores")["scores"], model(batch, mode="scores")["scores"]
    ct.testing.assert_close([ours.best, ours.rest[0]], [theirs.best, theirs.rest[0]])
    assert ours.rest[1] is None and ours.best.requires_grad
    ct.testing.assert_close(module.state_dict(), model.state_dict())
    assert module.head.weight is module.words.weight and type(module.head.weight) is nn.Parameter
    assert module.head.bias is None and not module.norm.bias.requires_grad
    assert not module.training and not module.norm.training


def test_round_trip(tmp_path):
    traced = traced_tagger()
    jit.save(traced, tmp_path / "model.trace")
    module = jit.load(tmp_path / "model.trace", map_location="cpu")
    assert_is_a_tagger(module)
    assert str(module.graph) == str(traced.graph)
    assert saved(module) == (tmp_path / "model.trace").read_bytes()
    assert_is_a_tagger(pickle.loads(pickle.dumps(traced)))


def test_file_from_the_first_release_runs():
    assert_is_a_tagger(jit.load(STORED / "tagger-1.trace"))


def test_no_kind_that_a_file_may_name_has_changed():
    """A kind may gain parameters at its end, with defaults."""
    now = pin_kinds.lines_of(pin_kinds.trace_kinds())
    pinned = (STORED / "trace-kinds.txt").read_text().splitlines()
    for line in set(pinned) - now:
        assert any(new.startswith(f"{line} ") for new in now), f"saved traces need: {line}"


@pytest.mark.parametrize("dtype", ct.dtypes.ALL, ids=str)
def test_every_dtype_and_shared_memory(dtype):
    module = nn.Module()
    module.register_buffer("whole", ct.arange(6).view(2, 3).to(dtype))
    module.register_buffer("column", module.whole.t()[1])
    module.register_buffer("nothing", ct.empty(0, 2, dtype=dtype))
    module.forward = lambda x: module.column.fill_(x)
    twin = loaded(saved(jit.trace(module, ct.tensor(0))))
    ct.testing.assert_close(twin.state_dict(), module.state_dict(), check_stride=True)
    twin(ct.tensor(1))
    assert twin.whole[:, 1].tolist() == [1, 1]


def test_function_with_its_constants_and_extra_files():
    offset = ct.tensor([1.0, 2.0])
    data = saved(jit.trace(lambda x: x + offset, ct.ones(2)), _extra_files={"note": "é"})
    extras = {"note": None}
    assert loaded(data, _extra_files=extras)(x=ct.ones(2)).tolist() == [2, 3]
    assert extras == {"note": "é".encode()}
    with pytest.raises(CheckpointError, match="no extra file named 'other'"):
        loaded(data, _extra_files={"other": None})


def test_a_loaded_trace_trains_and_keeps_its_checks():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    module, x = loaded(saved(jit.trace(model, ct.randn(3, 2)))), ct.randn(4, 2)
    for each in module, model:
        each(x).exp().sum().backward()
        ct.optim.SGD(each.parameters(), 0.1).step()
    ct.testing.assert_close(module.state_dict(), model.state_dict(), rtol=0, atol=0)
    with pytest.raises(RuntimeError, match=r"'input' has the shape \[4, 2, 2\]"):
        module(ct.ones(4, 2, 2))
    with pytest.warns(jit.TracerWarning, match="eval"):
        module.eval()


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "model.trace"
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match="trace it first"):
        jit.save(nn.Linear(1, 1), path)
    with pytest.raises(TypeError, match="key is a DType"):
        jit.trace(lambda x: {ct.float32: x}, ct.ones(1)).save(path)
    assert path.read_bytes() == b"old"


@pytest.fixture(scope="module")
def data():
    return saved(jit.trace(nn.Linear(1, 1), ct.ones(1)))


def test_every_cut_and_every_changed_byte_is_noticed(data):
    for place in range(1, len(data)):
        with pytest.raises(CheckpointError, match="cut off"):
            loaded(data[:place])
        with pytest.raises(CheckpointError):
            loaded(data[:place] + bytes([data[place] ^ 0x41]) + data[place + 1 :])


def zipped(*names):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in names:
            archive.writestr(name, "")
    return file.getvalue()


def test_other_files_are_named(data):
    checkpoint = io.BytesIO()
    ct.save({}, checkpoint)
    for other, message in [
        (data[:8] + struct.pack("<I", 2) + data[START:], "version 2 .* upgrade"),
        (data[:START] + struct.pack("<Q", 2**60) + data[START + 8 :], "cut off"),
        (zipped("m/data.pkl", "m/constants.pkl"), "TorchScript"),
        (checkpoint.getvalue(), "a checkpoint.*use ctensor.load"),
        (b"", "empty"),
        (b"hello", "not a saved trace"),
    ]:
        with pytest.raises(CheckpointError, match=message):
            loaded(other)
    with pytest.raises(CheckpointError, match=r"use ctensor\.jit\.load"):
        ct.load(io.BytesIO(data))


def replacing_in_graph(old, new):
    def change(manifest):
        method = manifest["methods"]["forward"]
        method["graph"] = method["graph"].replace(old, new)

    return change


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda m: m["tensors"][0].update(sizes=[2**40, 1]), "damaged"),
        (lambda m: m["tensors"][0].update(offset=-1), "damaged"),
        (lambda m: m["tensors"][0].update(storage=9), "malformed"),
        (lambda m: m["storages"][0].update(dtype="bool"), "damaged"),
        (lambda m: m["storages"][0].update(dtype="int32"), "require grad"),
        (lambda m: m["storages"][0].update(device="xpu"), "map_location='cpu'"),
        (lambda m: m["module"]["parameters"].update(forward=0), "two attributes"),
        (lambda m: m["methods"].update(train=m["methods"]["forward"]), "malformed"),
        (lambda m: m["methods"]["forward"].update(held=["weight", "__class__"]), "does not fit"),
        (lambda m: m["methods"]["forward"].update(outputs=[None, None]), "does not fit"),
        (lambda m: m.pop("module"), "malformed"),
        (replacing_in_graph("aten::linear", "function::from_blob"), "unknown kind"),
        (replacing_in_graph("return", "retire"), "cannot run its graph"),
    ],
)
def test_a_manifest_is_not_taken_on_trust(data, change, message):
    with pytest.raises(CheckpointError, match=message):
        loaded(with_manifest(data, change))


def test_map_location_brings_a_file_from_another_device(data):
    moved = with_manifest(data, lambda m: [x.update(device="cuda:7") for x in m["storages"]])
    assert loaded(moved, map_location={"cuda:7": "cpu"})(ct.ones(1)) == loaded(data)(ct.ones(1))


def test_compat_saves_a_trace_of_the_module_that_it_returned(tmp_path):
    model, x = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Dropout()), ct.randn(3, 2)
    assert not hasattr(model, "save")
    assert torch.jit.trace(model.eval(), x[:1], strict=False) is model
    model.train().save(tmp_path / "eval.pt")
    assert model.training and model[2].training
    assert torch.jit.load(tmp_path / "eval.pt", "cpu")(x).equal(model.eval()(x))

    state, generator = copy.deepcopy(model.state_dict()), ct.get_rng_state()
    torch.jit.save(torch.jit.trace(model.train(), x), tmp_path / "train.pt")
    ct.testing.assert_close([model.state_dict(), ct.get_rng_state()], [state, generator])
    module = torch.jit.load(tmp_path / "train.pt")
    torch.jit.save(module, tmp_path / "again.pt")
    assert module.training and "save" not in vars(model)


def test_compat_saves_a_function():
    assert torch.jit.trace(ct.relu, ct.ones(1)) is ct.relu
    traced = torch.jit.trace(lambda x: 2 * x, example_kwarg_inputs={"x": ct.ones(1)})
    assert loaded(saved(traced))(ct.ones(3)).tolist() == [2, 2, 2]


def test_compat_says_to_trace_a_scripted_module():
    scripted = torch.jit.script(nn.Linear(1, 1))
    with pytest.raises(TypeError, match=r"use torch\.jit\.trace"):
        torch.jit.save(scripted, io.BytesIO())
    with pytest.raises(AttributeError, match=r"use torch\.jit\.trace"):
        scripted.save(io.BytesIO())


def test_compat_leaves_a_programs_own_save():
    class Saving:
        def save(self):
            return "its own"

    class Model(nn.Identity, Saving):
        pass

    assert torch.jit.trace(Model(), ct.ones(1)).save() == "its own"
