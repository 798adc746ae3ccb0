"""`jit.compile` with state that is aliased, nested, reset or left half-way."""

import dataclasses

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
