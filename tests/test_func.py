"""The transforms of ctensor.func, alone and applied to each other."""

import collections
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ctensor as ct
from ctensor import nn
from ctensor.func import (
    functional_call,
    grad,
    grad_and_value,
    hessian,
    jacfwd,
    jacrev,
    jvp,
    vjp,
    vmap,
)

X = np.array([0.3, -0.7, 1.1])


def tensor(array):
    return ct.from_numpy(np.array(array, dtype=np.float64))


def assert_close(result, expected):
    """`numpy()` also shows that the result does not require grad."""
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(result.numpy(), expected, rtol=1e-10, atol=1e-12)


def by_jvp(f):
    return lambda x: jvp(f, (x,), (ct.ones_like(x),))[1]


def by_vjp(f):
    return lambda x: vjp(f, x)[1](ct.ones_like(x))[0]


DERIVATIVES = [grad, jacrev, jacfwd, by_jvp, by_vjp]
each_derivative = pytest.mark.parametrize("d", DERIVATIVES)
each_pair = pytest.mark.parametrize(
    ("outer", "inner"), list(itertools.product(DERIVATIVES, repeat=2))
)


@pytest.mark.parametrize("mode", [ct.enable_grad, ct.no_grad, ct.inference_mode])
def test_third_derivatives_in_every_order(mode):
    for a, b, c in itertools.product(DERIVATIVES, repeat=3):
        with mode():
            result = a(b(c(lambda x: x * (2 * x).exp())))(tensor(0.5))
        assert_close(result, (12 + 8 * 0.5) * np.e)


def test_deep_nesting():
    f = ct.sin
    for d in [grad, jacfwd, jacfwd, jacrev, by_jvp, grad]:
        f = d(f)
    assert_close(f(tensor(0.5)), -np.sin(0.5))


@each_pair
def test_no_perturbation_confusion(outer, inner):
    assert_close(outer(lambda x: x * inner(lambda y: x + y)(x))(tensor(2.0)), 1.0)
    assert_close(outer(lambda x: x * inner(lambda y: x * y)(tensor(5.0)))(tensor(2.0)), 4.0)
    assert_close(outer(lambda x: inner(lambda y: x * y * y)(tensor(5.0)))(tensor(2.0)), 10.0)


@each_pair
def test_derivatives_by_a_tangent_or_cotangent(outer, inner):
    x, slope = tensor(2.0), inner(lambda x: x**3)
    assert_close(outer(lambda v: jvp(slope, (x,), (v * v,))[1])(tensor(3.0)), 72.0)
    assert_close(outer(lambda v: vjp(slope, x)[1](v * v)[0])(tensor(3.0)), 72.0)


@each_pair
def test_results_keep_a_history_only_for_what_required_grad(outer, inner):
    w = tensor(3.0).requires_grad_()
    assert_close(outer(inner(lambda x: x**3 + w))(tensor(2.0)), 12.0)
    second = outer(inner(lambda x: w * x**3))
    with ct.no_grad():
        assert_close(second(tensor(2.0)), 36.0)
    result = second(tensor(2.0))
    assert w.grad is None
    result.backward()
    assert_close(w.grad, 12.0)


@each_derivative
def test_an_argument_that_requires_grad_and_is_also_closed_over(d):
    x = tensor(2.0).requires_grad_()
    result = d(lambda y: x * y * y)(x)
    assert result.item() == 8 and x.grad is None
    result.backward()
    assert_close(x.grad, 8.0)


@pytest.mark.parametrize("d", [grad, jacrev, jacfwd])
def test_the_same_tensor_passed_twice(d):
    x = tensor(X)
    by_b, by_a = d(lambda a, n, b, scale: scale * (a * b**n).sum(), (-1, 0))(x, 2, x, scale=3)
    assert_close(by_a, 3 * X**2)
    assert_close(by_b, 6 * X**2)
    assert not x.requires_grad


def test_no_grad_inside_the_function_holds():
    def f(x):
        with ct.no_grad():
            constant = grad(lambda y: y**3)(x)
        return constant * x

    assert_close(grad(f)(tensor(2.0)), 12.0)


def test_writes_never_reach_the_callers_tensors():
    x, v = tensor(X), tensor(X)
    assert_close(jvp(lambda x: x.mul_(2), (x,), (v,))[1], 2 * X)
    for given in (x, tensor(X).requires_grad_()):
        with pytest.raises(RuntimeError, match="in-place"):
            grad(lambda x: x.mul_(2).sum())(given)
        assert_close(given.detach(), X)
    assert_close(v, X)


def test_trees_keep_their_structure():
    Pair = collections.namedtuple("Pair", "used unused")
    tree = {"pair": Pair(tensor(X), tensor(1.0)), "list": [tensor(2.0)]}
    gradient = grad(lambda t: t["pair"].used.sum() * t["list"][0])(tree)
    assert_close(gradient["pair"].used, np.full(3, 2.0))
    assert_close(gradient["pair"].unused, 0.0)
    assert_close(gradient["list"][0], X.sum())


def test_dicts_are_matched_by_key():
    primal, tangent = {"a": tensor(1.0), "b": tensor(1.0)}, {"b": tensor(5.0), "a": tensor(1.0)}
    assert_close(jvp(lambda t: t["a"] - t["b"], (primal,), (tangent,))[1], -4.0)


@pytest.mark.parametrize("jacobian", [jacrev, jacfwd])
def test_jacobians_nest_inputs_within_outputs(jacobian):
    def f(x, y, empty):
        return {"outer": x[:, None] * y, "none": x[:0]}, x + 1

    result, aux = jacobian(f, (0, 1, 2), has_aux=True)(tensor(X), tensor(X[:2]), tensor([]))
    assert_close(result["outer"][0], np.einsum("ik,j->ijk", np.eye(3), X[:2]))
    assert_close(result["outer"][1], np.einsum("i,jk->ijk", X, np.eye(2)))
    assert result["outer"][2].shape == (3, 2, 0) and result["none"][0].shape == (0, 3)
    assert_close(aux, X + 1)
    assert jacobian(ct.sin)(tensor([])).shape == (0, 0)


def test_hessian():
    expected = np.diag(6 * X) + np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    assert_close(hessian(lambda x: (x**3).sum() + x[0] * x[1])(tensor(X)), expected)


def test_values_and_aux_are_ordinary_tensors():
    def f(x):
        return (x * x).sum(), {"x": x, "label": "squares"}

    gradient, (value, aux) = grad_and_value(f, has_aux=True)(tensor(X))
    assert_close(gradient, 2 * X)
    assert_close(value, X @ X)
    assert aux["label"] == "squares"
    assert_close(aux["x"], X)
    assert_close(grad(f, has_aux=True)(tensor(X))[1]["x"], X)
    assert_close(vjp(f, tensor(X), has_aux=True)[2]["x"], X)
    assert_close(jvp(f, (tensor(X),), (tensor(X),), has_aux=True)[2]["x"], X)


def test_the_value_can_still_be_differentiated():
    w = tensor(X).requires_grad_()
    grad_and_value(lambda x: (x.exp() * w).sum())(tensor(X))[1].backward()
    assert_close(w.grad, np.exp(X))


def test_the_function_from_vjp_can_be_called_again():
    _, pull = vjp(ct.exp, tensor(X))
    for scale in (1, 2):
        assert_close(pull(tensor(scale * X))[0], scale * X * np.exp(X))


def test_bad_arguments_to_the_derivatives():
    x = tensor(X)
    for call, message in [
        (lambda: grad(ct.sin)(x), r"scalar Tensor, but got shape \[3\]"),
        (lambda: grad(ct.sum)(ct.arange(3)), "floating point"),
        (lambda: grad(ct.sum)([x, 1]), "only Tensors"),
        (lambda: grad(ct.sum, 1)(x), "only 1 positional"),
        (lambda: grad(ct.sum, (0, -1))(x), "unique"),
        (lambda: grad(ct.sum, has_aux=True)(x), r"\(output, aux\)"),
        (lambda: vjp(ct.sin, x)[1]((x,)), r"structure \*, but has \(\*,\)"),
        (lambda: jvp(ct.sin, x, x), "tuple"),
        (lambda: jvp(ct.sin, (x,), (x[:2],)), r"shape \[2\], but needs \[3\]"),
        (lambda: jvp(ct.zeros_like, (x,), (x,), strict=True), "independent"),
        (lambda: jacrev(ct.argmax)(x), "floating point"),
        (lambda: jacrev(ct.sin, chunk_size=0), "chunk_size"),
    ]:
        with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
            call()
    assert ct.is_grad_enabled()


def test_vmap_dims():
    a = np.arange(24.0).reshape(2, 3, 4)

    def f(tree, shift, *, scale):
        return [tree["a"] * tree["x"] * scale + shift, shift, "label"]

    mapped = vmap(f, ({"a": 1, "x": -1}, None), [-1, None, None], chunk_size=2)
    result, shift, label = mapped({"x": tensor(X), "a": tensor(a)}, tensor(1.0), scale=2)
    assert_close(result, a.transpose(0, 2, 1) * X * 2 + 1)
    assert shift.item() == 1 and label == "label"
    assert_close(vmap(vmap(ct.sum))(tensor(a)), a.sum(2))
    assert vmap(lambda x: x.t(), out_dims=1)(ct.zeros(0, 2, 3)).shape == (3, 0, 2)


@each_derivative
def test_vmap_inside_and_outside_a_derivative(d):
    assert_close(vmap(d(ct.sin))(tensor(X)), np.cos(X))
    assert_close(d(lambda w: vmap(lambda x: w * w * x)(tensor(X)).sum())(tensor(3.0)), 6 * X.sum())


def test_randomness():
    def noisy(x):
        return x * ct.rand(())

    ct.manual_seed(0)
    first, second, third, fourth = ct.rand(4).tolist()
    ct.manual_seed(0)
    assert vmap(noisy, randomness="same")(ct.ones(2)).tolist() == [first, first]
    assert vmap(noisy, randomness="different")(ct.ones(2)).tolist() == [second, third]
    assert jacfwd(noisy, randomness="same")(ct.ones(2)).tolist() == [[fourth, 0], [0, fourth]]
    for transform in (vmap, jacfwd):
        with pytest.raises(RuntimeError, match="randomness error mode"):
            transform(noisy)(ct.ones(2))


def test_randomness_covers_every_generator_and_only_this_thread():
    generator = ct.Generator()

    def noisy(x):
        return x * ct.rand((), generator=generator)

    first, second = vmap(noisy, randomness="same")(ct.ones(2))
    assert first == second
    for function in (noisy, vmap(noisy, randomness="different")):
        with pytest.raises(RuntimeError, match="randomness error mode"):
            vmap(function)(ct.ones(2, 2))

    def meanwhile_another_thread_draws(x):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(ct.rand, 1).result()
        return x

    assert vmap(meanwhile_another_thread_draws)(ct.ones(2)).tolist() == [1, 1]


def test_arguments_are_freed_without_the_collector(no_collector):
    x = ct.ones(2)
    reference = weakref.ref(x)
    vmap(ct.sin)(x)
    jvp(ct.sin, (x,), (x,))
    del x
    assert reference() is None


def test_bad_arguments_to_vmap():
    x = tensor(X)
    for call, message in [
        (lambda: vmap(ct.add)(x, x[:2]), "same size"),
        (lambda: vmap(ct.add)(x, 1), "cannot map over"),
        (lambda: vmap(ct.add, (0,))(x, x), "in_dims must have the structure"),
        (lambda: vmap(ct.sin, 1)(x), "in_dims has 1"),
        (lambda: vmap(ct.sin, None)(x), "at least one Tensor"),
        (lambda: vmap(ct.sin, out_dims=None)(x), "differs between"),
        (lambda: vmap(float)(x), "cannot stack"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_per_sample_gradients():
    ct.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)).double()
    inputs, labels = ct.randn(5, 3, dtype=ct.float64), ct.randint(2, (5,))

    def loss(parameters, input, label):
        logits = functional_call(model, parameters, input[None])
        return nn.functional.cross_entropy(logits, label[None])

    detached = {name: p.detach() for name, p in model.named_parameters()}
    gradients = vmap(grad(loss), (None, 0, 0))(detached, inputs, labels)
    assert all(p.grad is None for p in model.parameters())
    for row in range(5):
        model.zero_grad()
        loss({}, inputs[row], labels[row]).backward()
        for name, parameter in model.named_parameters():
            assert_close(gradients[name][row], parameter.grad.numpy())


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.a = self.b = nn.Parameter(tensor(1.0))
        self.register_buffer("calls", tensor(0.0))
        self.plain = tensor(0.0)

    def forward(self, x):
        self.calls = self.calls + 1
        return self.a * x + self.b + self.plain


def test_tied_weights_stay_tied():
    model, x, two = Tied(), tensor(10.0), tensor(2.0)
    assert functional_call(model, {"b": two}, x).item() == 22
    assert functional_call(model, {"b": two}, x, tie_weights=False).item() == 12
    assert_close(grad(lambda p: functional_call(model, p, x))({"a": two})["a"], 11.0)
    with pytest.raises(ValueError, match="tied"):
        functional_call(model, {"a": two, "b": x}, x)


def test_assignments_go_to_the_dict_and_not_the_module():
    model, state = Tied(), {"calls": tensor(5.0), "plain": tensor(100.0)}
    assert functional_call(model, state, kwargs={"x": 1}).item() == 102
    assert (state["calls"].item(), model.calls.item(), model.plain.item()) == (6, 0, 0)


def test_the_module_is_restored_after_an_error():
    layer = nn.Linear(2, 2)
    model, weight = nn.Sequential(layer, layer), layer.weight
    replacement = {"0.weight": ct.ones(3, 3), "0.extra": ct.ones(1)}
    with pytest.raises(RuntimeError):
        functional_call(model, replacement, ct.ones(2))
    with pytest.raises(AttributeError, match="missing"):
        functional_call(model, [replacement, {"missing.weight": ct.ones(1)}], ct.ones(2))
    assert layer.weight is weight and next(model.parameters()) is weight
    assert not hasattr(layer, "extra")


def test_strict_needs_exactly_the_modules_names():
    one = tensor(1.0)
    assert functional_call(Tied(), ({"a": one}, {"calls": one}), one, strict=True).item() == 2
    with pytest.raises(RuntimeError, match=r"Unexpected.*'c'.*Missing.*'calls'"):
        functional_call(Tied(), {"a": one, "c": one}, one, strict=True)
    with pytest.raises(ValueError, match="multiple dictionaries"):
        functional_call(Tied(), ({"a": one}, {"a": one}), one)
