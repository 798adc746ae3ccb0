"""Anomaly mode, and the error for a saved tensor that was overwritten."""

import re
from concurrent.futures import ThreadPoolExecutor
from math import inf, nan

import pytest
from custom_functions import double_in_place, exp_saving_result, function, times_saved

import ctensor as ct
import ctensor.nn.functional as F
from ctensor.autograd import detect_anomaly, forward_ad, set_detect_anomaly

double_ = function(double_in_place, lambda ctx, grad: 2 * grad)


def leaf(*values):
    return ct.tensor(values, dtype=ct.float64, requires_grad=True)


def line_of(call):
    """A pattern for where a one-line lambda is."""
    return re.escape(f"{__file__}:{call.__code__.co_firstlineno} (`")


@pytest.fixture
def anomaly_mode():
    with detect_anomaly():
        yield


MAKERS_OF_NAN = {
    "log": lambda x: x.log().exp(),
    "sqrt_": lambda x: x.clone()[:1].sqrt_(),
    "var": lambda x: x[:1].var(),
    "acos": lambda x: ct.acos(x.detach(), out=ct.empty(2)),
    "Custom": lambda x: function(lambda ctx, x: ct.tensor([nan]))(x),
}


@pytest.mark.parametrize("name", MAKERS_OF_NAN)
def test_the_first_nan_stops_the_forward_pass(anomaly_mode, name):
    make = MAKERS_OF_NAN[name]
    with pytest.raises(RuntimeError, match=f"^{name} made nan values at {line_of(make)}"):
        make(leaf(-2, 1))


MAKERS_OF_NAN_GRADIENTS = {
    "SqrtBackward0": lambda x: x.sqrt() * 0,
    "torch::autograd::CopySlices": lambda x: x.clone()[:1].sqrt_() * 0,
    "CustomBackward": lambda x: function(lambda ctx, x: x + 1, lambda ctx, g: g * nan)(x),
}


@pytest.mark.parametrize("name", MAKERS_OF_NAN_GRADIENTS)
def test_the_first_nan_stops_the_backward_pass(anomaly_mode, name):
    make = MAKERS_OF_NAN_GRADIENTS[name]
    y = make(leaf(0, 1)).sum()
    with pytest.raises(RuntimeError, match=f"'{name}' returned nan values.*{line_of(make)}"):
        y.backward()


def test_a_second_derivative_is_traced_to_the_forward_line(anomaly_mode):
    x = leaf(0)
    (slope,) = ct.autograd.grad(x**1.5, x, create_graph=True)
    with pytest.raises(RuntimeError, match=r"the backward of .*x\*\*1\.5"):
        (slope * 0).backward()


def test_the_nodes_of_composites_and_tangents_have_lines(anomaly_mode):
    with forward_ad.dual_level():
        y = forward_ad.make_dual(leaf(1, 2), leaf(1, 1)).norm(3)
        for tensor in (y, forward_ad.unpack_dual(y).tangent):
            assert ".norm(3)" in str(tensor.grad_fn.next_functions[0][0].metadata["line"])


def test_a_nan_that_was_given_is_let_through(anomaly_mode):
    x = leaf(nan, 1)
    assert (x * 2).exp().sum().isnan()
    assert ct.zeros(2).fill_(nan).add_(1).isnan().all()
    (x + 1).backward(ct.tensor([nan, 1.0]))
    assert x.grad.isnan().tolist() == [True, False]


def test_a_masked_nan_that_leaks_into_a_gradient_is_caught(anomaly_mode):
    data = ct.tensor([nan, 1.0])
    total = (data * leaf(2)).masked_fill(data.isnan(), 0).sum()
    with pytest.raises(RuntimeError, match="'MulBackward0' returned nan"):
        total.backward()


@pytest.mark.parametrize("check_inf", [False, True])
def test_nans_that_the_library_makes_and_masks_are_let_through(check_inf):
    extremes, target = ct.tensor([inf, -inf, 0.0]), ct.tensor([1, -100])
    with detect_anomaly(check_inf=check_inf):
        assert ct.isclose(extremes, extremes, rtol=0).all() and ct.allclose(extremes, extremes)
        assert extremes.norm(3) == inf and extremes.logsumexp(0) == inf
        assert "-inf" in repr(extremes) and "nan" in repr(ct.full((2000,), nan))
        for p in (0.5, 1, 2, 3, inf):
            leaf(0, 0).norm(p).backward()
        leaf(1, 1).std().backward()
        F.nll_loss(leaf([-inf, 0], [-inf, 0]), target).backward()
        F.cross_entropy(leaf([-inf, 0], [-inf, 0]), target).backward()
        F.cross_entropy(leaf([0, 0], [-inf, 0]), target, label_smoothing=0.1).backward()


def test_a_function_is_judged_by_what_it_returns(anomaly_mode):
    safe_log = function(
        lambda ctx, x: ct.where(x > 0, x.log(), 0), lambda ctx, g: ct.where(g > 0, g, (-g).log())
    )
    x = leaf(-1, 1)
    safe_log(x).sum().backward()
    assert x.grad.tolist() == [1, 1]


def test_what_is_looked_for():
    zero = leaf(0)
    with detect_anomaly():
        assert (1 / zero).isinf()
    with detect_anomaly(check_nan=False):
        assert (zero / zero).isnan()
    with detect_anomaly(check_inf=True):
        assert ct.zeros(1).fill_(-inf).mul(2).isinf()
        with pytest.raises(RuntimeError, match="log made inf values"):
            zero.log()
        with pytest.raises(RuntimeError, match="'SqrtBackward0' returned inf values"):
            zero.sqrt().backward()


def test_an_optimizer_step_is_judged(anomaly_mode):
    x = leaf(1)
    x.grad = ct.zeros_like(x)
    with pytest.raises(RuntimeError, match=r"adam_step made nan values at .*eps=0"):
        ct.optim.Adam([x], eps=0).step()


WRITES = {
    "add_": lambda x: x.add_(1),
    "mul_": lambda x: x[1:].view(1, 1).mul_(2),
    "fill_": lambda x: x.__setitem__(0, 3),
    "clamp_": lambda x: x.clamp_(0, 1),
    "exp(out=)": lambda x: ct.exp(x, out=x),
    "sgd_step": lambda x: ct.optim.SGD([x], lr=1).step(),
    "Custom": lambda x: double_(x),
    "neg_": lambda x: function(lambda ctx, x: x.neg_() + 1)(x),
}


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("with_lines", [False, True])
def test_an_overwritten_tensor_names_both_ops(name, with_lines):
    x = leaf(1, 2)
    x.grad = ct.ones_like(x)
    with set_detect_anomaly(with_lines):
        y = x.sin().sum()
        with ct.no_grad():
            WRITES[name](x)
    saver = r" at .*`y = x\.sin\(\)\.sum\(\)`" if with_lines else ", of shape"
    writer = f" at {line_of(WRITES[name])}" if with_lines else r"\. Run under"
    with pytest.raises(RuntimeError, match=f"sin saved{saver}.*by {re.escape(name)}{writer}"):
        y.backward()


def test_a_tensor_saved_by_a_function_has_both_lines(anomaly_mode):
    y = function(exp_saving_result, times_saved)(leaf(1))
    y += 1
    with pytest.raises(RuntimeError, match=r"CustomBackward saved at .*y = function.*y \+= 1"):
        y.backward()


def test_any_error_in_backward_gains_the_forward_line(anomaly_mode):
    y = function(lambda ctx, x: x + 1, lambda ctx, grad: 1 / 0)(leaf(1))
    with pytest.raises(ZeroDivisionError) as raised:
        y.backward()
    assert "y = function(" in raised.value.__notes__[0]
    with pytest.raises(RuntimeError, match=r"log made nan values at \S+ \(`leaf\(-1\)\.log"):
        leaf(-1).log()


def test_a_graph_recorded_outside_the_mode_is_still_checked():
    y = leaf(0).sqrt() * 0
    with detect_anomaly(), pytest.raises(RuntimeError, match="recorded outside anomaly mode"):
        y.backward()


def test_switching():
    with pytest.raises(RuntimeError, match="made nan"), detect_anomaly():
        with set_detect_anomaly(False):
            assert leaf(-1).log().isnan()
        with ThreadPoolExecutor(1) as pool:
            assert not pool.submit(ct.is_anomaly_enabled).result()
        leaf(-1).log()
    assert not ct.is_anomaly_enabled() and leaf(-1).log().grad_fn.metadata == {}
    set_detect_anomaly(True)
    was_on = ct.is_anomaly_enabled()
    set_detect_anomaly(False)
    assert was_on and not ct.is_anomaly_enabled()
