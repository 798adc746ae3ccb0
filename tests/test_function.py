"""`autograd.Function` in reverse mode."""

import weakref

import numpy as np
import pytest
from custom_functions import double_in_place, exp_saving_result, function, times_saved

import ctensor as ct
from ctensor.autograd import CreationMeta, Function, creation_meta, grad
from ctensor.autograd.function import FunctionCtx, once_differentiable


def leaf():
    return ct.tensor([1.0, 2.0, 3.0], requires_grad=True)


def gradient(output, x, **options):
    return grad(output.sum(), x, **options)[0]


class Power(Function):
    @staticmethod
    def forward(ctx, x, n=2, scale=1):
        ctx.save_for_backward(x, None)
        ctx.n, ctx.scale = n, scale
        return scale * x**n

    @staticmethod
    def backward(ctx, grad):
        x, _ = ctx.saved_tensors
        return grad * ctx.scale * ctx.n * x ** (ctx.n - 1), None, None


class PowerWithSetup(Power):
    generate_vmap_rule = True

    @staticmethod
    def forward(x, n=2, scale=1):
        return scale * x**n

    @staticmethod
    def setup_context(ctx, inputs, output):
        x, ctx.n, ctx.scale = inputs
        ctx.save_for_backward(x, None)


exp = function(exp_saving_result, times_saved)
double_ = function(double_in_place, lambda ctx, grad: 2 * grad)
reverse_gradient = function(lambda ctx, x: x, lambda ctx, grad: -grad)


@pytest.mark.parametrize("power", [Power, PowerWithSetup])
def test_both_styles(power):
    x = leaf()
    y = power.apply(x, 3)
    assert y.grad_fn.name() == f"{power.__name__}Backward" and isinstance(y.grad_fn, FunctionCtx)
    assert len(y.grad_fn.next_functions) == 1
    assert gradient(y, x).tolist() == [3, 12, 27]
    assert gradient(power.apply(x, n=3), x).tolist() == [3, 12, 27]
    assert gradient(power.apply(x, scale=5), x).tolist() == [10, 20, 30]
    assert ct.autograd.gradgradcheck(lambda x: power.apply(x, 3), (x,))


def test_arguments_without_a_position_are_refused():
    with pytest.raises(TypeError, match="k only by keyword"):
        function(lambda ctx, x, *, k: x * k)(leaf(), k=2)


def test_vmap_attributes_are_harmless():
    class WithRule(PowerWithSetup):
        generate_vmap_rule = False

        @staticmethod
        def vmap(info, in_dims, x, n, scale):
            return WithRule.apply(x, n, scale), 0

    for power in (PowerWithSetup, WithRule):
        slopes = ct.func.vmap(ct.func.grad(power.apply))(ct.tensor([1.0, 2.0]))
        assert slopes.tolist() == [2, 4]


def test_forward_records_nothing_and_restores_the_mode():
    assert not function(lambda ctx: ct.is_grad_enabled())()
    with pytest.raises(ZeroDivisionError):
        function(lambda ctx: 1 / 0)()
    assert ct.is_grad_enabled()


def test_needs_input_grad_ignores_grad_mode():
    needs = function(lambda ctx, *args: list(ctx.needs_input_grad))
    assert needs(leaf(), ct.ones(1), 3, None) == [True, False, False, False]
    with ct.no_grad():
        assert needs(leaf()) == [True]


@pytest.mark.parametrize("materialize", [True, False])
def test_outputs_of_every_kind(materialize):
    def forward(ctx, x):
        ctx.set_materialize_grads(materialize)
        mask = x * 0
        ctx.mark_non_differentiable(mask)
        return 2 * x, "text", x.argmax(), mask, 3 * x

    def backward(ctx, *grads):
        received.extend(None if grad is None else grad.tolist() for grad in grads)
        return [3 * grads[4]]

    x, received = leaf(), []
    double, text, index, mask, triple = function(forward, backward)(x)
    assert text == "text" and not index.requires_grad and not mask.requires_grad
    assert (double.output_nr, triple.output_nr) == (0, 4)
    assert gradient(triple, x).tolist() == [3, 3, 3]
    unused = [[0, 0, 0], None, 0, [0, 0, 0]] if materialize else [None] * 4
    assert received == [*unused, [1, 1, 1]]


def test_an_input_returned_as_it_is_keeps_its_own_history():
    x = leaf()
    y = reverse_gradient(x)
    assert x.is_leaf and y._base is x and gradient(y, x).tolist() == [-1, -1, -1]
    with ct.no_grad():
        assert not reverse_gradient(x).requires_grad


def test_a_tensor_from_outside_keeps_its_own_history():
    outside, x = leaf(), leaf()
    y = function(lambda ctx, x: outside, lambda ctx, grad: grad)(x)
    assert outside.is_leaf and gradient(y, x).tolist() == [1, 1, 1]


def test_the_same_output_twice():
    x = leaf()
    a, b = function(lambda ctx, x: (x.clone(),) * 2, lambda ctx, a, b: a + 10 * b)(x)
    assert gradient(a + 2 * b, x).tolist() == [21, 21, 21]


@pytest.mark.parametrize("view", [lambda ctx, x: x, lambda ctx, x: x.view(3)])
def test_a_view_from_a_function_cannot_be_written_to(view):
    base = leaf() * 1
    y = function(view, lambda ctx, grad: grad)(base)
    assert creation_meta(y) == creation_meta(y[0]) == CreationMeta.IN_CUSTOM_FUNCTION
    with pytest.raises(RuntimeError, match="Output 0 of CustomBackward is a view and is being"):
        y.add_(1)
    base.add_(1)
    with pytest.raises(RuntimeError, match="is a view and its base"):
        y.sum()


def test_mark_dirty():
    x = leaf()
    y = x * 1
    assert double_(y) is y and y.grad_fn.name() == "CustomBackward"
    assert gradient(y, x).tolist() == [2, 2, 2]


def test_mark_dirty_on_a_view():
    x = leaf()
    y = x * 1
    earlier = y[1:]
    written = double_(y[:2])
    assert gradient(written, x, retain_graph=True).tolist() == [2, 2, 0]
    assert y.tolist() == [2, 4, 3] and gradient(y, x, retain_graph=True).tolist() == [2, 2, 1]
    assert gradient(earlier, x).tolist() == [0, 2, 1]


def test_a_dirty_output_that_is_saved_can_be_differentiated_twice():
    def exp_in_place(ctx, x):
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x.exp_()

    def partly_exp(x):
        y = x.clone()
        function(exp_in_place, times_saved)(y[1:])
        return y

    assert ct.autograd.gradgradcheck(partly_exp, (leaf(),))


def test_mark_dirty_reveals_a_write_made_through_numpy():
    def forward(ctx, x):
        x.detach().numpy()[0] = 7
        ctx.mark_dirty(x)
        return x

    y = leaf().exp()
    total = y.sum()
    function(forward)(y)
    with pytest.raises(RuntimeError, match="last written by Custom"):
        total.backward()


def test_misuses_of_mark_dirty():
    with pytest.raises(RuntimeError, match="a leaf Variable"):
        double_(leaf())
    with pytest.raises(RuntimeError, match="be returned as an output"):
        function(lambda ctx, x: double_in_place(ctx, x) + 1)(leaf() * 1)
    with pytest.raises(RuntimeError, match="only that one output"):
        function(lambda ctx, x: (double_in_place(ctx, x), x + 1))((leaf() * 1)[1:])


def test_a_dirty_input_without_a_derivative_loses_its_history_only_when_recording():
    def forward(ctx, x):
        ctx.mark_non_differentiable(x)
        return double_in_place(ctx, x)

    x = leaf()
    with ct.no_grad():
        function(forward)(x)
    y = x * 1
    assert function(forward)(y) is y and x.requires_grad and not y.requires_grad


def test_a_saved_output_can_be_differentiated_twice():
    x = leaf()
    second = gradient(gradient(exp(x), x, create_graph=True), x)
    np.testing.assert_allclose(second.numpy(), np.exp([1, 2, 3]))


def test_saved_tensors_are_guarded():
    x = leaf()
    y = exp(x)
    gradient(y, x)
    with pytest.raises(RuntimeError, match="a second time"):
        gradient(y, x)
    with pytest.raises(RuntimeError, match=r"CustomBackward saved.*last written by add_"):
        gradient(exp(x).add_(1), x)
    with pytest.raises(TypeError, match="save_for_backward takes only tensors"):
        function(lambda ctx, x: ctx.save_for_backward([x]))(x)


def test_once_differentiable():
    x = leaf()
    opaque_exp = function(exp_saving_result, once_differentiable(times_saved))
    assert not gradient(opaque_exp(x), x).requires_grad
    slopes = gradient(opaque_exp(x), x, create_graph=True)
    np.testing.assert_allclose(slopes.tolist(), np.exp([1, 2, 3]))
    with pytest.raises(RuntimeError, match="differentiate twice"):
        gradient(slopes + x, x)


@pytest.mark.parametrize("use_grad", [True, False])
def test_a_backward_pass_inside_backward(use_grad):
    def backward(ctx, upstream):
        x = ctx.x.detach().requires_grad_()
        with ct.enable_grad():
            y = x * x if ctx.depth == 0 else nested(x, ctx.depth - 1)
        if use_grad:
            return grad(y, x, upstream)[0], None
        y.backward(upstream)
        return x.grad, None

    def forward(ctx, x, depth):
        ctx.x, ctx.depth = x, depth
        return x * x

    nested, x = function(forward, backward), leaf()
    assert gradient(nested(x, 20) + x, x).tolist() == [3, 5, 7]


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda ctx, g: g, RuntimeError, r"number of gradients \(expected 2, got 1\)"),
        (lambda ctx, g: (g, None, g), RuntimeError, r"\(expected 2, got 3\)"),
        (lambda ctx, g: (g, g), RuntimeError, "different than None at position 2"),
        (lambda ctx, g: (g[:2], None), RuntimeError, r"got \[2\] but expected .* \[3\]"),
        (lambda ctx, g: (g.sum(), None), RuntimeError, r"got \[\] but expected .* \[3\]"),
        (lambda ctx, g: (g.numpy(), None), TypeError, "CustomBackward returned a ndarray"),
        (None, NotImplementedError, "Custom must define backward"),
    ],
)
def test_wrong_gradients(backward, error, message):
    def forward(ctx, x, k):
        ctx.name = "hides the method"
        return x * k

    with pytest.raises(error, match=message):
        function(forward, backward)(leaf(), 2).sum().backward()


def test_gradients_are_summed_and_cast_to_fit():
    x = leaf()
    y = function(lambda ctx, x: x.clone(), vjp=lambda ctx, grad: ct.ones(2, 3))(x)
    found = gradient(y, x)
    assert found.dtype is ct.float64 and found.tolist() == [2, 2, 2]


def test_ctx_takes_any_attribute():
    def forward(ctx, x):
        ctx.name, ctx.shape, ctx.function, ctx.inputs = "layer", x.shape, len, [x]
        return x + 1

    y = function(forward)(leaf())
    assert (y.grad_fn.name, y.grad_fn.shape) == ("layer", (3,))
    assert "grad_fn=<CustomBackward>" in repr(y)


@pytest.mark.parametrize("call", [exp, double_, reverse_gradient, Power.apply])
def test_a_call_is_freed_without_the_collector(call, no_collector):
    x = leaf() * 1
    y = call(x)
    alive = [weakref.ref(part) for part in (x, y, y.grad_fn)]
    del x, y
    assert [part() for part in alive] == [None] * 3


def test_a_long_chain_of_calls_runs_and_is_freed():
    x = y = ct.tensor(1.0, requires_grad=True)
    for _ in range(20_000):
        y = Power.apply(y, 1)
    y.backward(retain_graph=True)
    del y
    assert x.grad.item() == 1


def test_an_instance_cannot_be_called():
    with pytest.raises(RuntimeError, match=r"Power\.apply"):
        Power()(leaf())
