"""Parameters, modules, containers and initialisers."""

import copy
import math
import pickle
import weakref
from collections import OrderedDict

import numpy as np
import pytest

import ctensor as ct
from ctensor import nn
from ctensor.nn import functional as F

DUPLICATES = [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


class Tagged(nn.Parameter):
    def __new__(cls, tag, size):
        parameter = super().__new__(cls, ct.ones(size))
        parameter.tag = tag
        return parameter


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(2, 2)
        self.second = nn.Linear(2, 2, bias=False)
        self.second.weight = self.first.weight
        self.register_buffer("count", ct.zeros(1, dtype=ct.int64))
        self.register_buffer("scratch", ct.zeros(2), persistent=False)

    def forward(self, x, scale=1.0):
        return self.second(self.first(x)) * scale


def values(module):
    return {name: tensor.tolist() for name, tensor in module.state_dict().items()}


def names(pairs):
    return [name for name, _ in pairs]


def test_parameter_is_a_leaf_that_shares_memory():
    data = ct.zeros(2)
    parameter = nn.Parameter(data)
    data.fill_(3)
    assert parameter.tolist() == [3, 3] and parameter.is_leaf and parameter.requires_grad
    assert type(parameter * 2) is ct.Tensor
    assert repr(parameter) == "Parameter containing:\ntensor([3., 3.], requires_grad=True)"
    with pytest.raises(TypeError, match="list"):
        nn.Parameter([1.0])


@pytest.mark.parametrize("duplicate", DUPLICATES)
def test_copied_parameter_keeps_its_class_and_attributes(duplicate):
    original = Tagged("gate", 2).requires_grad_(False)
    twin = duplicate(original)
    original.zero_()
    assert (type(twin), twin.tag, twin.requires_grad) == (Tagged, "gate", False)
    assert twin.tolist() == [1, 1]


def test_tied_weight_is_listed_once_and_saved_twice():
    net = Net()
    assert names(net.named_parameters()) == ["first.weight", "first.bias"]
    assert len(list(net.named_parameters(remove_duplicate=False))) == 3
    assert list(net.state_dict()) == ["count", "first.weight", "first.bias", "second.weight"]
    assert names(net.named_buffers(prefix="net")) == ["net.count", "net.scratch"]
    assert names(net.named_modules()) == ["", "first", "second"]
    assert list(net.parameters(recurse=False)) == []


@pytest.mark.parametrize("duplicate", DUPLICATES)
def test_copied_module_is_independent_and_keeps_its_ties(duplicate):
    net = Net()
    twin = duplicate(net)
    assert values(twin) == values(net)
    assert twin.first.weight is twin.second.weight is not net.first.weight
    twin.first = nn.Identity()
    assert names(twin.named_parameters()) == ["second.weight"]
    assert isinstance(net.first, nn.Linear)


def test_changing_a_shallow_copy_leaves_the_original_whole():
    module = nn.ParameterDict()
    copy.copy(module)["scale"] = ct.ones(1)
    assert not list(module.items())
    module.register_buffer("mask", ct.ones(1), persistent=False)
    del copy.copy(module).mask
    assert not module.state_dict()


def test_lazy_convolution_learns_nothing_from_a_refused_input():
    layer = nn.LazyConv2d(2, 1)
    with pytest.raises(RuntimeError, match="Expected 3D"):
        layer(ct.ones(1, 4, 1, 3, 3))
    assert layer(ct.ones(1, 4, 3, 3)).shape == (1, 2, 3, 3)


def test_attributes_and_registries_stay_in_step():
    layer, other = nn.Linear(2, 2), nn.Parameter(ct.ones(2, 2))
    layer._parameters["weight"] = other
    assert layer.weight is other
    del layer._parameters["weight"]
    assert not hasattr(layer, "weight")
    layer.weight = other * 2
    layer.bias = None
    assert list(layer.parameters()) == []
    layer.weight = other
    del layer.bias
    assert dict(layer._parameters) == {"weight": other}

    net = Net()
    net.first = other
    net._modules = OrderedDict(third=layer)
    assert net.first is other and net.third is layer and not hasattr(net, "second")


def test_wrong_members_are_refused():
    net = Net()
    for owner, name, value in [
        (net.first, "bias", ct.ones(2)),
        (net, "first", 1),
        (net, "count", 1),
    ]:
        before = getattr(owner, name)
        with pytest.raises(TypeError, match=f"'{name}'"):
            setattr(owner, name, value)
        assert getattr(owner, name) is before
    for name in ("", "a.b", "forward", "first"):
        with pytest.raises(KeyError):
            net.register_buffer(name, ct.ones(1))
    with pytest.raises(TypeError, match="not a Module"):
        nn.Sequential(ct.tanh)


def test_forgotten_init_and_forward_are_named():
    class Hasty(nn.Module):
        def __init__(self):
            self.size = 2
            self.layer = nn.Linear(2, 2)

    with pytest.raises(AttributeError, match=r"before Module.__init__\(\)"):
        Hasty()
    with pytest.raises(NotImplementedError, match="forward"):
        nn.Module()(1)


def test_dropped_module_is_freed_without_the_collector(no_collector):
    alive = weakref.ref(Net())
    assert alive() is None


def test_call_passes_any_arguments_on():
    module = nn.Module()
    module.forward = lambda *args, **kwargs: (args, kwargs)
    for _ in ("without hooks", "with a hook"):
        assert module() == ((), {})
        assert module(None) == ((None,), {})
        assert module(1, 2, first=3, self=4) == ((1, 2), {"first": 3, "self": 4})
        module.register_forward_hook(lambda *_: None)


def test_hooks_replace_inputs_and_outputs_in_order():
    layer = nn.Identity()
    handles = [
        layer.register_forward_pre_hook(lambda _, args: args[0] + "a"),
        layer.register_forward_hook(lambda _, args, output: output + "c"),
        layer.register_forward_hook(lambda _, args, output: output + "b", prepend=True),
    ]
    assert layer("") == "abc"
    for handle in handles:
        handle.remove()
    assert layer("") == ""


def test_hooks_see_keywords_and_errors():
    net, seen = Net(), []
    net.register_forward_pre_hook(lambda _, args, kw: (args, {"scale": 0.0}), with_kwargs=True)
    net.register_forward_hook(lambda *call: seen.append(call[2]), with_kwargs=True)
    net.register_forward_hook(lambda _, args, output: seen.append(output is None), always_call=True)
    assert net(ct.ones(2), scale=5.0).tolist() == [0, 0]
    with pytest.raises(RuntimeError):
        net(ct.ones(3))
    assert seen == [{"scale": 0.0}, False, True]


def test_train_eval_and_apply_reach_every_module():
    model, visited = nn.Sequential(nn.Sequential(nn.Dropout(1.0))), []
    assert model(ct.ones(2)).tolist() == [0, 0]
    assert model.eval()(ct.ones(2)).tolist() == [1, 1]
    model.apply(visited.append)
    assert visited == [model[0][0], model[0], model]


def test_casting_keeps_parameters_and_integer_buffers():
    net = Net()
    weight = net.first.weight
    net(ct.ones(2)).sum().backward()
    assert net.double().first.weight is weight
    assert weight.dtype == weight.grad.dtype == net.scratch.dtype == ct.float64
    assert net.count.dtype == ct.int64 and weight.is_leaf and weight.requires_grad
    with pytest.raises(TypeError, match="floating point"):
        net.to(ct.int64)


def test_zero_grad_and_freezing():
    layer = nn.Linear(2, 1)
    layer(ct.ones(2)).sum().backward()
    layer.zero_grad(set_to_none=False)
    assert layer.weight.grad.tolist() == [[0, 0]]
    layer.zero_grad()
    assert layer.weight.grad is None
    assert not layer.requires_grad_(False)(ct.ones(2)).requires_grad


def test_load_state_dict_copies_or_assigns():
    source, target = Net().double(), Net()
    weight = target.first.weight
    assert repr(target.load_state_dict(source.state_dict())) == "<All keys matched successfully>"
    assert values(target) == values(source) and target.first.weight is weight
    assert target.load_state_dict({"extra": 1}, strict=False) == (list(values(target)), ["extra"])
    target.load_state_dict(source.state_dict(), assign=True)
    assert target.first.weight.dtype == ct.float64 and target.first.weight.requires_grad


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("second.weight", ct.ones(3), "size mismatch for second.weight"),
        ("second.weight", [1.0], "second.weight"),
        ("second.weight", None, 'Missing key.*"second.weight"'),
        ("third", ct.ones(1), 'Unexpected key.*"third"'),
    ],
)
def test_failed_load_changes_nothing(key, value, message):
    net = Net()
    before, state = values(net), {**Net().state_dict(), key: value}
    with pytest.raises(RuntimeError, match=message):
        net.load_state_dict({name: item for name, item in state.items() if item is not None})
    assert values(net) == before


def test_load_into_a_tensor_that_cannot_be_written_changes_nothing():
    layer = nn.Linear(2, 2)
    layer.register_buffer("shared", ct.zeros(1).expand(2))
    before = values(layer)
    with pytest.raises(RuntimeError):
        layer.load_state_dict({**nn.Linear(2, 2).state_dict(), "shared": ct.ones(2)})
    assert values(layer) == before


@pytest.mark.parametrize("make", [nn.ModuleList, lambda modules: nn.Sequential(*modules)])
def test_sequences_behave_as_lists(make):
    a, b, c, d = (nn.Identity() for _ in range(4))
    model = make([a, b])
    model.append(c).insert(0, d)
    assert list(model) == [d, a, b, c] and model[-1] is c and model[np.int64(1)] is a
    assert type(model[1:]) is type(model) and list(model[1:].append(d)) == [a, b, c, d]
    model[-1] = a
    del model[0]
    assert model.pop(1) is b
    assert list(model) == [a, a] and list(model._modules) == ["0", "1"]
    with pytest.raises(IndexError, match="index 2"):
        model[2]
    with pytest.raises(TypeError):
        model.insert(0, "layer")
    assert list(model + make([b])) == [a, a, b]


def test_named_containers():
    model = nn.Sequential(OrderedDict(hidden=nn.Linear(2, 3), squash=nn.Tanh()))
    assert model.hidden is model[0] and "hidden.weight" in model[:1].state_dict()
    parts = nn.ModuleDict({"body": model})
    parts["head"] = head = nn.ReLU()
    assert parts.body is model and list(parts) == ["body", "head"]
    assert parts.pop("head") is head and "head" not in parts and not hasattr(parts, "head")


def test_repr_nests_and_folds_repeats():
    model = nn.Sequential(nn.Linear(1, 2), nn.ModuleList([nn.ReLU(), nn.ReLU(), nn.Flatten()]))
    assert repr(model).splitlines() == [
        "Sequential(",
        "  (0): Linear(in_features=1, out_features=2, bias=True)",
        "  (1): ModuleList(",
        "    (0-1): 2 x ReLU()",
        "    (2): Flatten(start_dim=1, end_dim=-1)",
        "  )",
        ")",
    ]


def test_linear_matches_numpy():
    layer, x = nn.Linear(3, 2, dtype=ct.float64), np.arange(12.0).reshape(2, 2, 3)
    weight, bias = (parameter.detach().numpy() for parameter in layer.parameters())
    np.testing.assert_allclose(layer(ct.from_numpy(x)).detach().numpy(), x @ weight.T + bias)


def test_embedding_padding_row_is_zero_and_not_learned():
    table = nn.Embedding(3, 2, padding_idx=-1)
    table(ct.arange(3)).sum().backward()
    assert table.weight[2].tolist() == [0, 0]
    assert table.weight.grad.tolist() == [[1, 1], [1, 1], [0, 0]]
    assert not nn.Embedding.from_pretrained(ct.ones(3, 2)).weight.requires_grad


def test_loss_weights_are_buffers():
    loss = nn.CrossEntropyLoss(ct.rand(3), reduction="sum").double()
    scores, target = ct.randn(3, 3, dtype=ct.float64), ct.arange(3)
    expected = F.cross_entropy(scores, target, loss.weight, reduction="sum")
    assert loss(scores, target).item() == expected.item()


@pytest.mark.parametrize(
    ("fill", "std"),
    [
        (nn.init.xavier_uniform_, math.sqrt(2 / 600)),
        (nn.init.xavier_normal_, math.sqrt(2 / 600)),
        (nn.init.kaiming_uniform_, math.sqrt(2 / 200)),
        (lambda weight: nn.init.kaiming_normal_(weight, mode="fan_out"), math.sqrt(2 / 400)),
    ],
)
def test_initialisers_give_the_stated_spread(fill, std):
    weight = nn.Parameter(ct.empty(100, 50, 4))
    assert fill(weight) is weight and weight.is_leaf
    assert weight.detach().numpy().std() == pytest.approx(std, rel=0.03)


def test_bad_layer_and_initialiser_arguments():
    for call, message in [
        (lambda: nn.Dropout(1.5), "probability"),
        (lambda: nn.Embedding(3, 2, padding_idx=3), "padding_idx"),
        (lambda: nn.init.calculate_gain("swish"), "swish"),
        (lambda: nn.init.xavier_normal_(ct.empty(3)), "2 dimensions"),
        (lambda: nn.init.kaiming_normal_(ct.empty(3, 3), mode="both"), "both"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert nn.Linear(0, 2)(ct.ones(1, 0)).tolist() == [[0, 0]]
