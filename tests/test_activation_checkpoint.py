"""A checkpoint gives the gradients of the plain function, and keeps less memory."""

import contextlib
import weakref

import numpy as np
import pytest

import ctensor as ct
from ctensor import nn
from ctensor.utils.checkpoint import CheckpointError, checkpoint, checkpoint_sequential

both_kinds = pytest.mark.parametrize("reentrant", [False, True])


def variable():
    return ct.linspace(0.1, 0.9, 4, dtype=ct.float64).requires_grad_()


def recomputed(function, **options):
    return lambda *args, **kwargs: checkpoint(
        function, *args, **{"use_reentrant": False, **options}, **kwargs
    )


class Watched:
    """Multiplies by new ones, which the product saves, and counts how many are still in memory."""

    def __init__(self):
        self.arrays = []

    def __call__(self, x):
        array = np.ones(x.shape)
        self.arrays.append(weakref.ref(array))
        return x * ct.from_numpy(array)

    def alive(self):
        return sum(array() is not None for array in self.arrays)


@both_kinds
@pytest.mark.parametrize("segments", [1, 2, 3])
def test_gradients_and_random_numbers_are_those_of_the_plain_model(reentrant, segments):
    def train(run):
        ct.manual_seed(0)
        layers = [nn.Linear(4, 8), nn.Dropout(), nn.Tanh(), nn.LayerNorm(8), nn.Linear(8, 8)]
        model, x = nn.Sequential(*layers, nn.ReLU(True), nn.Dropout()).double(), variable()
        loss = run(model, x).square().sum()
        between = ct.rand(1)
        loss.backward()
        return [loss, x.grad, *(p.grad for p in model.parameters()), between, ct.rand(1)]

    plain = train(lambda model, x: model(x))
    ours = train(lambda model, x: checkpoint_sequential(model, segments, x, reentrant))
    assert all(map(ct.equal, ours, plain))


@both_kinds
def test_without_preserve_rng_state_the_second_run_draws_afresh(reentrant):
    x = variable()
    y = checkpoint(
        lambda x: x * ct.rand_like(x), x, use_reentrant=reentrant, preserve_rng_state=False
    )
    y.sum().backward()
    assert not ct.allclose(x * x.grad, y)


@both_kinds
def test_arguments_and_results_that_are_not_differentiable(reentrant):
    def function(x, power, scale, nothing):
        return x**power * scale, "label", x.argmax(), x.exp()

    x = variable()
    y, label, place, _ = checkpoint(function, x, 2, x.detach(), None, use_reentrant=reentrant)
    y.sum().backward()
    assert label == "label" and place.item() == 3 and ct.allclose(x.grad, 2 * x * x)


@both_kinds
@pytest.mark.usefixtures("no_collector")
def test_activations_are_freed(reentrant):
    watched = Watched()
    y = checkpoint(lambda x: watched(watched(x)).sin(), variable(), use_reentrant=reentrant)
    assert (len(watched.arrays), watched.alive()) == (2, 0)
    y.sum().backward()
    assert (len(watched.arrays), watched.alive()) == (4, 0)


@pytest.mark.usefixtures("no_collector")
def test_a_retained_graph_does_not_retain_the_activations():
    watched, x = Watched(), variable()
    y = checkpoint_sequential([watched] * 60, 3, x, use_reentrant=False).sum()
    for passes in (1, 2):
        y.backward(retain_graph=True)
        assert len(watched.arrays) == 60 + 40 * passes and watched.alive() <= 30
    del y
    assert watched.alive() == 0 and x.grad.tolist() == [2] * 4


@pytest.mark.parametrize("inner", [False, True])
@both_kinds
def test_nesting(reentrant, inner):
    def outer(x):
        return checkpoint(lambda y: y.sin().exp(), x * 2, use_reentrant=inner).square()

    x = variable()
    checkpoint(outer, x, use_reentrant=reentrant).sum().backward()
    assert ct.allclose(x.grad, 4 * (2 * x).cos() * (2 * (2 * x).sin()).exp())


def test_an_outer_checkpoint_frees_the_inputs_of_an_inner_one():
    watched = Watched()

    def outer(x):
        array = np.full(4, 3.0)
        watched.arrays.append(weakref.ref(array))
        return recomputed(ct.mul)(x, ct.from_numpy(array))

    x = variable()
    y = recomputed(outer)(x)
    assert watched.alive() == 0
    assert ct.autograd.grad(y.sum(), x)[0].tolist() == [3] * 4


def test_keywords_and_higher_derivatives():
    function = recomputed(lambda x, *, by: (x.exp() / (by * by)[1:].sum()).tanh())
    inputs = (variable(), variable())
    assert ct.autograd.gradcheck(lambda x, y: function(x, by=y), inputs, check_forward_ad=True)
    assert ct.autograd.gradgradcheck(lambda x, y: function(x, by=y), inputs)


def test_transforms_see_through_a_checkpoint():
    def function(x):
        return (x.exp()[1:] * x[:-1]).sum().tanh()

    x = variable().detach() / 10
    assert ct.allclose(ct.func.hessian(recomputed(function))(x), ct.func.hessian(function)(x))


def test_parameters_get_gradients_though_no_input_requires_one():
    layer, x = nn.Linear(4, 1).double(), variable().detach()
    recomputed(layer)(x).backward()
    assert ct.equal(layer.weight.grad[0], x)
    with pytest.warns(UserWarning, match="None of the inputs"):
        assert not checkpoint(layer, x, use_reentrant=True).requires_grad


def test_a_backward_pass_inside_the_function():
    def slope(x):
        return ct.autograd.grad(x.exp().square().sum(), x, create_graph=True)[0]

    x = variable()
    recomputed(slope)(x).sum().backward()
    assert ct.allclose(x.grad, 4 * (2 * x).exp())


@pytest.mark.parametrize(("early_stop", "runs"), [(True, 1), (False, 2)])
def test_early_stop_and_context_fn(early_stop, runs):
    events = []

    @contextlib.contextmanager
    def noting(name):
        events.append(name)
        yield

    def function(x):
        y = x.exp()
        events.append("end")
        return y

    options = {"early_stop": early_stop, "context_fn": lambda: (noting("first"), noting("second"))}
    y = recomputed(function, **options)(variable()).sum()
    y.backward(retain_graph=True)
    assert events == ["first", "end", "second", "end"][: 2 + runs]


@pytest.mark.parametrize(
    ("second", "reentrant", "message"),
    [
        (lambda x: x[:2].exp(), False, r"tensor 0 had shape \[4\].* now has shape \[2\]"),
        (lambda x: x.float().exp(), False, "now has .*float32"),
        (lambda x: x + 1, False, "first run saved 1 tensors, and the second 0"),
        (lambda x: x[:2].exp(), True, r"had shapes \[\[4\]\], but \[\[2\]\]"),
    ],
)
def test_a_different_second_run_is_refused(second, reentrant, message):
    runs = iter([ct.exp, second])
    y = checkpoint(lambda x: next(runs)(x), variable(), use_reentrant=reentrant)
    with pytest.raises(CheckpointError, match=message):
        y.sum().backward()


def test_writes_to_what_backward_needs_are_refused():
    x, weight = variable() * 1, variable()
    results = [
        recomputed(ct.exp)(x),
        recomputed(lambda x: x * weight)(variable()),
        recomputed(lambda x: x.exp().mul_(2).sin())(variable()),
    ]
    with ct.no_grad():
        x += 1
        weight += 1
    for y in results:
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.sum().backward()


def test_the_reentrant_kind_needs_a_plain_backward():
    x, weight = variable(), variable()
    y = checkpoint(lambda x: x * weight, x, use_reentrant=True).sum()
    with pytest.raises(RuntimeError, match="use_reentrant=False"):
        ct.autograd.grad(y, x, retain_graph=True)
    with pytest.raises(RuntimeError, match="use_reentrant=False"):
        y.backward(inputs=[x], retain_graph=True)
    assert weight.grad is None
    y.backward()
    assert ct.equal(weight.grad, x)


def test_bad_arguments():
    x = variable()
    with pytest.warns(UserWarning, match="use_reentrant"):
        checkpoint(ct.sin, x)
    with pytest.raises(ValueError, match=r"keyword arguments.*dim"):
        checkpoint(ct.sum, x, dim=0, use_reentrant=True)
    for options in ({"debug": True}, {"determinism_check": "all"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            recomputed(ct.sin, **options)(x)
    with pytest.raises(ValueError, match="3 segments"):
        checkpoint_sequential([ct.sin] * 2, 3, x, False)
