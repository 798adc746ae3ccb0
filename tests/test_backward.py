"""The backward pass: what it computes, what it refuses, and what it leaves alone."""

import gc
import signal
import sys
import threading
import weakref

import numpy as np
import pytest
from fresh_process import run_code

import ctensor as ct
from ctensor.autograd import Function, grad
from ctensor.autograd.graph import GradientEdge, get_gradient_edge


def leaf(*values):
    return ct.tensor(values, dtype=ct.float64, requires_grad=True)


def vector(*values):
    return ct.tensor(values, dtype=ct.float64)


class Watched(Function):
    """The identity, which calls `on_backward(grad)` when its rule runs."""

    @staticmethod
    def forward(ctx, x, on_backward):
        ctx.on_backward = on_backward
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        ctx.on_backward(gradient)
        return gradient, None


def tracked_leaf():
    """A leaf, and a weak reference that dies with its memory."""
    memory = np.full(8, 2.0)
    return ct.from_numpy(memory).requires_grad_(), weakref.ref(memory)


class TestBackward:
    def test_fills_in_the_leaves_and_adds_up(self):
        x, y = leaf(5.0), leaf(5.0)
        square = x * x
        assert x.is_leaf and not square.is_leaf and x.output_nr == square.output_nr == 0
        square.backward()
        y.backward()
        assert x.grad.item() == 10 and y.grad.item() == 1
        first = x.grad
        (x * 3).backward()
        assert x.grad is first and first.item() == 13

    def test_several_outputs_of_which_one_feeds_another(self):
        x = leaf(1.0, 2.0)
        y = x * 2
        ct.autograd.backward([y, y.sum(), y], [vector(1, 10), None, vector(100, 100)])
        assert x.grad.tolist() == [204, 222]

    def test_undoes_broadcasting_and_promotion(self):
        x = ct.ones(3, 1, dtype=ct.float32, requires_grad=True)
        (x * ct.ones(2, 3, 4, dtype=ct.float64)).sum().backward()
        assert x.grad.dtype == ct.float32 and x.grad.tolist() == [[8.0]] * 3

    @pytest.mark.parametrize("create_graph", [False, True])
    def test_the_gradient_is_laid_out_as_the_leaf_is(self, create_graph):
        x = ct.ones(2, 3).t().requires_grad_()
        (x * ct.ones(3, 2)).backward(ct.ones(3, 2), create_graph=create_graph)
        assert x.grad.stride() == x.stride() == (1, 3)

    def test_repeated_indices_add_up(self):
        x = leaf(5.0, 6.0, 7.0)
        x[ct.tensor([2, 0, -1, 2])].backward(vector(1, 10, 100, 1000))
        assert x.grad.tolist() == [10, 0, 1101]

    def test_a_leaf_that_was_frozen_since_gets_nothing(self):
        x, y = leaf(1.0), leaf(2.0)
        product = x * y
        x.requires_grad_(False)
        product.backward()
        assert x.grad is None and y.grad.item() == 1

    def test_a_leaf_that_got_a_history_since_is_refused(self):
        x = leaf(1.0)
        y = x + 1
        x.requires_grad_(False).add_(leaf(2.0))
        with pytest.raises(RuntimeError, match="moved into the graph interior"):
            y.backward()

    @pytest.mark.parametrize(
        ("call", "error", "message"),
        [
            (lambda y: y.backward(), RuntimeError, "implicitly created only for scalar outputs"),
            (lambda y: y.backward(vector(1)), RuntimeError, "Mismatch in shape"),
            (lambda y: y.backward([1.0]), TypeError, "either Tensors or None"),
            (lambda y: y.detach().sum().backward(), RuntimeError, "does not require grad"),
            (lambda y: y.sum().backward(inputs=[]), RuntimeError, "cannot be empty"),
            (lambda y: grad(y.sum(), vector(1)), RuntimeError, "does not require grad"),
            (lambda y: grad(y.sum(), [1.0]), TypeError, "only Tensors"),
            (lambda y: grad([y, y], y, [y]), RuntimeError, "2 tensors and 1 gradients"),
        ],
    )
    def test_bad_arguments(self, call, error, message):
        with pytest.raises(error, match=message):
            call(leaf(1.0, 2.0) * 2)

    def test_a_second_pass_needs_retain_graph(self):
        x = leaf(3.0)
        y = x * x
        y.backward(retain_graph=True)
        y.backward()
        with pytest.raises(RuntimeError, match=r"a second time.*that mul saved"):
            y.backward()
        assert x.grad.item() == 12

    def test_create_graph(self):
        x = leaf(2.0)
        derivative = x**4
        for expected in (32, 48, 48, 24):
            (derivative,) = grad(derivative, x, create_graph=True)
            assert derivative.item() == expected
        assert not grad(x * x, x)[0].requires_grad

    def test_create_graph_records_under_no_grad_and_keeps_the_old_gradient(self):
        x = leaf(2.0)
        y = x**3
        y.backward(create_graph=True)
        first = x.grad
        with ct.no_grad():
            y.backward(create_graph=True)
            assert not ct.is_grad_enabled()
        assert first.item() == 12 and grad(x.grad, x)[0].item() == 24

    def test_a_pass_inside_a_pass(self):
        x, y = leaf(2.0), leaf(3.0)
        inner = y * y
        Watched.apply(x * x, lambda gradient: inner.backward(gradient)).backward(vector(10))
        assert (x.grad.item(), y.grad.item()) == (40, 60)

    def test_later_ops_run_first(self):
        x, order = leaf(1.0), []
        a, b, c = (Watched.apply(x, lambda _, name=name: order.append(name)) for name in "abc")
        (b + c + a).backward()
        assert order == ["c", "b", "a"]


class TestGradAndInputs:
    def test_grad_returns_gradients_and_changes_none(self):
        x = leaf(3.0)
        y = x * x
        assert [g.item() for g in grad(y * y, [x, y, x])] == [108, 18, 108]
        assert x.grad is None and grad(x, x)[0].item() == 1

    def test_only_the_inputs_get_gradients(self):
        x, y = leaf(2.0), leaf(3.0)
        middle = x * y
        (middle * middle).backward(inputs=[y, middle])
        assert x.grad is None and (y.grad.item(), middle.grad.item()) == (24, 12)

    @pytest.mark.parametrize("start", [grad, lambda y, x: y.backward(inputs=x)])
    def test_rules_that_lead_to_no_input_do_not_run(self, start):
        x, ran = leaf(1.0), []
        before = Watched.apply(x, lambda _: ran.append("before"))
        aside = Watched.apply(leaf(1.0), lambda _: ran.append("aside"))
        start(Watched.apply(before * aside, lambda _: ran.append("after")), before)
        assert ran == ["after"]

    def test_the_other_rule_of_an_op_does_not_run(self):
        x, y = leaf(2.0).clone(), leaf(3.0)
        product = x * y
        with ct.no_grad():
            x.zero_()
        assert grad(product, x, retain_graph=True)[0].item() == 3
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            grad(product, y)

    def test_an_edge_stands_for_a_tensor_before_a_write(self):
        x, unused = leaf(1, 2), leaf(3)
        y = x * 2
        before = get_gradient_edge(y)
        total = y.mul_(3).sum()
        assert grad(total, before, retain_graph=True)[0].tolist() == [3, 3]
        found = grad(total, [y, before, get_gradient_edge(unused)], materialize_grads=True)
        assert [gradient.tolist() for gradient in found] == [[1, 1], [3, 3], [0]]

    def test_backward_takes_the_edge_of_a_leaf(self):
        x, y = leaf(2), leaf(3)
        (x * y).backward(inputs=get_gradient_edge(x))
        assert x.grad.tolist() == [3] and y.grad is None

    def test_an_edge_that_leads_nowhere_is_refused(self):
        y = leaf(2) * 2
        for edge in [(None, 0), (y, 0), (y.grad_fn, 1), (y.grad_fn, -1)]:
            with pytest.raises(RuntimeError, match="does not lead to a tensor"):
                grad(y, GradientEdge(*edge))

    def test_unused_inputs(self):
        x, unused = leaf(2.0), leaf(1.0, 1.0)
        y = x * x
        with pytest.raises(RuntimeError, match="at index 1 appears to not have been used"):
            grad(y, [x, unused])
        assert grad(y, [x, unused], allow_unused=True, retain_graph=True)[1] is None
        assert grad(y, [x, unused], materialize_grads=True)[1].tolist() == [0, 0]
        with pytest.raises(ValueError, match="allow_unused"):
            grad(y, x, allow_unused=False, materialize_grads=True)

    def test_an_unused_output_of_a_used_op(self):
        first, second = leaf(1.0, 2.0).unbind()
        assert grad(first * 2, second, allow_unused=True) == (None,)

    def test_batched_gradients(self):
        x, unused = leaf(1.0, 2.0), leaf(0.0)
        y, rows = x * x, ct.eye(2, dtype=ct.float64)
        jacobian, none = grad(y, [x, unused], rows, is_grads_batched=True, allow_unused=True)
        assert jacobian.tolist() == [[2, 0], [0, 4]] and none is None
        with pytest.raises(RuntimeError, match="a second time"):
            grad(y, x, rows, is_grads_batched=True)


class TestTensorAttributes:
    def test_version(self):
        x = ct.ones(3)
        assert [x._version, x.mul_(2)._version, x[0].add_(1)._version] == [0, 1, 2]
        assert x.detach().zero_()._version == x._version == 3
        x.data.zero_()
        assert x._version == 3

    def test_detach(self):
        y = leaf(5.0) * 2
        copy = y.detach()
        assert copy.is_leaf and not copy.requires_grad and not y.is_leaf
        assert y.detach_() is y and y.is_leaf and not y.requires_grad

    def test_data(self):
        x, y, z = ct.zeros(5), ct.ones(5), ct.zeros(2)
        assert x.data.data_ptr() == x.data_ptr()
        x.set_data(y)
        z.data = y
        assert x.data_ptr() == z.data_ptr() == y.data_ptr() and ct.equal(z, y)

    def test_an_update_through_data_keeps_the_version_shared_with_aliases(self):
        x = leaf(1, 2)
        alias = x.detach()
        x.data -= 1
        total = (x * x).sum()
        alias.mul_(2)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            total.backward()

    def test_requires_grad_in_place(self):
        x = ct.tensor([5.0]).requires_grad_(True)
        with pytest.raises(RuntimeError, match="only change requires_grad flags of leaf variables"):
            (x * x).requires_grad_(False)
        assert x.requires_grad and not x.requires_grad_(False).requires_grad
        with pytest.raises(RuntimeError, match="Only Tensors of floating point dtype"):
            ct.tensor([5]).requires_grad_(True)

    def test_the_graph_can_be_walked(self):
        x = leaf(1.0, 2.0)
        second = x.unbind()[1]
        node = (vector(3) * second).grad_fn
        assert node.name() == "MulBackward0" and second.output_nr == 1
        assert node.next_functions == ((None, 0), (second.grad_fn, 1))
        ((accumulator, output),) = second.grad_fn.next_functions
        assert accumulator.name() == "torch::autograd::AccumulateGrad"
        assert accumulator.variable is x and output == 0
        assert (x + 1).grad_fn.next_functions[0][0] is accumulator
        assert node(vector(2))[1].tolist() == [6]


class TestOverwrittenValues:
    @pytest.mark.parametrize(
        ("write", "writer"),
        [
            (lambda y: y.add_(1), "add_"),
            (lambda y: y.detach().view(-1)[1:].zero_(), "zero_"),
            (lambda y: y.__setitem__(0, 1.0), "fill_"),
            (lambda y: y.frac_(), "frac_"),
            (lambda y: ct.neg(vector(1, 2), out=y.detach()), r"neg\(out=\)"),
        ],
    )
    def test_the_error_names_the_saver_and_the_writer(self, write, writer):
        y = leaf(1.0, 2.0).exp()
        loss = y.sum()
        write(y)
        with pytest.raises(RuntimeError, match=f"`result` that exp saved.*written by {writer}"):
            loss.backward()

    def test_a_value_that_no_rule_needs_may_be_overwritten(self):
        x = leaf(2.0)
        y = x + 1
        product = y * vector(3)
        y.zero_()
        product.backward()
        assert x.grad.item() == 3

    def test_an_in_place_op_keeps_its_old_input(self):
        x, w = leaf(2.0), leaf(3.0)
        x.clone().mul_(w).square_().backward()
        assert (x.grad.item(), w.grad.item()) == (36, 24)

    def test_a_saved_tensor_that_lost_its_history_gives_only_first_derivatives(self):
        x = leaf(3.0)
        y = x * 2
        square = y * y
        y.detach_()
        with pytest.raises(RuntimeError, match="lost its history to detach_"):
            grad(square, x, create_graph=True)
        assert grad(square, x)[0].item() == 24


def overwrite_first(x):
    y = x.clone()
    y[0] = 0
    return y


# In each, the engine would like to add to, overwrite or keep the very gradient that it was given.
REUSERS = {
    "keeps": (lambda x: x + 0, [1, 1]),
    "keeps a view": (lambda x: x.view(1, 2).squeeze(0), [1, 1]),
    "adds": (lambda x: x + x + x, [3, 3]),
    "deposits a slice": (lambda x: x[:1] + x, [3, 1]),
    "deposits after a view": (lambda x: x[:1] + x.view(2), [3, 1]),
    "overwrites a slice": (overwrite_first, [0, 1]),
}


@pytest.mark.parametrize(("function", "expected"), REUSERS.values(), ids=REUSERS)
class TestVisibleGradientsAreNeverReused:
    def finish(self, x, expected, seen):
        assert x.grad.tolist() == expected
        x.grad.fill_(99)
        assert seen.tolist() == [1, 1]

    def test_the_gradient_given_to_backward(self, function, expected):
        x, given = leaf(1.0, 2.0), vector(1, 1)
        function(x).backward(given)
        self.finish(x, expected, given)

    @pytest.mark.parametrize(
        "alias",
        [lambda g: g, ct.detach, lambda g: g.data, lambda g: g[:], lambda g: g.numpy()],
        ids=["itself", "detach", "data", "view", "numpy"],
    )
    @pytest.mark.parametrize("seen_by", ["hook", "rule"])
    def test_what_a_hook_or_a_rule_kept(self, function, expected, alias, seen_by):
        x, kept = leaf(1.0, 2.0), []
        y = function(x)
        if seen_by == "hook":
            y.register_hook(lambda gradient: kept.append(alias(gradient)))
        else:
            y = Watched.apply(y, lambda gradient: kept.append(alias(gradient)))
        (y * vector(1, 1)).sum().backward()
        self.finish(x, expected, kept[0])

    def test_an_array_that_a_hook_lent(self, function, expected):
        x, lent = leaf(1.0, 2.0), np.ones(2)
        y = function(x) + 0
        y.register_hook(lambda _: ct.from_numpy(lent))
        y.sum().backward()
        self.finish(x, expected, lent)

    @pytest.mark.parametrize("other_first", [False, True])
    def test_one_gradient_sent_along_two_edges(self, function, expected, other_first):
        x, other = leaf(1.0, 2.0), leaf(1.0, 2.0)
        y = other.clone() + function(x) if other_first else function(x) + other.clone()
        (y * vector(1, 1)).sum().backward()
        self.finish(x, expected, other.grad)

    def test_the_gradient_that_grad_returns_for_a_middle_tensor(self, function, expected):
        x = leaf(1.0, 2.0)
        y = function(x)
        seen, x.grad = grad((y * vector(1, 1)).sum(), [y, x])
        assert x.grad.tolist() == expected and seen.tolist() == [1, 1]


def test_a_gradient_that_was_a_view_is_an_ordinary_tensor():
    x, w = leaf(1.0, 2.0), leaf(3.0)
    (x.view(2, 1) * vector(5)).sum().backward()
    x.grad[:1].mul_(w)
    assert grad(x.grad.sum(), w)[0].item() == 5


class TestLifetimes:
    @pytest.mark.parametrize(
        "build",
        [
            lambda x: x.exp() * x,
            lambda x: x.clone().relu_(),
            lambda x: x.clone()[2:].tanh_(),
            lambda x: x.split(2)[1] * 2,
            lambda x: grad(x.exp().sum(), x, create_graph=True)[0],
            lambda x: Watched.apply(x, len),
        ],
    )
    def test_a_graph_is_freed_without_the_collector(self, no_collector, build):
        x, memory = tracked_leaf()
        y = build(x)
        y.retain_grad()
        y.register_hook(ct.neg)
        del x
        assert memory() is not None
        del y
        assert memory() is None

    @pytest.mark.parametrize("through_a_view", [False, True])
    def test_a_pass_frees_what_was_saved(self, no_collector, through_a_view):
        saved, memory = tracked_leaf()
        y = ct.ones(8, dtype=ct.float64, requires_grad=True).clone()
        (y[:] if through_a_view else y).mul_(saved.detach())
        del saved
        y.sum().backward(retain_graph=True)
        assert memory() is not None
        y.sum().backward()
        assert memory() is None

    @pytest.mark.parametrize(
        "tie",
        [
            lambda x: (x * x * x).sum().backward(create_graph=True),
            lambda x: x.register_hook(lambda gradient: gradient * x),
            lambda x: (y := x * 2).register_hook(lambda gradient: gradient * y),
            lambda x: (y := x * 2).add_(y.sin()),
            lambda x: (y := x * 2)[:4].mul_(y[4:]),
        ],
    )
    def test_cycles_are_collected(self, no_collector, tie):
        x, memory = tracked_leaf()
        tie(x)
        del x
        assert memory() is not None
        gc.collect()
        assert memory() is None


def fail(gradient):
    raise ZeroDivisionError


def interrupt(gradient):
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("place", ["hook", "rule"])
@pytest.mark.parametrize(
    ("stop", "error"), [(fail, ZeroDivisionError), (interrupt, KeyboardInterrupt)]
)
def test_autograd_survives_an_exception(stop, error, place, create_graph):
    x, pending = leaf(2.0), [stop]

    def stop_once(gradient):
        if pending:
            pending.pop()(gradient)

    middle = Watched.apply(x * 3, stop_once if place == "rule" else len)
    middle.register_hook(stop_once if place == "hook" else ct.clone)
    loss = middle * middle
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(error):
            loss.backward(retain_graph=True, create_graph=create_graph)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert ct.is_grad_enabled() and x.grad is None
    loss.backward()
    assert x.grad.item() == 36


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("size", [3, 100_000])
def test_threads_share_leaves_and_a_graph(size, create_graph):
    leaves = [ct.ones(size, requires_grad=True) for _ in range(20)]
    shared, start = [x * 2 for x in leaves], threading.Barrier(4)

    def work():
        for y in shared:
            start.wait()
            y.sum().backward(retain_graph=True, create_graph=create_graph)

    threads = [threading.Thread(target=work) for _ in range(4)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert all((x.grad == 8).all() for x in leaves)


CHAINS = """
    import threading, weakref
    import ctensor as ct

    class Same(ct.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            ctx.kept = x
            return x.clone()

        @staticmethod
        def backward(ctx, gradient):
            return gradient

    one = ct.ones(1)
    tracked_one = ct.ones(1, requires_grad=True)
    links = [
        (1_000_000, lambda y: y * one),
        (50_000, lambda y: y * tracked_one),
        (50_000, lambda y: y.view(1)),
        (50_000, lambda y: y.relu_().clone()),
        (20_000, lambda y: y[:1].mul_(tracked_one)),
        (20_000, Same.apply),
    ]

    def run_and_free():
        for length, link in links:
            x = ct.ones(1, requires_grad=True)
            y, alive = x.clone(), weakref.ref(x)
            for _ in range(length):
                y = link(y)
            y.backward(retain_graph=True)
            print(x.grad.item())
            del x, y
            print(alive())

    threading.stack_size(1 << 20)
    threading.Thread(target=run_and_free).start()
"""


def test_long_chains_run_and_are_freed_on_a_small_stack():
    # In another process, since a failure is a stack overflow.
    assert run_code(CHAINS).split() == ["1.0", "None"] * 6
