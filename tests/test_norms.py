"""The norms' kernels on both sides of their thresholds, and running statistics."""

import numpy as np
import pytest
from op_samples import norms

import ctensor as ct
import ctensor.nn.functional as F
from ctensor import nn

TOLERANCES = {ct.bfloat16: 3e-2, ct.float16: 4e-3, ct.float32: 2e-5, ct.float64: 1e-11}


def sample(*shape, dtype=ct.float64, seed=0):
    return ct.tensor(np.random.default_rng(seed).normal(1, 2, shape)).to(dtype)


def assert_close(found, expected, dtype):
    expected, tolerance = np.asarray(expected), TOLERANCES[dtype]
    scale = max(np.abs(expected).max(), 1)
    np.testing.assert_allclose(found.detach().double().numpy(), expected, 0, tolerance * scale)


def check(function, answer, shape, parameter_shape, dtype):
    """A gradient that keeps its graph comes from the definition, and any other from the kernels."""
    shapes = shape, parameter_shape, parameter_shape
    narrow = [sample(*s, dtype=dtype, seed=i).requires_grad_() for i, s in enumerate(shapes)]
    wide = [x.detach().double().requires_grad_() for x in narrow]
    result, upstream = function(*narrow), sample(*shape, dtype=dtype, seed=9)
    assert result.dtype is dtype
    assert_close(result, answer(*[x.detach().numpy() for x in wide]), dtype)
    options = {"allow_unused": True, "materialize_grads": True}
    found = ct.autograd.grad(result, narrow, upstream, **options)
    defined = ct.autograd.grad(
        function(*wide), wide, upstream.double(), create_graph=True, **options
    )
    for actual, expected in zip(found, defined, strict=True):
        assert actual.dtype is dtype
        assert_close(actual, expected.detach().numpy(), dtype)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("shape", [(1, 5), (37, 16), (20, 67), (3, 5000), (1100, 70)])
def test_rows(shape, dtype):
    row = shape[1:]
    for function, answer in [
        (
            lambda x, w, b: F.layer_norm(x, row, w, b),
            lambda x, w, b: norms.layer_norm(x, row, w, b),
        ),
        (
            lambda x, w, b: F.rms_norm(x, row, w, 0.1),
            lambda x, w, b: norms.rms_norm(x, row, w, 0.1),
        ),
    ]:
        check(function, answer, shape, row, dtype)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("shape", [(9, 6), (150, 300), (70, 4, 3), (3, 6, 7, 7), (2, 4, 3, 40, 41)])
def test_channels(shape, dtype):
    check(
        lambda x, w, b: F.batch_norm(x, None, None, w, b, True),
        lambda x, w, b: norms.batch_norm(x, None, None, w, b, True), shape, shape[1:2], dtype,
    )  # fmt: skip
    check(
        lambda x, w, b: F.group_norm(x, 2, w, b), lambda x, w, b: norms.group_norm(x, 2, w, b),
        shape, shape[1:2], dtype,
    )  # fmt: skip


def test_a_large_mean_does_not_swamp_the_variance():
    x = (sample(4, 3, 1000) + 1e4).float()
    exact = x.double().numpy()
    for found, dims in (F.layer_norm(x, (1000,)), 2), (nn.BatchNorm1d(3)(x).detach(), (0, 2)):
        np.testing.assert_allclose(found.numpy(), norms.standardised(exact, dims, 1e-5), atol=1e-3)


def test_equal_elements_become_exactly_zero():
    x = ct.full((3, 2, 77), 1234.567)
    for result in F.layer_norm(x, (77,)), F.group_norm(x, 1), nn.BatchNorm1d(2)(x):
        assert not result.any()


def test_a_half_input_may_have_float32_parameters():
    x = sample(4, 3, 5, dtype=ct.bfloat16)
    for layer in nn.LayerNorm(5), nn.RMSNorm(5), nn.BatchNorm1d(3), nn.GroupNorm(1, 3):
        result = layer(x)
        result.sum().backward()
        assert (result.dtype, layer.weight.grad.dtype) == (ct.bfloat16, ct.float32)
        assert_close(result, layer(x.float()).detach().numpy(), ct.bfloat16)


@pytest.mark.parametrize("dtype", [ct.float16, ct.float64])
def test_running_statistics(dtype):
    x, statistics = sample(5, 3, 4, dtype=dtype), ct.ones(3, 2, dtype=dtype)
    F.batch_norm(x, statistics[:, 0], statistics[:, 1], training=True, momentum=0.25)
    values = x.double().numpy()
    found = np.stack([values.mean((0, 2)), values.var((0, 2), ddof=1)], 1)
    assert_close(statistics, 0.75 + 0.25 * found, dtype)


def test_one_layer_may_run_again_before_the_backward_pass():
    layer, x = nn.BatchNorm1d(3, dtype=ct.float64), sample(6, 3).requires_grad_()
    for training in False, True:
        result = layer.train(training)(x).relu_()
        (alone,) = ct.autograd.grad(result.sum(), x, retain_graph=True)
        layer.train()(x * 3)
        assert ct.equal(ct.autograd.grad(result.sum(), x)[0], alone)


def test_a_refused_or_empty_batch_leaves_the_running_statistics_alone():
    layer = nn.BatchNorm1d(3)
    with pytest.raises(ValueError, match="more than 1 value per channel"):
        layer(ct.ones(1, 3))
    with pytest.raises(RuntimeError, match="weight to be of shape"):
        F.batch_norm(ct.ones(2, 3), layer.running_mean, layer.running_var, ct.ones(2), None, True)
    assert layer.num_batches_tracked == 0
    layer(ct.ones(0, 3)).sum().backward()
    assert layer.running_mean.tolist() == layer.weight.grad.tolist() == [0, 0, 0]


def test_only_an_old_checkpoint_may_lack_the_count_of_batches():
    model = nn.Sequential(nn.BatchNorm1d(3))
    state = model.state_dict()
    del state["0.num_batches_tracked"]
    assert not model.load_state_dict(dict(state)).missing_keys
    with pytest.raises(RuntimeError, match="num_batches_tracked"):
        model.load_state_dict(state)


REFUSALS = {
    "whose shape ends with it": lambda x: F.layer_norm(x, (4,)),
    "floating-point input": lambda x: F.rms_norm(x.long(), (5,)),
    "of the input's": lambda x: F.layer_norm(x, (5,), ct.ones(5)),
    "divisible by num_groups": lambda x: F.group_norm(x, 3),
    "defined in evaluation mode": lambda x: F.batch_norm(x, None, None),
    "both be None": lambda x: F.batch_norm(x, sample(4), None, training=True),
    "running_var to be of shape": lambda x: F.batch_norm(x, sample(4), sample(3)),
    "eps must be positive": lambda x: F.batch_norm(x, None, None, training=True, eps=0),
    "more than 1 spatial element": lambda x: F.instance_norm(x[..., :1]),
    "expected 4D input": lambda x: nn.BatchNorm2d(4)(x),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause(message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        REFUSALS[message](sample(2, 4, 5))
