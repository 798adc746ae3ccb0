"""What the table of samples cannot say of losses and activations: refusals, extremes and chance."""

import math
import pickle

import pytest

import ctensor as ct
import ctensor.nn.functional as F


def grid():
    return ct.full((3, 4), 0.5)


REFUSALS = {
    "input should be between 0 and 1": lambda: F.binary_cross_entropy(grid() * 3, grid()),
    "target should be between 0 and 1": lambda: F.binary_cross_entropy(grid(), -grid()),
    "same as input size": lambda: F.binary_cross_entropy(grid(), grid()[0]),
    "does not fit losses": lambda: F.mse_loss(grid(), grid(), weight=ct.ones(2, 3, 4)),
    "index 4 is out of bounds": lambda: F.nll_loss(grid(), ct.tensor([0, 4, 1])),
    "index -1 is out of bounds": lambda: F.nll_loss(grid(), ct.tensor([0, -1, 1])),
    "dtype int64": lambda: F.nll_loss(grid(), ct.zeros(3)),
    "negative entries": lambda: F.gaussian_nll_loss(grid(), grid(), -grid()),
    "delta must be positive": lambda: F.huber_loss(grid(), grid(), delta=0),
    "size_average": lambda: F.mse_loss(grid(), grid(), "sum"),
    "input_lengths": lambda: F.ctc_loss(grid(), ct.tensor([1]), [4], [1]),
    "give num_classes": lambda: F.one_hot(ct.zeros(0, dtype=ct.int64)),
    "cannot halve": lambda: F.glu(grid(), 0),
    "each of the 4 channels": lambda: F.prelu(grid(), ct.ones(3)),
    "dtype=": lambda: F.softmax(grid(), 0, ct.float64),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause(message):
    with pytest.raises((RuntimeError, ValueError, IndexError, TypeError), match=message):
        REFUSALS[message]()


def test_a_certain_and_wrong_probability_costs_100():
    p = ct.tensor([0.0, 1.0, 0.0], requires_grad=True)
    losses = F.binary_cross_entropy(p, ct.tensor([1.0, 0.0, 0.0]), reduction="none")
    losses.sum().backward()
    assert losses.tolist() == [100, 100, 0]
    assert p.grad.tolist() == pytest.approx([-1e12, 1e12, 0])


def test_a_confident_and_right_score_keeps_its_tiny_loss():
    x = ct.tensor([40.0, -40.0], requires_grad=True)
    loss = F.binary_cross_entropy_with_logits(x, ct.tensor([1.0, 0.0]), reduction="sum")
    loss.backward()
    tiny = math.exp(-40)
    assert [loss.item(), *x.grad.tolist()] == pytest.approx(
        [2 * tiny, -tiny, tiny], abs=0, rel=1e-12
    )


def test_nll_loss_is_one_node_and_fills_a_large_gradient():
    x, target = ct.zeros(3000, 50, requires_grad=True), ct.arange(3000) % 50
    loss = F.nll_loss(x, target, reduction="sum")
    assert loss.grad_fn.next_functions[0][0].name().endswith("AccumulateGrad")
    loss.backward()
    assert ct.equal(x.grad, -F.one_hot(target, 50))


def test_the_weights_of_classes_may_be_learnt():
    x, target = ct.tensor([[-1.0, -2.0], [-3.0, -4.0]]), ct.tensor([0, 1])
    weight = ct.tensor([1.0, 3.0], requires_grad=True)
    F.nll_loss(x, target, weight, reduction="sum").backward()
    assert weight.grad.tolist() == [1, 4]


def test_the_old_flags_choose_the_reduction():
    with pytest.warns(UserWarning, match="reduction='sum'"):
        assert F.l1_loss(grid(), -grid(), size_average=False).item() == 12


def test_a_loss_can_be_pickled():
    assert pickle.loads(pickle.dumps([F.mse_loss, F.relu_])) == [F.mse_loss, F.relu_]


@pytest.mark.parametrize("name", ["elu", "selu", "celu", "relu6", "hardswish", "mish", "hardtanh"])
def test_in_place_activations(name):
    x = ct.linspace(-4, 7, 9, requires_grad=True)
    expected, target = getattr(F, name)(x), x.clone()
    assert getattr(F, name)(target, inplace=True) is target
    assert ct.equal(target, expected)
    assert ct.equal(*[ct.autograd.grad(y.sum(), x)[0] for y in (target, expected)])


def test_rrelu_draws_slopes_in_training():
    ct.manual_seed(0)
    x = ct.tensor([-1.0, 1.0]).repeat(100).requires_grad_()
    y = F.rrelu(x, 0.25, 0.5, training=True)
    y.sum().backward()
    assert ct.equal(x.grad, y / x) and ct.equal(y[1::2], x[1::2])
    assert 0.25 <= x.grad[::2].min() < 0.3 < 0.45 < x.grad[::2].max() <= 0.5


def test_a_hard_gumbel_sample_is_one_hot_with_a_soft_gradient():
    ct.manual_seed(0)
    logits = ct.tensor([0.2, 0.8]).log().repeat(2000, 1).requires_grad_()
    sample = F.gumbel_softmax(logits, hard=True)
    assert set(sample.flatten().tolist()) == {0, 1}
    assert sample.mean(0).tolist() == pytest.approx([0.2, 0.8], abs=0.03)
    sample[:, 0].sum().backward()
    assert (logits.grad[:, 0] > 0).all()
