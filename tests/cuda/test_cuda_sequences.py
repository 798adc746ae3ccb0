"""Attention and the recurrent layers on CUDA, against the CPU in float64."""

import copy
import math

import numpy as np
import pytest

import ctensor as ct
import ctensor.nn.functional as F
from ctensor import nn
from ctensor._backends.cuda import compiler, planners  # noqa: F401
from ctensor._backends.cuda.plan import PLANNERS, Hardware, Request, temporary

H100 = Hardware(0, "H100", (9, 0), 132, 80 << 30)
TOLERANCES = {ct.bfloat16: 3e-2, ct.float16: 4e-3, ct.float32: 1e-5, ct.float64: 1e-13}


def normal(*shape, dtype=ct.float32):
    return ct.from_numpy(np.random.default_rng(shape).normal(size=shape)).to(dtype)


def assert_agrees(function, inputs):
    def with_gradients(*destination):
        moved = [x.to(*destination).detach().requires_grad_() for x in inputs]
        result = function(*moved)
        upstream = normal(*result.shape, dtype=inputs[0].dtype).to(*destination)
        return result.detach(), *ct.autograd.grad(result, moved, upstream)

    tolerance = TOLERANCES[inputs[0].dtype]
    for found, wanted in zip(with_gradients("cuda"), with_gradients(ct.float64), strict=True):
        assert (found.device.type, found.dtype) == ("cuda", inputs[0].dtype)
        found, wanted = found.cpu().double().numpy(), wanted.numpy()
        np.testing.assert_allclose(found, wanted, tolerance, tolerance * np.abs(wanted).max())


def attending(mask=None, is_causal=False):
    def attend(query, key, value):
        moved = None if mask is None else mask.to(query.device)
        return F.scaled_dot_product_attention(query, key, value, moved, is_causal=is_causal)

    return attend


def heads(queries, keys, width, value_width, dtype=ct.float32):
    shapes = (queries, 2, width), (keys, 2, width + 1), (keys, 2, value_width)
    query, key, value = (normal(*shape, dtype=dtype).transpose(0, 1) for shape in shapes)
    return query, key[..., 1:], value


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    "sizes", [(5, 2, 1, 1), (64, 64, 32, 32), (65, 130, 7, 9), (130, 70, 128, 65), (6, 6, 129, 3)]
)
def test_attention(sizes, is_causal):
    assert_agrees(attending(None, is_causal), heads(*sizes))


def test_float64_has_smaller_squares():
    assert_agrees(attending(is_causal=True), heads(33, 70, 128, 65, ct.float64))


@pytest.mark.parametrize("keys", [64, 65])
def test_attention_where_tensor_cores_take_over(keys, float_dtype):
    assert_agrees(attending(normal(64, keys)), heads(64, keys, 8, 8, float_dtype))


@pytest.mark.parametrize("shape", [(70, 80), (2, 1, 80), (70, 1)])
def test_masks(shape):
    mask = normal(*shape).masked_fill(normal(*shape) > 0.3, -math.inf)
    assert_agrees(attending(mask, is_causal=True), heads(70, 80, 4, 4))


def test_broadcast_batches():
    assert_agrees(attending(), [normal(2, 1, 4, 6).mT, normal(3, 7, 4), normal(7, 2)])


def test_offsets_beyond_32_bits_compile():
    big, statistics = (temporary(ct.float16, (64, 2**20, n)) for n in (128, 2))
    operands = [big] * 5 + [statistics._replace(dtype=ct.float32), big, big, big, None]
    for launch in PLANNERS["attention_backward", ct.float16][0](
        Request(ct.float16, operands, (), H100)
    ):
        assert launch.grid == (2**20,)
        assert compiler.compiled(launch.kernel, H100.capability).cubin


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
@pytest.mark.parametrize("width", [3, 130])
def test_recurrent_layers(kind, width, float_dtype):
    ct.manual_seed(0)
    layer = kind(4, width, bidirectional=True).to(float_dtype)

    def run(x):
        packed = nn.utils.rnn.pack_padded_sequence(x, [1, 3], enforce_sorted=False)
        output, _ = copy.deepcopy(layer).to(x.device, x.dtype)(packed)
        return nn.utils.rnn.pad_packed_sequence(output)[0]

    assert_agrees(run, [normal(3, 2, 4, dtype=float_dtype)])


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM, nn.MultiheadAttention])
def test_autocast_gives_float16(kind):
    layer, x = kind(4, 2).cuda(), normal(5, 2, 4).cuda()
    with ct.autocast("cuda"):
        output, _ = (
            layer(x, x, x, need_weights=False) if kind is nn.MultiheadAttention else layer(x)
        )
    output.sum().backward()
    assert output.dtype is ct.float16
    assert all(p.grad.dtype is ct.float32 for p in layer.parameters())
