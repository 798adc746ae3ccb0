"""`explain.why` on every cause."""

import copy

import explained_programs as programs
import numpy as np
import pytest

import ctensor as ct
from ctensor import explain, nn
from ctensor.explain._advice import _TEXTS
from ctensor.nn.functional import cross_entropy
from ctensor.utils.checkpoint import checkpoint


def leaf(*values):
    return ct.tensor(values, dtype=ct.float32, requires_grad=True)


def under(mode, x):
    with mode():
        doubled = x * 2
    return doubled.clone()


def through_item(x):
    number = x.sum().item()
    return ct.tensor(number, requires_grad=True)


def through_numpy(x):
    array = x.detach().numpy()
    return ct.from_numpy(array[1:])


def written_through_a_view(x):
    buffer = ct.zeros(2, 2)
    other_view = buffer.t()
    buffer[0] = x.detach()
    return other_view


def as_a_weight(give):
    weight = leaf(0, 0)
    give(weight)
    return weight * 2


def hooked(x, hook):
    y = x * 2
    y.register_hook(hook)
    return y


def function(forward=lambda x: x * 2, backward=lambda grad: grad):
    class Mine(ct.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return forward(x)

        @staticmethod
        def backward(ctx, grad):
            return backward(grad)

    return Mine.apply


def sqrt_of_a_view(x):
    y = x.clone()
    y[:1].sqrt_()
    return y


# Each takes x = [0, 1]. After it come the cause, the op, and some text of the line to blame.
BREAKS = [
    (lambda x: x.detach() * 2, "detached", "detach", "detach"),
    (lambda x: x.data * 2, "detached", ".data", ".data"),
    (lambda x: (x * 2).detach_(), "detached", "detach_", "detach_"),
    (lambda x: x.exp().detach().requires_grad_(), "detached", "detach", "detach"),
    (lambda x: nn.Parameter(x * 2), "detached", "Parameter", "Parameter"),
    (lambda x: programs.Cube.apply(x, 2.0).detach(), "detached", "detach", "Cube"),
    (lambda x: ct.distributions.Normal(x, 1).sample(), "no_grad", "add", "sample"),
    (lambda x: as_a_weight(lambda w: setattr(w, "data", x * 2)), "detached", ".data", "setattr"),
    (lambda x: as_a_weight(lambda w: w.data.copy_(x * 2)), "detached", "copy_", "copy_"),
    (lambda x: as_a_weight(lambda w: w.detach()[1:].add_(x[0])), "detached", "add_", "add_"),
    (written_through_a_view, "detached", "detach", "buffer[0]"),
    (lambda x: under(ct.no_grad, x), "no_grad", "mul", "x * 2"),
    (lambda x: ct.no_grad()(lambda: x[0])(), "no_grad", "select", "x[0]"),
    (lambda x: under(ct.inference_mode, x), "inference_mode", "mul", "x * 2"),
    (lambda x: x.long().float(), "integer", "to_copy", "long"),
    (lambda x: x.argmax().float(), "no_derivative", "argmax", "argmax"),
    (lambda x: (x > 0).float(), "no_derivative", "gt", "x > 0"),
    (through_item, "rebuilt", "item", "item"),
    (through_numpy, "rebuilt", "numpy", "numpy"),
    (lambda x: leaf(1) * x.sum().item(), "rebuilt", "item", "item"),
    (lambda x: ct.tensor(x.tolist()), "rebuilt", "tolist", "tolist"),
    (lambda x: ct.as_tensor([x[0], x[1]]), "rebuilt", "tensor", "as_tensor"),
    (lambda x: ct.tensor(np.sin(x.detach().numpy())), "rebuilt", "numpy", "np.sin"),
    (lambda x: function(lambda y: y * x)(leaf(1, 1)), "hidden_input", "Mine", "y * x"),
]
FAULTS = [
    (lambda x: x.round(), "zero_slope", "round", "staircase"),
    (lambda x: (x - 2).relu() * 3, "zero_slope", "relu", "dead"),
    (lambda x: x.clamp(2, 3), "zero_slope", "clamp", "bounds"),
    (lambda x: (x + 50).tanh(), "zero_slope", "tanh", "saturated"),
    (lambda x: x * ct.zeros(2), "zero_slope", "mul", "factor"),
    (lambda x: ct.where(x > 5, x, 0), "zero_slope", "where", "pick"),
    (lambda x: x[:1].norm(), "zero_slope", "norm2", "corner"),
    (lambda x: x.half().float() * 1e-9, "zero_slope", "to_copy", "GradScaler"),
    (lambda x: x[:, None].softmax(1).square(), "zero_slope", "softmax", "size 1"),
    (
        lambda x: cross_entropy(x[:, None], ct.tensor([0, 0])),
        "zero_slope",
        "cross_entropy",
        "class",
    ),
    (lambda x: x[x > 5].mean(), "too_few", "mean", "selects nothing"),
    (lambda x: x[:1].std(), "too_few", "deviation", "variance two"),
    (lambda x: x.exp() - x.exp(), "cancelled", "AccumulateGrad", "flat"),
    (lambda x: hooked(x, lambda grad: grad * 0), "hook", "mul", "zero"),
    (lambda x: hooked(x, lambda grad: grad / 0), "hook", "mul", "infinite"),
    (function(backward=lambda grad: None), "custom_function", "Mine", "None"),
    (function(backward=lambda grad: grad / 0), "custom_function", "Mine", "infinite"),
    (lambda x: ct.where(x > 0, x.log() * 2, 0), "masked_branch", "where", "`log`"),
    (lambda x: ct.where(x > 0, x[1] / x.detach(), 0), "masked_branch", "where", "`div`"),
    (lambda x: x.sqrt()[x > 0], "masked_branch", "index", "`sqrt`"),
    (lambda x: ct.where(x < 5, x.sqrt(), 0), "singular", "sqrt", "at 0"),
    (lambda x: x[:1].square().sum().sqrt(), "singular", "sqrt", "NaN"),
    (sqrt_of_a_view, "singular", "sqrt", "infinite"),
    (lambda x: x.log(), "singular", "log", "at 0"),
    (lambda x: x**0.5, "singular", "pow", "at 0"),
    (lambda x: 1 / x, "singular", "div", "at 0"),
    (lambda x: x.acos(), "singular", "acos", "1 or -1"),
    (lambda x: (x - 2) ** 0.5, "domain", "pow", "not defined"),
    (lambda x: (x + 2).asin(), "domain", "asin", "not defined"),
    (lambda x: (x * 200).exp(), "overflow", "exp", "too large"),
    (lambda x: 1 / (1 + (x * 200).exp()), "overflow", "exp", "NaN"),
    (lambda x: x * 3e38 + x * 3e38, "sum_overflow", "AccumulateGrad", "sum"),
    (lambda x: x * ct.as_tensor([np.nan, 1]), "bad_input", "mul", "data"),
    (lambda x: x.lgamma(), "not_finite", "lgamma", "not finite"),
]


@pytest.mark.parametrize(("forward", "cause", "op", "source"), BREAKS)
def test_a_recording_shows_where_the_graph_breaks(forward, cause, op, source):
    x = leaf(0, 1)
    unrecorded = explain.why(x, forward(x).sum())
    assert unrecorded.cause == "needs_recording" and "explain.record()" in unrecorded.text
    with explain.record():
        loss = forward(x).sum()
    found = explain.why(x, loss)
    assert (found.cause, found.op, found.line.file) == (cause, op, __file__)
    assert source in str(found.line) and str(found.line) in str(found)


@pytest.mark.parametrize(("forward", "cause", "op", "words"), FAULTS)
def test_the_op_behind_a_zero_or_a_nan_is_found(forward, cause, op, words):
    x = leaf(0, 1)
    loss = forward(x).sum()
    loss.backward(retain_graph=True)
    found = explain.why(x, loss)
    assert (found.cause, found.op, found.line) == (cause, op, None)
    assert words in found.text and "explain.record()" in found.text

    x = leaf(0, 1)
    with explain.record():
        loss = forward(x).sum()
    found = explain.why(x, loss)
    assert (found.cause, found.op, found.line.file) == (cause, op, __file__)
    assert x.grad is None


def test_a_recording_follows_a_nan_back_to_the_forward_op_that_made_it():
    x = leaf(-1, 1)
    assert explain.why(x, x.clone().log_().square().sum()).cause == "bad_input"
    assert explain.why(x, x.sqrt().sum()).cause == "not_finite"
    with explain.record():
        assert explain.why(x, x.sqrt().sum()).cause == "domain"
        loss = x.clone().log_().square().sum()
        masked = x.masked_fill(x == x, -np.inf).softmax(0).mul(x).sum()
    assert (explain.why(x, loss).cause, explain.why(x, loss).op) == ("domain", "log_")
    assert (explain.why(x, masked).cause, explain.why(x, masked).op) == ("bad_input", "softmax")


def test_the_nan_of_an_empty_mean_is_not_called_an_overflow():
    x = leaf(0, 1)
    with explain.record():
        loss = x.sum() * x[x > 5].mean()
    assert explain.why(x, loss).cause == "too_few"


def test_a_pass_that_a_write_in_place_stops():
    x = leaf(0, 1)
    with explain.record():
        y = x.sigmoid()
        loss = y.add_(1).sum()
    before = explain.why(x, loss)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()
    assert explain.why(x, loss) == before
    assert before.cause == "saved_overwritten" and "x.sigmoid()" in before.text
    assert "SigmoidBackward0  float32[2]; saved result (overwritten)" in str(explain.graph(loss))


def test_the_line_is_the_programs_and_not_the_standard_librarys():
    layer = nn.Linear(2, 1)
    with explain.record():
        loss = copy.deepcopy(layer)(leaf(0, 1))
    assert "deepcopy(layer)" in str(explain.why(layer.weight, loss).line)


def test_a_tensor_outside_autograd():
    x = leaf(1, 2)
    with ct.inference_mode():
        inferred = x * 2
    with ct.no_grad():
        view = x[0]
    tensors = ct.ones(1), ct.arange(2), inferred, view
    causes = [explain.why(tensor).cause for tensor in tensors]
    assert causes == ["requires_grad_off", "integer", "inference_mode", "no_grad"]
    with explain.record():
        detached = x.detach() + 1
        with ct.no_grad():
            stepped = x - 0.1
    assert (explain.why(detached).cause, explain.why(stepped).cause) == ("detached", "no_grad")


@pytest.mark.parametrize("make", [lambda w: w * 0.01, lambda w: w.to(ct.float64)])
def test_a_weight_that_is_not_a_leaf(make):
    weight = make(ct.zeros(2, requires_grad=True))
    found = explain.why(weight)
    assert found.cause == "not_leaf" and "retain_grad()" in found.text
    weight.retain_grad()
    weight.sum().backward()
    assert explain.why(weight).cause == "fine"


def test_what_the_loss_does_not_use():
    x, spare, logged, frozen = leaf(1), leaf(1), leaf(1), ct.ones(1)
    with explain.record():
        overwritten = x * 2
        doubled = logged.item() * 2
        loss = (x * frozen + overwritten + ct.tensor(doubled)).sum()
        overwritten.add_(1).retain_grad()
    assert explain.why(spare, loss).cause == "unused"
    assert "logged.item()" not in explain.why(spare, loss).text
    assert "logged.item()" in explain.why(logged, loss).text
    assert explain.why(frozen.requires_grad_(), loss).cause == "requires_grad_off"
    assert explain.why(overwritten, loss).cause == "overwritten"


def test_the_life_of_a_gradient():
    x = leaf(1, 2)
    optimizer = ct.optim.SGD([x], lr=0.1)
    loss = (x * x).sum()
    assert (explain.why(x).cause, explain.why(x, loss).cause) == ("needs_loss", "no_backward")
    loss.backward(retain_graph=True)
    assert explain.why(x).cause == explain.why(x, loss).cause == "fine"
    optimizer.zero_grad(set_to_none=False)
    assert explain.why(x, loss).cause == "cleared"
    x.grad[0] = np.nan
    assert explain.why(x, loss).cause == "stale"
    loss.backward()
    assert explain.why(x, loss).cause == "needs_graph"
    assert "retain_graph=True" in explain.why(x, loss).text
    optimizer.zero_grad()
    assert explain.why(x, loss).cause == "cleared"


def test_every_cause_is_tested_and_documented():
    root = programs.__file__.removesuffix("tests/explained_programs.py")
    with open(__file__) as tests, open(root + "docs/explain.md") as docs:
        tested, documented = tests.read(), docs.read()
    assert [c for c in _TEXTS if f'"{c}"' not in tested or f"`{c}`" not in documented] == []


@pytest.mark.parametrize("program", programs.PROGRAMS)
def test_a_healthy_program_is_left_as_it_was(program):
    expected_loss, expected = program()
    expected_loss.backward()
    loss, leaves = program()
    loss.retain_grad()
    last = list(leaves.values())[-1]
    assert explain.why(last, loss).cause == "no_backward"
    assert explain.why(last, loss * 0).cause == "zero_slope"
    assert loss.grad is None and all(tensor.grad is None for tensor in leaves.values())
    loss.backward()
    assert loss.grad == 1
    for name, tensor in leaves.items():
        assert ct.equal(tensor.grad, expected[name].grad)
        assert explain.why(tensor, loss).cause == "fine"


def test_a_transformer_with_a_dead_layer_and_a_skipped_one():
    ct.manual_seed(0)
    model = programs.Transformer()
    model.spare = nn.Linear(2, 2)
    mlp = model.blocks[0].mlp
    mlp[1] = nn.ReLU()
    nn.init.constant_(mlp[0].bias, -100)
    with explain.record():
        loss = programs.next_token_loss(model)
        dead = explain.why(mlp[0].weight, loss)
    assert (dead.cause, dead.op) == ("zero_slope", "relu") and "self.mlp(" in dead.text
    assert explain.why(model.spare.weight, loss).cause == "unused"


def test_checkpoints():
    layer, x = nn.Linear(2, 2), leaf(1, 2)
    loss = checkpoint(lambda x: layer(x).round(), x, use_reentrant=False).sum()
    assert explain.why(layer.weight, loss).op == "round"
    loss = checkpoint(layer, x, use_reentrant=True).sum()
    assert "use_reentrant=False" in explain.why(layer.weight, loss).text
    loss.backward()
    assert explain.why(layer.weight, loss).cause == "fine"


def test_bad_arguments():
    with pytest.raises(TypeError, match="not a NoneType"):
        explain.why(leaf(1).grad)
    with pytest.raises(TypeError, match="not a float"):
        explain.why(leaf(1), 0.5)
    with pytest.raises(ValueError, match=r"one element, but has shape \[2\]"):
        explain.why(leaf(1), leaf(1, 2))
