"""Autocast and the gradient scaler, on the CPU."""

import threading
from collections import OrderedDict
from types import SimpleNamespace

import pytest
from op_samples.declared import ALL_OPS

import ctensor as ct
from ctensor import amp, nn
from ctensor.amp.autocast_mode import autocast_names
from ctensor.autograd import forward_ad
from ctensor.nn import functional as F
from ctensor.utils.checkpoint import checkpoint


def test_products_are_lowered_and_losses_widened():
    ct.manual_seed(0)
    layer, x, labels = nn.Linear(8, 3), ct.randn(4, 8), ct.tensor([0, 1, 2, 0])
    (exact,) = ct.autograd.grad(F.cross_entropy(layer(x), labels), layer.weight)
    with ct.autocast("cpu"):
        scores = layer(x)
        loss = F.cross_entropy(scores, labels)
    loss.backward()
    assert (scores.dtype, loss.dtype) == (ct.bfloat16, ct.float32)
    assert layer.weight.grad.dtype is layer(x).dtype is ct.float32
    assert ct.allclose(layer.weight.grad, exact, atol=0.02)


def test_the_policy_names_only_ops_that_exist():
    assert autocast_names <= {op.name for op in ALL_OPS}


def test_what_autocast_leaves_alone():
    x = ct.ones(2, 2)
    with ct.autocast("cpu", ct.float16):
        assert (x @ x).dtype is ct.float16 and (x + x).dtype is ct.float32
        assert (x.double() @ x.double()).dtype is ct.float64
        assert (x.long() @ x.long()).dtype is ct.int64
        assert x.clone().addmm_(x, x).dtype is ct.float32
        assert x.half().prod(dtype=ct.float16).dtype is ct.float16


def test_the_mode_nests_and_belongs_to_one_thread():
    seen = []

    @ct.autocast("cpu", enabled=False)
    def plain():
        return ct.is_autocast_enabled("cpu")

    with ct.autocast("cpu", ct.float16):
        other = threading.Thread(target=lambda: seen.append((ct.ones(1) @ ct.ones(1)).dtype))
        other.start()
        other.join()
        assert not plain() and ct.is_autocast_enabled("cpu") and not ct.is_autocast_enabled()
        assert ct.get_autocast_dtype("cpu") is ct.float16
    assert seen == [ct.float32] and not ct.is_autocast_enabled("cpu")


def test_tangents_pass_through():
    with forward_ad.dual_level(), ct.autocast("cpu"):
        product = forward_ad.make_dual(ct.ones(2, 2), ct.eye(2)) @ ct.full((2, 2), 3.0)
        tangent = forward_ad.unpack_dual(product).tangent
    assert tangent.dtype is ct.bfloat16 and tangent.tolist() == [[3, 3], [3, 3]]


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_checkpoint_recomputes_under_the_same_autocast(use_reentrant):
    x, dtypes = ct.ones(2, 2, requires_grad=True), []

    def square(x):
        dtypes.append(ct.is_autocast_enabled("cpu"))
        return (x @ x).tanh()

    with ct.autocast("cpu"):
        y = checkpoint(square, x, use_reentrant=use_reentrant)
    y.sum().backward()
    assert dtypes == [True, True]


@pytest.mark.parametrize(("cast_inputs", "expected"), [(None, ct.bfloat16), (ct.float32,) * 2])
def test_custom_functions(cast_inputs, expected):
    seen = []

    class Square(ct.autograd.Function):
        @staticmethod
        @amp.custom_fwd(device_type="cpu", cast_inputs=cast_inputs)
        def forward(ctx, x):
            return x @ x

        @staticmethod
        @amp.custom_bwd(device_type="cpu")
        def backward(ctx, grad):
            seen.append((grad.float() @ grad.float()).dtype)
            return grad

    with ct.autocast("cpu"):
        y = Square.apply(ct.ones(2, 2, dtype=ct.float16, requires_grad=True))
    y.sum().backward()
    assert [y.dtype] == seen == [expected]


def test_custom_fwd_casts_the_tensors_in_a_dict():
    @amp.custom_fwd(device_type="cpu", cast_inputs=ct.float32)
    def forward(ctx, batch):
        return batch["x"].dtype, batch["n"]

    with ct.autocast("cpu"):
        found = forward(SimpleNamespace(), OrderedDict(x=ct.ones(1, dtype=ct.bfloat16), n=3))
    assert found == (ct.float32, 3)


def test_bad_settings():
    with pytest.raises(RuntimeError, match="'cpu' or 'cuda', not 'tpu'"):
        ct.autocast("tpu")
    with pytest.warns(UserWarning, match="cannot cast"), ct.autocast("cpu", ct.float64):
        assert not ct.is_autocast_enabled("cpu")
    with pytest.raises(ValueError, match="backoff_factor"):
        amp.GradScaler("cpu", backoff_factor=2)


def iterate(scaler, slopes):
    weight = nn.Parameter(ct.zeros(1))
    optimizer, history = ct.optim.SGD([weight], 1), []
    for slope in slopes:
        optimizer.zero_grad()
        scaler.scale((weight * slope).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        history.append((weight.item(), scaler.get_scale()))
    return history


def test_the_scaler_skips_an_overflow_and_grows_after_a_quiet_run():
    scaler = amp.GradScaler("cpu", 8, growth_interval=2)
    history = iterate(scaler, [1, ct.inf, 1, 1, ct.nan, 1])
    assert history == [(-1, 8), (-1, 4), (-2, 4), (-3, 8), (-3, 4), (-4, 4)]
    resumed = amp.GradScaler("cpu")
    resumed.load_state_dict(scaler.state_dict())
    assert iterate(resumed, [1]) == [(-1, 8)]


def test_scaling_saves_a_gradient_that_float16_would_lose():
    def gradient(scaler):
        weight = nn.Parameter(ct.ones(1, 1))
        with ct.autocast("cpu", ct.float16):
            loss = (weight @ ct.ones(1, 1)).float().sum() * 2.0**-30
        scaler.scale(loss).backward()
        scaler.unscale_(ct.optim.SGD([weight], 1))
        return weight.grad.item()

    assert gradient(amp.GradScaler("cpu")) == 2.0**-30
    assert gradient(amp.GradScaler("cpu", enabled=False)) == 0


def test_calls_out_of_order_are_refused():
    scaler, optimizer = amp.GradScaler("cpu"), ct.optim.SGD([nn.Parameter(ct.zeros(1))], 1)
    with pytest.raises(RuntimeError, match="needs a step"):
        scaler.update()
    scaler.step(optimizer)
    for again in scaler.step, scaler.unscale_:
        with pytest.raises(RuntimeError, match="already been called"):
            again(optimizer)


@pytest.mark.skipif(ct.cuda.is_available(), reason="needs a machine with no GPU")
def test_without_a_gpu_both_pass_through():
    with pytest.warns(UserWarning, match="CUDA is not available"):
        scaler, mode = ct.cuda.amp.GradScaler(enabled=True), ct.cuda.amp.autocast()
    with mode:
        assert not ct.is_autocast_enabled()
    assert iterate(scaler, [2]) == [(-2, 1)] and scaler.state_dict() == {}
