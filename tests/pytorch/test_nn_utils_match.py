"""Clipping, flat vectors and parametrizations, beside PyTorch."""

import copy
from operator import attrgetter

import pytest
import torch
from side_by_side import assert_same, compare, failure, reloaded, small_net

import ctensor as ct

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def clipping(library):
    utils, model, results = library.nn.utils, small_net(library.nn), []

    def gradients():
        return [p.grad.clone() for p in model.parameters()]

    results.append(utils.clip_grad_norm_(model.parameters(), 1))
    for parameter in model.parameters():
        parameter.grad = library.randn(parameter.shape)
    for limit, order in (100, 2), (9, 1), (0.5, "inf"), (0.7, 3):
        results += [utils.clip_grad_norm_(model.parameters(), limit, order), gradients()]
    utils.clip_grads_with_norm_(model.parameters(), 0.5, utils.get_total_norm(gradients()))
    utils.clip_grad_value_(model.head.weight, 0.05)
    results.append(gradients())
    model.head.bias.grad.fill_(float("inf"))
    return results, failure(utils.clip_grad_norm_, model.parameters(), 1, error_if_nonfinite=True)


def flat_vectors(library):
    utils, model = library.nn.utils, small_net(library.nn)
    vector = utils.parameters_to_vector(model.parameters())
    utils.vector_to_parameters(vector.flip(0), model.parameters())
    skipped = utils.skip_init(library.nn.Linear, 2, 3, bias=False)
    return vector, model.state_dict(), repr(skipped), library.rand(1)


def parametrizations_of_ones_own(library):
    nn, parametrize = library.nn, library.nn.utils.parametrize

    class Doubled(nn.Module):
        def forward(self, x):
            return 2 * x

        def right_inverse(self, x):
            return x / 2

    layer = nn.Linear(2, 2)
    weight = layer.weight
    parametrize.register_parametrization(layer, "weight", Doubled())
    parametrize.register_parametrization(layer, "bias", nn.Softplus())
    parametrize.register_parametrization(layer, "weight", Doubled())
    results = [repr(layer), layer(library.ones(2)), copy.deepcopy(layer).state_dict()]
    layer.weight = library.eye(2)
    with parametrize.cached():
        assert layer.weight is layer.weight
    results += [
        layer.weight,
        weight.clone(),
        parametrize.type_before_parametrizations(layer).__name__,
    ]
    parametrize.remove_parametrizations(layer, "weight", leave_parametrized=False)
    parametrize.remove_parametrizations(layer, "bias")
    assert layer.weight is weight and not parametrize.is_parametrized(layer)
    refusal = failure(parametrize.register_parametrization, layer, "weight", nn.Flatten(0))
    return results, repr(layer), layer.state_dict(), refusal


@pytest.mark.parametrize("run", [clipping, flat_vectors, parametrizations_of_ones_own])
def test_experiment(run):
    compare(run)


@pytest.mark.parametrize(
    ("name", "options", "layer"),
    [
        *(
            (f"{home}{name}", options, layer)
            for home in ("", "parametrizations.")
            for name, options, layer in [
                ("weight_norm", {}, ("Conv1d", 3, 4, 2)),
                ("weight_norm", {"dim": None}, ("Linear", 3, 4)),
                ("weight_norm", {"dim": 1}, ("Linear", 3, 4)),
                ("spectral_norm", {}, ("Linear", 3, 4)),
                ("spectral_norm", {"n_power_iterations": 2}, ("ConvTranspose1d", 3, 4, 2)),
            ]
        ),
        *(
            (
                "parametrizations.orthogonal",
                {"orthogonal_map": kind, "use_trivialization": trivialize},
                ("Linear", 3, width),
            )
            for kind in (None, "cayley", "matrix_exp", "householder")
            for trivialize in (True, False)
            for width in (2, 3, 5)
        ),
    ],
)
def test_constrained_weights(name, options, layer):
    def run(library):
        utils, module = library.nn.utils, getattr(library.nn, layer[0])(*layer[1:]).double()
        attrgetter(name)(utils)(module, **options)
        optimizer, results = library.optim.SGD(module.parameters(), lr=0.1), [repr(module)]
        for training in True, True, False:
            x = library.randn(2, 3, 3).double()
            module.train(training).zero_grad()
            (module(x).sin().sum() + module(-x).cos().sum()).backward()
            optimizer.step()
            results.append(copy.deepcopy(module.state_dict()))
        if "." in name:
            utils.parametrize.remove_parametrizations(module, "weight")
        else:
            getattr(utils, f"remove_{name}")(module)
        return results, module(x), module.state_dict(), module.state_dict()._metadata

    compare(run)


@pytest.mark.parametrize(("source", "target"), [(ct, torch), (torch, ct)])
def test_checkpoints_of_constrained_weights_travel(source, target):
    def build(library, weight_norm):
        nn = library.nn
        normalize = attrgetter(weight_norm)(nn.utils)
        return nn.Sequential(nn.utils.spectral_norm(nn.Linear(2, 3)), normalize(nn.Linear(3, 2)))

    model, twin = build(source, "weight_norm"), build(target, "parametrizations.weight_norm")
    twin.load_state_dict(reloaded(model.state_dict(), source, target))
    outputs = {source: model(source.ones(2)), target: twin(target.ones(2))}
    assert_same(outputs[ct], outputs[torch])
