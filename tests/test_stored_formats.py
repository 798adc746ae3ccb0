"""What each release has written can still be read. Run this file to store a new release's files.

Each file holds what that release computed from it. Traces are in test_trace_files.py.
"""

import copy
import pickle

import numpy as np
import pytest
from checkpoint_samples import DTYPES, STORED, assert_is_everything, everything, summary

import ctensor as ct
from ctensor import nn
from ctensor.serialization import load_safetensors, save_safetensors

OPTIMIZERS = ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad"]


def each(pattern):
    """With no file to match, the test fails for the lack of one rather than being skipped."""
    paths = sorted(STORED.glob(pattern)) or [STORED / pattern]
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def assert_close(tensor, expected):
    ct.testing.assert_close(tensor, ct.as_tensor(expected), rtol=1e-4, atol=1e-5)


def one_of_each_dtype():
    return {name: ct.arange(-2, 4).to(getattr(ct, name)).view(2, 3) for name in DTYPES}


def new_training(optimizer_name):
    model = nn.Sequential(nn.Linear(3, 4, bias=False), nn.BatchNorm1d(4), nn.Dropout())
    optimizer = getattr(ct.optim, optimizer_name)(model.parameters(), lr=0.1)
    schedule = ct.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 10, cycle_momentum=False)
    scaler = ct.GradScaler("cpu", growth_interval=2)
    return {"model": model, "optimizer": optimizer, "schedule": schedule, "scaler": scaler}


def train(model, optimizer, schedule, scaler):
    for _ in range(3):
        optimizer.zero_grad()
        scaler.scale(model(ct.randn(8, 3)).sin().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        schedule.step()
    scale = ct.as_tensor([scaler.get_scale()])
    return ct.cat([model[0].weight.detach().flatten(), model[1].running_var, scale])


def write_checkpoint(path):
    runs = {}
    for name in OPTIMIZERS:
        parts = new_training(name)
        train(**parts)
        states = {key: copy.deepcopy(part.state_dict()) for key, part in parts.items()}
        runs[name] = states, ct.get_rng_state(), train(**parts).tolist()
    ct.save({"everything": everything(ct), "runs": runs}, path)


@each("training-*.pt")
def test_training_resumes_from_a_checkpoint(path):
    loaded = ct.load(path)
    assert_is_everything(loaded["everything"], ct)
    for name, (states, random_state, expected) in loaded["runs"].items():
        parts = new_training(name)
        for key, part in parts.items():
            part.load_state_dict(states[key])
        ct.set_rng_state(random_state)
        assert_close(train(**parts), expected)


def callables():
    """Each takes a tensor of shape (2, 4, 4)."""
    return [
        nn.Conv1d(4, 2, 3), nn.ConvTranspose2d(2, 1, 2), nn.BatchNorm1d(4), nn.LayerNorm(4),
        nn.GroupNorm(2, 4), nn.MaxPool2d(2), nn.TransformerEncoderLayer(4, 2, 4).eval(),
        nn.utils.parametrizations.weight_norm(nn.Linear(4, 2)), ct.tanh, ct.Tensor.sum,
        ct.distributions.Normal(ct.ones(4), 2).log_prob,
        ct.jit.trace(nn.Linear(4, 2), ct.ones(2, 4, 4)),
    ]  # fmt: skip


def plain_values():
    entries = ct.sparse_coo_tensor(ct.tensor([[1, 0]]), ct.ones(2), (3,))
    tensors = [*one_of_each_dtype().values(), nn.Parameter(ct.ones(2)), entries]
    return [*tensors, ct.Size([2, 3]), ct.bfloat16, ct.device("cuda", 1), ct.ones(2).max(0)]


def write_pickle(path):
    x, parts, generator, rnn = (
        ct.randn(2, 4, 4),
        new_training("Adam"),
        ct.Generator(),
        nn.LSTM(4, 2),
    )
    train(**parts)
    ct.randn(1, generator=generator)
    kept = {
        "values": plain_values(),
        "input": x,
        "calls": [(function, function(x).tolist()) for function in callables()],
        "rnn": (rnn, rnn(x)[0].tolist()),
        "generator": (generator, ct.randn(3, generator=generator.clone_state()).tolist()),
        "cuda state": ct.Generator("cuda").manual_seed(7).get_state(),
        "training": copy.deepcopy(parts),
    }
    ct.manual_seed(1)
    path.write_bytes(pickle.dumps(kept | {"trained": train(**parts).tolist()}))


@each("objects-*.pickle")
def test_pickled_objects_still_work(path):
    kept = pickle.loads(path.read_bytes())
    assert summary(kept["values"]) == summary(plain_values())
    for function, expected in kept["calls"]:
        assert_close(function(kept["input"]), expected)
    (rnn, outputs), (generator, draws) = kept["rnn"], kept["generator"]
    assert_close(rnn(kept["input"])[0], outputs)
    assert_close(ct.randn(3, generator=generator), draws)
    assert ct.Generator("cuda").set_state(kept["cuda state"]).initial_seed() == 7
    ct.manual_seed(1)
    assert_close(train(**kept["training"]), kept["trained"])


@pytest.fixture
def old():
    """Modules pickled by version 0.1.0, with what they computed then."""
    return pickle.loads((STORED / "modules-0.1.0.pickle").read_bytes())


def test_old_pickles_compute_what_they_did(old):
    for name, (module, inputs, expected) in old["calls"].items():
        assert repr(module).startswith(name)
        np.testing.assert_allclose(module(*inputs).tolist(), expected, rtol=1e-5)


def test_old_pickle_takes_hooks_and_checkpoints(old):
    model, seen = old["parts"].list[0], []
    assert model[2].weight is model[5].weight and "scratch" not in model.state_dict()
    model.double().load_state_dict(model.state_dict())
    model[2].register_full_backward_hook(lambda *call: seen.append(call[0]))
    model(ct.arange(5))[0].backward()
    assert seen == [model[2]] and model.scratch.dtype == ct.float64


def test_old_pickle_keeps_its_hooks(old):
    assert old["with_hook"](1) == slice(old["with_hook"], (1,), 1)
    assert old["with_keyword_hook"](-ct.ones(1)) == "(tensor([-1.]),) {} tensor([0.])"


@each("dtypes-*.safetensors")
def test_safetensors_load(path):
    ct.testing.assert_close(load_safetensors(path), one_of_each_dtype(), rtol=0, atol=0)


GRAPH = f"""
graph(%x : Float(2, *, device=cpu), %steps : int):
  %always : bool = prim::Constant[value=1]()
  %few : Tensor = prim::Constant[value=tensor(Float(2, 1), [0.5, -0.1])]()
  %many : Tensor = prim::Constant[value=tensor(Float(17), {[*range(17)]})]()
  %y : Tensor = prim::Loop(%steps, %always, %x)
    block0(%i : int, %carried : Tensor):
      %"a, b" : Tensor = aten::mul(%carried, %few)
      -> (%always, %"a, b")
  %z : Tensor = aten::mul(%y, %many)
  return (%z)
"""


@each("graph-*.ir")
def test_printed_graphs_run(path):
    stack = [ct.ones(2, 1), 2]
    ct.jit.InterpreterState(ct.jit.Code(ct.jit.parse_ir(path.read_text()))).run(stack)
    assert_close(stack[0], ct.as_tensor([[0.25], [0.01]]) * ct.arange(17))


if __name__ == "__main__":
    ct.manual_seed(0)
    write_checkpoint(STORED / f"training-{ct.__version__}.pt")
    write_pickle(STORED / f"objects-{ct.__version__}.pickle")
    save_safetensors(one_of_each_dtype(), STORED / f"dtypes-{ct.__version__}.safetensors")
    (STORED / f"graph-{ct.__version__}.ir").write_text(str(ct.jit.parse_ir(GRAPH)))
