"""Attention, transformers and recurrent layers from one seed, beside PyTorch's."""

import io

import numpy as np
import pytest
import torch

import ctensor as ct

pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor", "ignore:LSTM with proj")


def tensors_in(value):
    if isinstance(value, (tuple, list)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [] if value is None else [value]


def outcome(library, make, call):
    rng, inputs = np.random.default_rng(0), []

    def x(*shape):
        inputs.append(library.from_numpy(rng.normal(size=shape)).requires_grad_())
        return inputs[-1]

    library.manual_seed(0)
    layer = make(library.nn).double()
    outputs = tensors_in(call(layer, x, library))
    loss = sum((y * x(*y.shape).detach()).sum() for y in outputs if y.requires_grad)
    loss.backward()
    grads = [tensor.grad for tensor in (*inputs, *layer.parameters())]
    arrays = [tensor.detach().numpy() for tensor in outputs + tensors_in(grads)]
    return (repr(layer), list(layer.state_dict()), [a.shape for a in arrays]), arrays


def assert_same(make, call):
    (ours, found), (theirs, expected) = (outcome(library, make, call) for library in (ct, torch))
    assert ours == theirs
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


def hidden(library, *shape):
    """A bool mask that leaves every query its first key."""
    mask = np.random.default_rng(1).random(shape) < 0.3
    mask[..., 0] = False
    return library.from_numpy(mask)


@pytest.mark.parametrize("dropout_p", [0, 0.3])
@pytest.mark.parametrize("heads", [(4, 4), (2, 2), (2, 1)])
def test_attention(dropout_p, heads):
    def call(layer, x, library):
        inputs = x(2, 4, 6, 3), x(2, heads[0], 7, 3), x(2, heads[1], 7, 5)
        attend = library.nn.functional.scaled_dot_product_attention
        return attend(*inputs, ~hidden(library, 4, 6, 7), dropout_p, scale=0.4, enable_gqa=True)

    assert_same(lambda nn: nn.Identity(), call)


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dropout": 0.3, "bias": False},
        {"add_bias_kv": True, "add_zero_attn": True},
        {"kdim": 3, "vdim": 5},
    ],
    ids=str,
)
def test_multihead_attention(options, batch, need_weights):
    def call(layer, x, library):
        inputs = x(5, *batch, 8), x(6, *batch, layer.kdim), x(6, *batch, layer.vdim)
        masks = hidden(library, *batch, 6), need_weights, hidden(library, 5, 6)
        per_head = x(6 if batch else 2, 5, 6)
        return layer(*inputs, *masks), layer(*inputs, None, need_weights, per_head, False)

    assert_same(lambda nn: nn.MultiheadAttention(8, 2, **options), call)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_first": True, "norm_first": True},
        {"dropout": 0, "activation": "gelu", "bias": False},
    ],
    ids=str,
)
def test_transformer(options):
    def call(model, x, library):
        src, tgt = (x(3, n, 8) if model.batch_first else x(n, 3, 8) for n in (6, 5))
        causal = model.generate_square_subsequent_mask(5, dtype=library.float64)
        padding = hidden(library, 3, 6)
        return model(src, tgt, None, causal, None, padding, None, padding)

    assert_same(lambda nn: nn.Transformer(8, 2, 2, 2, 12, **options), call)


DEEP = {"num_layers": 2, "bidirectional": True, "dropout": 0.3, "batch_first": True}
LAYERS = [
    *[(name, options) for name in ("RNN", "GRU", "LSTM") for options in ({}, DEEP)],
    ("RNN", {"nonlinearity": "relu", "bias": False}),
    ("LSTM", {"proj_size": 2, "bias": False}),
    ("LSTM", {"proj_size": 2, **DEEP}),
]


@pytest.mark.parametrize("form", ["batched", "unbatched", "packed"])
@pytest.mark.parametrize(("name", "options"), LAYERS, ids=str)
def test_recurrent_layers(name, options, form):
    def call(layer, x, library):
        batch, layers = () if form == "unbatched" else (4,), len(layer.all_weights)
        state = x(layers, *batch, layer.proj_size or 5)
        state = (state, x(layers, *batch, 5)) if name == "LSTM" else state
        input = x(4, *batch, 3)
        if form == "packed":
            input = library.nn.utils.rnn.pack_padded_sequence(input, [2, 4, 1, 2], False, False)
        return layer(input), layer(input, state)

    assert_same(lambda nn: getattr(nn, name)(3, 5, **options), call)


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("name", ["RNNCell", "GRUCell", "LSTMCell"])
def test_cells(name, bias, batch):
    assert_same(
        lambda nn: getattr(nn, name)(3, 5, bias),
        lambda cell, x, library: cell(x(*batch, 3), cell(x(*batch, 3))),
    )


@pytest.mark.parametrize("batch_first", [False, True])
def test_padding_and_packing(batch_first):
    def call(layer, x, library):
        rnn, sequences = library.nn.utils.rnn, [x(n, 2) for n in (2, 4, 1, 2)]
        packed = rnn.pack_sequence(sequences, enforce_sorted=False)
        padded, lengths = rnn.pad_packed_sequence(packed, batch_first, -1.0, total_length=5)
        left = rnn.pad_sequence(sequences, batch_first, 7.0, "left")
        unpadded = rnn.unpad_sequence(padded.clone(), lengths, batch_first)
        return packed, padded, lengths, left, unpadded, rnn.pack_sequence(sequences[1:3])

    assert_same(lambda nn: nn.Identity(), call)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "call",
    [
        lambda nn, x: nn.RNN(4, 4)(x),
        lambda nn, x: nn.GRU(4, 4)(x),
        lambda nn, x: nn.LSTM(4, 4, proj_size=2)(x),
        lambda nn, x: nn.LSTMCell(4, 4)(x[0]),
        lambda nn, x: nn.GRUCell(4, 4)(x[0]),
        lambda nn, x: nn.MultiheadAttention(4, 2)(x, x, x, attn_mask=x.new_zeros(6, 6)),
        lambda nn, x: nn.TransformerEncoderLayer(4, 2, 4, dropout=0)(x),
    ],
)
def test_dtypes_under_autocast(call, dtype):
    def dtypes_in(library):
        x = library.ones(6, 2, 4, dtype=getattr(library, dtype), requires_grad=True)
        with library.autocast("cpu"):
            outputs = tensors_in(call(library.nn, x))
        outputs[0].sum().backward()
        return [str(y.dtype).rpartition(".")[2] for y in outputs]

    assert dtypes_in(ct) == dtypes_in(torch)


@pytest.mark.parametrize(("writer", "reader"), [(ct, torch), (torch, ct)])
@pytest.mark.parametrize(
    "make",
    [
        lambda nn: nn.LSTM(4, 3, 2, bidirectional=True),
        lambda nn: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 4, batch_first=True), 1),
    ],
)
def test_whole_models_in_checkpoints(make, writer, reader):
    model, file = make(writer.nn).eval(), io.BytesIO()
    writer.save(model, file)
    loaded = reader.load(io.BytesIO(file.getvalue()), weights_only=False)
    x = np.random.default_rng(0).normal(size=(5, 2, 4)).astype(np.float32)
    found, expected = loaded(reader.from_numpy(x))[0], model(writer.from_numpy(x))[0]
    np.testing.assert_allclose(found.detach().numpy(), expected.detach().numpy(), atol=1e-5)
