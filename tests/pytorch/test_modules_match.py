"""What programs rely on in `Module` and its containers, beside PyTorch."""

import copy
import inspect
import pickle
from collections import OrderedDict

import numpy as np
import pytest
import torch
from side_by_side import assert_same, compare, failure, reloaded, small_net

import ctensor as ct

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Full backward hook")

EXPERIMENTS = []
experiment = EXPERIMENTS.append


@experiment
def ties(library):
    nn = library.nn
    model = nn.Sequential(nn.Embedding(3, 2), nn.Linear(2, 3))
    model[1].weight = model[0].weight
    for twin in copy.deepcopy(model), reloaded(model, library, library, weights_only=False):
        assert twin[1].weight is twin[0].weight is not model[0].weight
    return list(model.named_parameters()), model.state_dict()


@experiment
def attributes(library):
    nn = library.nn
    model = nn.ModuleDict({"layer": nn.Linear(2, 2)})
    model.nothing, model.items_seen, model.function = None, [1], lambda: 3
    model.register_buffer("total", library.zeros(2))
    model.total = library.ones(3)
    model.kept = nn.Buffer(library.ones(1))
    model.scratch = nn.Buffer(library.ones(1), persistent=False)
    weight = model.layer.weight
    assert model.double().layer.weight is weight and model.function() == 3
    kinds = [isinstance(x, nn.Buffer) for x in (nn.Buffer(weight), weight, 1)]
    return model.state_dict(), list(model.named_buffers()), kinds, "total" in dir(model)


@experiment
def parameter_subclass(library):
    class Marked(library.nn.Parameter):
        pass

    marked = Marked(library.ones(2))
    assert type(copy.deepcopy(marked)) is Marked and type(marked * 2) is library.Tensor
    return failure(copy.deepcopy, marked * 2)


@experiment
def overridden_getattr(library):
    nn = library.nn

    class Wrapper(nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner

        def __getattr__(self, name):
            try:
                return super().__getattr__(name)
            except AttributeError:
                return getattr(nn.Module.__getattr__(self, "inner"), name)

    class Derived(Wrapper):
        pass

    wrapper = Derived(nn.Linear(2, 3))
    return wrapper.out_features, copy.copy(wrapper.inner).bias, hasattr(wrapper, "absent")


@experiment
def overridden_setstate(library):
    class Plain(library.nn.Sequential):
        def __setstate__(self, state):
            self.__dict__.update(state)
            self.seen = self.total

    model = Plain(library.nn.Linear(2, 2))
    model.register_buffer("total", library.ones(1))
    twin = copy.deepcopy(model).double()
    return twin.total, twin.seen, twin[0].weight


@experiment
def writing_the_registries(library):
    nn = library.nn
    layer = nn.Linear(2, 2)
    layer._parameters["weight"] = layer.weight * 2
    layer._buffers["bias"] = layer._parameters["bias"]
    del layer._parameters["bias"]
    layer._modules["after"] = nn.ReLU()
    held, layer._modules = layer._modules, OrderedDict()
    results = [layer(library.ones(2)), layer.state_dict(), hasattr(layer, "after")]
    layer._modules = held
    replica = layer.__new__(type(layer))
    replica.__dict__ = layer.__dict__.copy()
    replica._parameters = {"weight": library.zeros(2, 2)}
    return results, repr(layer.after), list(reversed(held.keys())), replica.weight, layer.weight


@experiment
def dotted_names(library):
    nn = library.nn
    model = small_net(nn)
    assert model.get_submodule("") is model and model.get_submodule("body.1") is model.body[1]
    model.set_submodule("body.0", nn.Tanh(), strict=True)
    model.set_submodule("body.more", nn.ReLU())
    return [
        repr(model),
        model.get_parameter("head.bias"),
        model.get_buffer("body.1.running_var"),
        failure(model.get_submodule, "head.bias"),
        failure(model.get_submodule, "tail"),
        failure(model.get_parameter, "body.1.running_var"),
        failure(model.get_buffer, "head.bias"),
        failure(model.set_submodule, "tail", nn.ReLU(), strict=True),
        failure(model.set_submodule, "head.bias", nn.ReLU()),
        failure(model.set_submodule, "", nn.ReLU()),
    ]


@experiment
def conversions(library):
    nn = library.nn
    model = nn.Sequential(nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3))
    weight = model[0].weight
    model.to(library.float64, memory_format=library.channels_last)
    output = model(library.randn(2, 2, 3, 3).double())
    assert model[0].weight is weight
    assert all(x.is_shared() for x in model.share_memory().state_dict().values())
    results = [weight.stride(), output, copy.deepcopy(model.type(library.float32).state_dict())]
    model.compile(disable=True)
    return results, [x.shape for x in model.to_empty(device="cpu").parameters()]


@experiment
def backward_hooks(library):
    class Mix(library.nn.Module):
        def forward(self, x, label, unused, constant):
            return x * constant, label, x.sum(), x.exp()

    def hook(module, grad_input, grad_output):
        seen.append((grad_input, grad_output))
        return grad_input[0] + 1, *grad_input[1:]

    mix, seen = Mix(), []
    x, unused = (library.randn(2).requires_grad_() for _ in range(2))
    handle = mix.register_full_backward_hook(hook)
    mix.register_full_backward_hook(lambda _, *grads: seen.append(grads), prepend=True)
    mix.register_full_backward_pre_hook(lambda _, grads: (grads[0] * 3, *grads[1:]))
    for _ in range(2):
        product, _, total, _ = mix(x, "label", unused, library.randn(2))
        (product.sum() + total).backward()
        handle.remove()
    return seen, x.grad, failure(mix.register_backward_hook, hook)


@experiment
def backward_hooks_of_a_first_layer(library):
    layer, seen = library.nn.Linear(2, 2), []
    layer.register_full_backward_hook(lambda _, *grads: seen.append(grads))
    layer(library.ones(2)).square().sum().backward()
    with library.no_grad():
        assert not layer(library.ones(2)).requires_grad
    layer.register_full_backward_hook(lambda *_: (library.ones(2),))
    return seen[:], layer.weight.grad.clone(), failure(layer(library.ones(2)).sum().backward)


@experiment
def backward_hooks_and_second_derivatives(library):
    layer, seen = library.nn.Tanh(), []
    layer.register_full_backward_hook(lambda _, *grads: seen.append(grads))
    x = library.randn(3).requires_grad_()
    (slope,) = library.autograd.grad(layer(x).sum(), x, create_graph=True)
    return library.autograd.grad(slope.sum(), x), seen


@experiment
def old_backward_hook(library):
    layer, seen = library.nn.ReLU(), []
    layer.register_backward_hook(lambda _, *grads: seen.append(grads))
    layer(library.randn(5).requires_grad_()).exp().sum().backward()
    return seen


@experiment
def global_hooks(library):
    hooks, seen = library.nn.modules.module, []
    model = library.nn.Sequential(library.nn.Tanh())
    model.register_forward_hook(lambda *_: seen.append("own"))

    def note(module, *values):
        seen.append((type(module).__name__, values))

    with (
        hooks.register_module_forward_pre_hook(note),
        hooks.register_module_forward_hook(note, with_kwargs=True),
        hooks.register_module_full_backward_pre_hook(note),
        hooks.register_module_full_backward_hook(note),
    ):
        model(library.randn(2).requires_grad_()).sum().backward()
    model(library.ones(1))
    return seen


@experiment
def state_hooks(library):
    model, seen = small_net(library.nn), []

    def rename(module, state, prefix, metadata):
        state[f"{prefix}old"] = state.pop(f"{prefix}bias") * 2

    def restore(module, state, prefix, *rest):
        state[f"{prefix}bias"] = state.pop(f"{prefix}old")

    def forgive(module, keys):
        seen.append((module.head.bias.clone(), list(keys.unexpected_keys)))
        keys.unexpected_keys.clear()

    model.head.register_state_dict_pre_hook(lambda _, *args: seen.append(args))
    model.head.register_state_dict_post_hook(rename)
    model.head.register_load_state_dict_pre_hook(restore)
    model.body._register_load_state_dict_pre_hook(
        lambda state, *args: seen.append([list(state), args[0]])
    )
    model.register_load_state_dict_post_hook(forgive)
    state = model.state_dict()
    state["head.stray"] = state["stray.weight"] = library.ones(1)
    return state, state._metadata, repr(model.load_state_dict(state)), seen


@experiment
def extra_state_and_versions(library):
    class Layer(library.nn.Linear):
        _version = 3

        def get_extra_state(self):
            return {"steps": 5}

        def set_extra_state(self, state):
            seen.append(state)

        def _save_to_state_dict(self, destination, prefix, keep_vars):
            super()._save_to_state_dict(destination, prefix, keep_vars)
            destination[f"{prefix}note"] = "text"

        def _load_from_state_dict(self, state, prefix, metadata, *rest):
            state.pop(f"{prefix}note", None)
            super()._load_from_state_dict(state, prefix, metadata, *rest)
            seen.append((metadata.get("version"), self.weight.clone()))

    seen = []
    source, target = (library.nn.ModuleList([Layer(2, 2)]) for _ in range(2))
    state = reloaded(source.state_dict(), library, library)
    return state, target.load_state_dict(state), target.load_state_dict({}, False), seen


@experiment
def checkpoint_without_a_batch_count(library):
    model = small_net(library.nn)
    state = model.state_dict()
    del state["body.1.num_batches_tracked"]
    return model.load_state_dict(dict(state)), model.load_state_dict(state, strict=False)


@experiment
def familiar_keys(library):
    nn = library.nn
    model = nn.ModuleList([nn.BatchNorm1d(2), nn.LSTM(2, 2), nn.MultiheadAttention(2, 1)])
    return model.state_dict(), repr(model)


@experiment
def subclassed_and_patched_layers(library):
    nn = library.nn

    class Model(nn.Transformer):
        def __init__(self):
            super().__init__(d_model=4, nhead=2, num_encoder_layers=1, dim_feedforward=8)
            self.decoder = nn.Linear(4, 3)

        def forward(self, x):
            mask = library.ones(len(x), len(x)).tril().log()
            return self.decoder(self.encoder(x, mask=mask))

    shifted = type("Shifted", (nn.ELU,), {"forward": lambda s, x: nn.ELU.forward(s, x) + 1})
    layers = nn.Conv2d(1, 1, 1), nn.BatchNorm2d(1), shifted()
    names = [layer.__class__.__name__ for layer in layers]
    return Model().eval()(shifted()(library.randn(3, 2, 4))), names


@experiment
def what_weights_only_refuses(library):
    layer = library.nn.Linear(2, 2)
    for value in layer, np.ones(2):
        with pytest.raises(pickle.UnpicklingError):
            reloaded(value, library, library)
    with library.serialization.safe_globals([library.nn.Linear]):
        return reloaded({"step": {"count": library.ones(())}, "layer": layer}, library, library)[
            "layer"
        ].weight


@experiment
def changing_the_rate_between_steps(library):
    layer = library.nn.Linear(2, 2)
    groups = [{"params": [layer.weight], "momentum": 0.5}, {"params": [layer.bias]}]
    optimizer = library.optim.SGD(groups, lr=0.1)
    for rate in 0.3, 0.01:
        optimizer.param_groups[0]["lr"] = rate
        layer(library.ones(2)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    return layer.state_dict(), layer.bias.grad


@experiment
def endless_sampler(library):
    data = library.utils.data
    sampler = data.RandomSampler(range(5), replacement=True, num_samples=10**10)
    loader = data.DataLoader(range(5), batch_size=4, sampler=sampler)
    return len(loader), next(iter(loader))


@experiment
def introspection(library):
    @library.no_grad()
    @library.autograd.profiler.record_function("label")
    def doubled(x):
        with library.autograd.profiler.record_function("inner"):
            return x * 2

    x = library.ones(1, requires_grad=True)
    return [
        doubled(x).requires_grad,
        library.inference_mode()(library.exp)(x).is_inference(),
        x.is_xpu,
        "fused" in inspect.signature(library.optim.AdamW).parameters,
        hasattr(library.nn.functional, "scaled_dot_product_attention"),
    ]


@experiment
def classes_can_be_subclassed_and_patched(library):
    distributions = library.distributions
    with pytest.MonkeyPatch.context() as patch:
        for base in (
            distributions.Distribution,
            distributions.Independent,
            distributions.Transform,
            library.optim.Optimizer,
            library.nn.Module,
        ):
            patch.setattr(base, "marker", base.__name__, raising=False)
            assert type("Derived", (base,), {}).marker == base.__name__
        return distributions.Normal(0.0, 1.0).marker, library.nn.ReLU().marker


@experiment
def sequences(library):
    nn = library.nn
    model = nn.Sequential(nn.ReLU(), nn.Linear(1, 1))
    results = [repr(2 * model), repr(model * 1 + model), failure(model.__mul__, 0)]
    model *= 2
    model += nn.Sequential(nn.Tanh())
    model.insert(-1, nn.GELU())
    popped = model.pop(slice(1, 3))
    blocks = nn.ModuleList([model, model, nn.Tanh()])
    return results, repr(popped), repr(blocks), repr(list(reversed(model))), model.state_dict()


@experiment
def parameter_list(library):
    values = library.nn.ParameterList([library.randn(2, 3), 5, library.nn.ReLU()])
    values.append(library.nn.Parameter(library.ones((), dtype=library.float64)))
    values += [library.randn(1)]
    values[-4] = library.randn(2)
    errors = failure(values.__getitem__, 5), failure(values.extend, library.ones(2))
    return repr(values), repr(values[::3]), values.state_dict(), values[-1], len(values), errors


@experiment
def parameter_dict(library):
    nn = library.nn
    values = nn.ParameterDict({"b": library.randn(2), "a": None})
    values.update([("z", library.ones(1, 2).double()), ("y", 3)])
    values |= nn.ParameterDict(OrderedDict(n=library.randn(1), m=library.randn(1)))
    results = [repr(values), repr(values.copy()), repr(values | values.fromkeys(["q"], 1))]
    results += [values.b, values.get("absent", 4), values.setdefault("k", library.ones(1))]
    results += [values.popitem(), values.pop("n"), list(reversed(values)), list(values.items())]
    results += [values.state_dict(), "b" in values, list(values.keys())]
    values.clear()
    return results, repr(values), list(values.parameters())


@pytest.mark.parametrize("run", EXPERIMENTS)
def test_experiment(run):
    compare(run)


@pytest.mark.parametrize(("source", "target"), [(ct, torch), (torch, ct)])
def test_hooks_and_containers_travel(source, target):
    nn = source.nn
    model = nn.Sequential(nn.utils.weight_norm(nn.Linear(2, 2)), nn.BatchNorm1d(2)).eval()
    model[0].values = nn.ParameterList([source.ones(1), 2])
    model[0].named = nn.ParameterDict({"a": source.ones(2)})
    model[0].register_forward_hook("{2}".format, with_kwargs=True)
    twin = reloaded(model, source, target, weights_only=False)
    assert repr(twin) == repr(model) and twin.double()[0](target.ones(2).double()) == "{}"
    assert twin[1].running_mean is twin[1]._buffers["running_mean"]
    weights = {source: model[0].weight.double(), target: twin[0].weight}
    assert_same(weights[ct], weights[torch])
