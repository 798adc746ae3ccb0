"""`explain.steps` shows the real engine at work, and changes nothing that it does."""

import itertools
import weakref

import pytest
from explained_programs import (
    PROGRAMS,
    custom_function,
    scalar_expression,
    small_transformer,
    view_written_in_place,
)

import ctensor as ct
from ctensor import explain
from ctensor._derivative import Factors
from ctensor.nn import functional as F
from ctensor.ops.products import _weight_gradient
from ctensor.utils.checkpoint import checkpoint


def shared_weight():
    """The engine stacks this weight's Factors, which rounds differently from adding products."""
    ct.manual_seed(0)
    weight = (ct.randn(512, 512) / 20).requires_grad_()
    state = ct.randn(2, 512)
    assert isinstance(_weight_gradient(state, state), Factors)
    for _ in range(5):
        state = ct.tanh(state @ weight)
    return state.sum(), {"weight": weight}


def slices():
    ct.manual_seed(0)
    x = ct.randn(6, 5, requires_grad=True)
    y = x.exp()
    return sum((y[i : i + 3] * y[i]).sum() for i in range(4)), {"x": x}


def hooks():
    x = ct.tensor([1.0, 2.0], requires_grad=True)
    y = x.sin()
    y.register_hook(lambda grad: grad * 3)
    y.retain_grad()
    y.grad_fn.register_prehook(lambda grads: (grads[0] + 1,))
    y.grad_fn.register_hook(lambda results, grads: (results[0] / 7,))
    x.register_post_accumulate_grad_hook(lambda leaf: setattr(leaf, "grad", leaf.grad * 5))
    return (y * y).sum(), {"x": x, "y": y}


def checkpointed(reentrant):
    ct.manual_seed(0)
    x, w = ct.randn(4, 4, requires_grad=True), ct.randn(4, 4, requires_grad=True)
    y = checkpoint(lambda x: F.dropout((x @ w).tanh()), x, use_reentrant=reentrant)
    return y.square().sum(), {"x": x, "w": w}


def checkpointed_reentrantly():
    return checkpointed(True)


def checkpointed_by_hooks():
    return checkpointed(False)


def sparse_gradient():
    weight = ct.ones(5, 2, requires_grad=True)
    rows = F.embedding(ct.tensor([1, 3, 1]), weight, sparse=True)
    return rows.exp().sum(), {"weight": weight}


def bits(leaves):
    return {name: x.grad.to_dense().detach().numpy().tobytes() for name, x in leaves.items()}


def step_of(steps, name):
    (step,) = (step for step in steps if step.node.name().endswith(name))
    return step


HARD = [shared_weight, slices, hooks, checkpointed_by_hooks]


@pytest.mark.parametrize("program", [*PROGRAMS, *HARD, checkpointed_reentrantly, sparse_gradient])
def test_the_gradients_are_those_of_backward(program):
    loss, expected = program()
    loss.backward()
    loss, leaves = program()
    for step in explain.steps(loss):
        assert repr(step).startswith(f"#{step.number} ")
    assert bits(leaves) == bits(expected)


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_second_order_is_that_of_backward(program):
    def second_order(run):
        loss, leaves = program()
        run(loss)
        total = sum(x.grad.square().sum() for x in leaves.values())
        for x in leaves.values():
            x.grad = ct.zeros_like(x)
        total.backward()
        return bits(leaves)

    stepped = second_order(lambda loss: list(explain.steps(loss, create_graph=True)))
    assert stepped == second_order(lambda loss: loss.backward(create_graph=True))


@pytest.mark.parametrize("program", [*PROGRAMS, shared_weight, slices])
def test_what_comes_in_is_the_sum_of_what_went_out(program):
    loss, leaves = program()
    steps = list(explain.steps(loss, names=leaves))
    sums = {(loss.grad_fn, 0): ct.ones_like(loss)}
    for step in steps:
        for output, grad in enumerate(step.incoming):
            ct.testing.assert_close(grad, sums.pop((step.node, output)))
        for edge, grad in zip(step.node.next_functions, step.outgoing, strict=True):
            if grad is not None:
                sums[edge] = sums.get(edge, 0) + grad
    assert not sums
    assert all(step.ready[0] is later.node for step, later in itertools.pairwise(steps))
    assert steps[-1].ready == ()
    assert set(leaves) <= {step.name for step in steps}


def test_a_step_of_a_scalar_expression():
    loss, leaves = scalar_expression()
    step = list(explain.steps(loss, ct.tensor(2.0), names=leaves))[4]
    (grad,) = step.incoming
    assert step.outgoing == (grad * -3, grad * 2)
    assert step.saved == {"input": 2, "other": -3}
    assert [rule.parameter for rule in step.rules] == ["input", "other"]
    assert repr(step) == (
        "#3 MulBackward0\n"
        "  in     1.454\n"
        "  saved  other = -3\n"
        "         input = 2\n"
        "  rule   input: lambda grad, other: grad * other\n"
        "         other: lambda grad, input: grad * input\n"
        "  out    input: -4.361\n"
        "         other: 2.907\n"
        "  freed  other, input\n"
        "  ready  #5 AccumulateGrad (w), #4 AccumulateGrad (x)"
    )


def test_a_write_through_a_view_shows_the_write():
    steps = list(explain.steps(view_written_in_place()[0]))
    assert step_of(steps, "SelectBackward0").outgoing[0].tolist() == [0, 1, 0]
    step = step_of(steps, "CopySlices")
    assert step.incoming[0].tolist() == [[1, 2, 1], [1, 1, 1]]
    assert step.outgoing[0].tolist() == [[10, 40, 30], [1, 1, 1]]
    assert step.saved["input"].tolist() == [1, 2, 3]
    assert set(step.freed) == {"input", "other"}
    assert "grad * other" in step.source


def test_a_custom_function_shows_its_backward():
    step = step_of(explain.steps(custom_function()[0]), "CubeBackward")
    assert step.source.startswith("x:\n    def backward(ctx, grad):")
    assert step.saved["ctx.factor"] == 2
    assert step.saved["saved_tensors[0]"].tolist() == [1, 2, 3]
    assert step.freed == ("saved_tensors[0]",)


def test_a_fused_op_shows_what_really_runs():
    def source(create_graph):
        steps = explain.steps(small_transformer()[0], create_graph=create_graph)
        return next(step.source for step in steps if "LayerNorm" in step.node.name())

    assert "layer_norm_backward(" in source(False)
    assert "def layer_norm(" in source(True)


def test_only_the_rules_that_run_are_in_the_source():
    x, w = ct.ones(2, requires_grad=True), ct.ones(2, requires_grad=True)
    step = step_of(explain.steps((x * w).sum(), inputs=[w]), "MulBackward0")
    assert step.source == "other: lambda grad, input: grad * input"
    assert len(step.rules) == 2 and step.outgoing[0] is None
    assert x.grad is None and w.grad.tolist() == [1, 1]


def test_an_input_that_is_not_a_leaf_gets_a_step_that_runs_nothing():
    x = ct.ones(2, requires_grad=True)
    y = x.exp()
    *_, last = explain.steps((3 * y).sum(), inputs=y)
    assert (last.name, last.source, last.outgoing, last.freed) == ("y", "", (None,), ())
    assert y.grad.tolist() == [3, 3] and x.grad is None


def test_several_roots_and_lists_of_tensors():
    x = ct.ones(2, requires_grad=True)
    roots = iter([ct.cat([x, ct.ones(1), x]), x.sum()])
    step = step_of(explain.steps(roots, [ct.arange(5.0), None]), "CatBackward0")
    assert [rule.parameter for rule in step.rules] == [f"tensors[{i}]" for i in range(3)]
    assert step.outgoing[1] is None
    assert x.grad.tolist() == [4, 6]


def test_a_step_keeps_copies_and_the_graph_lets_go():
    x, factor = ct.ones(2, requires_grad=True), ct.full((2,), 3.0)
    hidden = ct.full((2,), 5.0)
    loss, alive = (x * factor * hidden).sum(), weakref.ref(hidden)
    del hidden
    steps = list(explain.steps(loss))
    factor.zero_()
    x.grad.zero_()
    assert alive() is None
    assert steps[2].saved["other"].tolist() == [3, 3]
    assert steps[3].incoming[0].tolist() == [15, 15]


def test_an_unpack_hook_is_called_once_and_overheard():
    x, calls = ct.tensor([0.0, 1.0], requires_grad=True), []
    with ct.autograd.graph.saved_tensors_hooks(
        lambda tensor: tensor.tolist(), lambda kept: calls.append(kept) or ct.tensor(kept)
    ):
        loss = x.sin().sum()
    step = step_of(explain.steps(loss, retain_graph=True), "SinBackward0")
    assert calls == [[0, 1]] and step.freed == ()
    shown = step.saved["input"]
    loss.backward()
    assert step.saved["input"] is shown and shown.tolist() == [0, 1]


@pytest.mark.parametrize("enabled", [False, True])
@pytest.mark.parametrize("create_graph", [False, True])
def test_grad_mode_is_untouched_between_steps(enabled, create_graph):
    loss, leaves = scalar_expression()
    with ct.set_grad_enabled(enabled):
        modes = {ct.is_grad_enabled() for _ in explain.steps(loss, create_graph=create_graph)}
    assert modes == {enabled}
    assert leaves["x"].grad.requires_grad == create_graph


def test_a_pass_can_be_abandoned_or_run_beside_another():
    loss, expected = scalar_expression()
    loss.backward()
    loss, leaves = scalar_expression()
    paused = explain.steps(loss, retain_graph=True)
    next(paused), next(paused)
    assert leaves["b"].grad is None
    loss.backward(retain_graph=True)
    assert bits(leaves) == bits(expected)
    assert len(list(paused)) == 5
    assert leaves["x"].grad == 2 * expected["x"].grad


def test_errors_are_those_of_backward():
    x = ct.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match="only for scalar outputs"):
        explain.steps(x * 2)
    with pytest.raises(RuntimeError, match="does not require grad"):
        explain.steps(ct.ones(()))
    y = x.exp()
    y.sum().backward()
    with pytest.raises(RuntimeError, match="a second time"):
        list(explain.steps(y.sum()))
    y = x.exp()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        list(explain.steps(y.mul_(2).sum()))
    with ct.autograd.detect_anomaly(), pytest.raises(RuntimeError, match="returned nan"):
        list(explain.steps(((x - 1).sqrt() * 0).sum()))
    assert ct.is_grad_enabled()
