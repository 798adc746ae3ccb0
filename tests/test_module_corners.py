"""Modules in the corners where PyTorch is no guide: hooks, failed loads, copies and refusals."""

import copy
import pickle
import weakref

import numpy as np
import pytest

import ctensor as ct
from ctensor import nn
from ctensor.nn import functional as F
from ctensor.nn.utils import parametrizations, parametrize


def values(module):
    return {name: tensor.tolist() for name, tensor in module.state_dict().items()}


def test_new_hook_never_displaces_an_unpickled_one():
    layer = nn.Identity()
    handle = layer.register_forward_hook(lambda _, args, output: output + "a")
    layer._forward_hooks[handle.id + 1] = lambda _, args, output: output + "b"
    layer.register_forward_hook(lambda _, args, output: output + "c")
    assert layer("") == "abc"


def test_getattr_of_a_mixin_or_assigned_later_is_used():
    class Fallback:
        def __getattr__(self, name):
            if name != "answer":
                raise AttributeError(name)
            return 42

    class Mixed(nn.Module, Fallback):
        pass

    class Patched(nn.Module):
        pass

    Patched.__getattr__ = Fallback.__getattr__
    assert Mixed().answer == Patched().answer == 42


@pytest.mark.parametrize("assign", [False, True])
def test_failed_load_undoes_what_a_hook_had_to_see(assign):
    model, seen = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)), []
    model[0].register_load_state_dict_post_hook(lambda layer, _: seen.append(layer.bias.tolist()))
    before, bias = values(model), model[0].bias
    with pytest.raises(RuntimeError, match="Missing key"):
        model.load_state_dict({"0.bias": ct.ones(2), "1.bias": ct.ones(2)}, assign=assign)
    assert seen == [[1, 1]] and values(model) == before and model[0].bias is bias


def test_backward_hooks_do_not_keep_the_graph(no_collector):
    layer = nn.Tanh()
    layer.register_full_backward_hook(lambda *_: None)
    x = ct.ones(2, requires_grad=True)
    layer(x).sum().backward()
    alive = weakref.ref(x)
    del x
    assert alive() is None


@pytest.mark.parametrize(
    ("name", "args"),
    [("Linear", (3, 2)), ("Conv2d", (4, 6, 3, 1, 0, 1, 2)), ("BatchNorm1d", (3,))],
)
def test_lazy_layer_takes_its_size_from_a_checkpoint(name, args):
    source, lazy = getattr(nn, name)(*args), getattr(nn, f"Lazy{name}")(*args[1:])
    weight = lazy.weight
    lazy.load_state_dict(source.state_dict())
    assert repr(lazy) == repr(source) and lazy.weight is weight and values(lazy) == values(source)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_of_a_parametrized_module_are_independent(duplicate):
    layer = parametrizations.weight_norm(nn.Linear(2, 2))
    twin = parametrize.remove_parametrizations(duplicate(layer), "weight")
    assert type(twin) is nn.Linear and twin.weight.tolist() == layer.weight.tolist()


def test_clipping_counts_repeated_sparse_rows_together():
    table = nn.Embedding(3, 1, sparse=True)
    table(ct.tensor([0, 0, 0, 2, 2, 2, 2])).sum().backward()
    assert nn.utils.clip_grad_norm_(table.parameters(), 1).item() == 5
    np.testing.assert_allclose(table.weight.grad.to_dense().tolist(), [[0.6], [0], [0.8]], 1e-5)


def test_bags():
    weight = ct.tensor([[1.0], [1.0], [5.0]], requires_grad=True)
    F.embedding_bag(ct.tensor([[1, 0]]), weight, mode="max").sum().backward()
    assert weight.grad.tolist() == [[0], [1], [0]]
    words, offsets = ct.tensor([2, 2, 0, 1]), ct.tensor([0, 3])
    total = F.embedding_bag(words, weight, offsets, None, 2, True, "sum", include_last_offset=True)
    assert total.tolist() == [[11]]
    assert ct.autograd.grad(total, weight)[0].tolist() == [[1], [0], [1]]
    for mode in "sum", "mean", "max":
        assert F.embedding_bag(words[:0], weight, offsets[:1], mode=mode).tolist() == [[0]]
        assert F.embedding_bag(words, weight, offsets[:0], mode=mode).shape == (0, 1)


def bag(offsets, **options):
    return F.embedding_bag(ct.arange(3), ct.ones(3, 2), offsets, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bag(None), "offsets"),
        (lambda: bag(ct.tensor([1, 2])), "start at 0"),
        (lambda: bag(ct.tensor([0, 2, 1])), "never fall"),
        (lambda: bag(ct.tensor([0, 4])), "end of the input"),
        (lambda: bag(ct.tensor([0]), mode="median"), "median"),
        (lambda: bag(ct.tensor([0]), per_sample_weights=ct.ones(3)), "mode='sum'"),
        (lambda: F.dropout1d(ct.ones(3)), "2D or 3D"),
        (lambda: F.alpha_dropout(ct.ones(3), 1.5, True), "probability"),
        (lambda: nn.init.trunc_normal_(ct.empty(3), a=1, b=0), "a <= b"),
        (lambda: nn.init.dirac_(ct.empty(3, 3, 1), 2), "groups"),
        (lambda: nn.ParameterDict({"training": 1}), "already exists"),
        (lambda: nn.utils.vector_to_parameters(ct.ones(2), nn.Linear(2, 1).parameters()), "only 2"),
        (lambda: nn.utils.weight_norm(nn.utils.weight_norm(nn.Linear(2, 1))), "already"),
        (lambda: nn.utils.remove_spectral_norm(nn.Linear(2, 1)), "not found"),
        (lambda: parametrizations.orthogonal(nn.Linear(2, 1), orthogonal_map="qr"), "qr"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises((ValueError, RuntimeError, KeyError), match=message):
        call()


@pytest.mark.parametrize("hooked", [0, 1])
def test_a_shallow_copy_shares_later_hooks_with_their_options(hooked):
    original, seen = nn.Identity(), []
    pair = original, copy.copy(original)
    module = pair[hooked]
    module.register_forward_pre_hook(lambda _, args, kwargs: seen.append(kwargs), with_kwargs=True)
    module.register_forward_hook(lambda _, args, kwargs, y: y + 1, with_kwargs=True)
    module.register_forward_hook(lambda _, args, y: seen.append(y), always_call=True)
    assert pair[1 - hooked](input=1) == 2
    with pytest.raises(TypeError, match="input"):
        pair[1 - hooked]()
    assert seen == [{"input": 1}, 2, {}, None]
