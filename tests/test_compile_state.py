"""`jit.compile` with state that is aliased, nested, reset or left half-way."""

import dataclasses
import functools
import types

import numpy as np
import pytest
from compiled_steps import compare

import ctensor as ct
from ctensor import nn, optim


@dataclasses.dataclass
class Batch:
    x: ct.Tensor

    def __post_init__(self):
        self.mask = self.x > 0


def test_a_dataclass_may_have_attributes_that_are_not_fields():
    def program(prepare):
        step = prepare(lambda batch: Batch(batch.x * batch.mask - 0.5))
        for batch in [Batch(ct.randn(9)) for _ in range(5)]:
            yield vars(step(batch))

    assert compare(program).replays == 3


def test_an_argument_that_is_also_closed_over_gets_both_gradients():
    def program(prepare):
        weight = ct.randn(3, requires_grad=True)
        step = prepare(lambda x: (x * weight.sin()).sum().backward())
        for turn in range(6):
            x, weight.grad = weight if turn == 4 else ct.randn(3, requires_grad=True), None
            step(x)
            yield x.grad, weight.grad

    assert compare(program).replays == 3


def test_carried_state_may_be_detached_in_place():
    def program(prepare):
        cell = nn.GRUCell(2, 3)

        @prepare
        def step(x, hidden):
            cell.zero_grad()
            hidden = cell(x, hidden.detach_())
            hidden.sum().backward()
            return hidden

        hidden = ct.zeros(1, 3)
        for _ in range(6):
            given, hidden = hidden, step(ct.randn(1, 2), hidden)
            yield hidden.detach(), given.requires_grad, given.grad_fn

    assert compare(program).replays == 3


@pytest.mark.parametrize("initial", [None, ct.zeros(2)])
def test_an_attribute_is_reset_although_the_capture_found_it_so(initial):
    def program(prepare):
        model = nn.Module()
        model.hidden = initial
        reset = prepare(lambda: setattr(model, "hidden", initial))
        for turn in range(7):
            if turn >= 4:
                model.hidden = ct.ones(2)
            reset()
            yield model.hidden

    assert compare(program).replays == 4


def test_a_change_deep_in_an_attribute_is_honoured():
    def program(prepare):
        model = nn.Module()
        model.options = {"scales": ([1.0],)}
        model.options["cycle"] = model.options
        step = prepare(lambda x: x * model.options["scales"][0][0])
        for turn in range(6):
            model.options["scales"][0][0] = 1.0 + (turn >= 4)
            yield step(ct.ones(2))

    assert compare(program).replays == 3


def test_an_attribute_that_changes_from_zero_to_minus_zero_is_honoured():
    model = nn.Module()
    step = ct.jit.compile(lambda x: x / model.divisor)
    for model.divisor in (0.0, 0.0, 0.0, -0.0):
        quotient = step(ct.ones(()))
    assert quotient < 0


@pytest.mark.parametrize("kind", [float, np.float16, np.float32, np.float64])
def test_an_argument_that_changes_from_zero_to_minus_zero_is_honoured(kind):
    step = ct.jit.compile(lambda x, divisor: x / divisor)
    quotients = [step(ct.ones(()), kind(divisor)).item() for divisor in (0.0, 0.0, 0.0, -0.0)]
    assert quotients == [np.inf, np.inf, np.inf, -np.inf]


def test_a_set_in_a_module_is_compared():
    model = nn.Module()
    model.doubled = set()
    step = ct.jit.compile(lambda x: x * 2 if "x" in model.doubled else x + 0)
    assert [step(ct.ones(())).item() for _ in range(3)] == [1, 1, 1]
    model.doubled.add("x")
    assert step(ct.ones(())) == 2


class Trainer:
    def run(self, x):
        return self.parts["layers"][-1](x)


class NamesAGlobal(nn.Module):
    def forward(self, x):
        return shared_layer(x)  # noqa: F821


def in_a_variable(wrap, initial=None):
    layer = initial

    def put(new):
        nonlocal layer
        layer = new

    return wrap(lambda x: x if layer is None else layer(x)), put


def in_a_trainer(put):
    trainer = Trainer()
    trainer.parts = {"layers": []}
    return trainer.run, functools.partial(put, trainer)


# Each gives a step, and a function that gives the step another layer.
HOMES = {
    "attribute": lambda: in_a_trainer(lambda it, new: setattr(it, "parts", {"layers": [new]})),
    "dict": lambda: in_a_trainer(lambda it, new: it.parts.update(layers=[new])),
    "list": lambda: in_a_trainer(lambda it, new: it.parts["layers"].append(new)),
    "forward": lambda: (
        nn.Sequential(NamesAGlobal()),
        lambda new: globals().update(shared_layer=new),
    ),
    "partial": lambda: in_a_variable(functools.partial),
    "inner step": lambda: in_a_variable(ct.jit.compile),
}


@pytest.mark.parametrize("home", HOMES)
def test_a_layer_is_replaced_wherever_the_step_finds_it(home):
    def program(prepare):
        step, put = HOMES[home]()
        step, layers = prepare(step), [nn.Linear(2, 2).requires_grad_(False) for _ in range(2)]
        for layer in layers:
            put(layer)
            yield [step(ct.ones(2)) for _ in range(4)]

    assert compare(program).replays == 5


def test_a_variable_may_hold_none_or_another_function():
    def program(prepare):
        step, put = in_a_variable(prepare)
        for layer in (None, lambda x: x * 2, lambda x: x * 3):
            put(layer)
            yield [step(ct.ones(2)) for _ in range(3)]

    assert compare(program).replays == 5


def test_an_argument_may_be_given_another_generator_and_keep_a_log():
    def program(prepare):
        step = prepare(lambda run: ct.rand(len(run.log[:2]), generator=run.generator))
        run = types.SimpleNamespace(log=[None, None])
        for seed in range(2):
            run.generator = ct.Generator().manual_seed(seed)
            for _ in range(4):
                run.log.append(step(run))
        yield run.log

    assert compare(program).replays == 5


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (optim.SGD, {"lr": 0.1, "momentum": 0.8, "dampening": 0.3, "weight_decay": 0.02}),
        (optim.SGD, {"nesterov": True}),
        (optim.SGD, {"maximize": True}),
        (optim.Adam, {"lr": 0.1, "betas": (0.7, 0.8), "eps": 0.3, "weight_decay": 0.02}),
        (optim.Adam, {"weight_decay": 0.2, "decoupled_weight_decay": True}),
        (optim.Adam, {"maximize": True}),
    ],
)
def test_each_option_of_an_optimizer_reaches_its_own_place_in_the_kernel(kind, options):
    def program(prepare):
        weight = ct.randn(5, requires_grad=True)
        optimizer = kind([weight], **({"momentum": 0.5} if kind is optim.SGD else {}))
        step = prepare(lambda: optimizer.step())
        for turn in range(6):
            optimizer.param_groups[0].update(options if turn >= 3 else {})
            weight.grad = ct.randn(5)
            step()
            yield weight.detach().clone()

    assert compare(program).replays == 4


def test_weights_may_be_views_of_one_parameter_in_a_tuple():
    def program(prepare):
        flat = ct.randn(9, requires_grad=True)
        weight, bias = flat[:6].view(2, 3), flat[6:]
        optimizer = optim.SGD([flat], 0.01)
        optimizer.param_groups[0]["params"] = (flat,)

        @prepare
        def step(x):
            optimizer.zero_grad()
            (x @ weight + bias).square().sum().backward()
            optimizer.step()

        for _ in range(5):
            step(ct.randn(4, 2))
            yield flat.detach().clone()

    assert compare(program).replays == 3


def test_an_optimizer_that_fails_leaves_no_gradient_in_the_arena():
    weight = ct.ones(3, requires_grad=True)
    optimizer = optim.RMSprop([weight])

    @ct.jit.compile
    def step():
        weight.square().sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    for _ in range(3):
        step()
    del optimizer.param_groups[0]["lr"]
    with pytest.raises(KeyError):
        step()
    assert step.replays == 2 and weight.grad is None
