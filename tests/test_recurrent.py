"""The gate kernels against their definitions, and the habits and refusals of recurrent layers."""

import copy
import pickle

import numpy as np
import pytest

import ctensor as ct
from ctensor import nn
from ctensor.nn.utils import rnn
from ctensor.ops._declare import op_of
from ctensor.ops.recurrent import gru_gates, lstm_gates


def normal(*shape):
    return ct.from_numpy(np.random.default_rng(shape).normal(size=shape))


@pytest.mark.parametrize(("dtype", "tolerance"), [(ct.float32, 1e-5), (ct.float64, 1e-13)])
@pytest.mark.parametrize(("rows", "width"), [(1, 1), (3, 16), (2, 37), (300, 33)])
@pytest.mark.parametrize(("op", "parts"), [(lstm_gates, (4, 1)), (gru_gates, (3, 3, 1))])
def test_gates(op, parts, rows, width, dtype, tolerance):
    def with_gradients(function):
        inputs = [(normal(rows, n * width) * (3 - i)).to(dtype) for i, n in enumerate(parts)]
        result = function(*[x.requires_grad_() for x in inputs])
        return result, *ct.autograd.grad(result, inputs, normal(*result.shape).to(dtype))

    for a, b in zip(with_gradients(op), with_gradients(op_of(op).declaration), strict=True):
        assert ct.allclose(a, b, tolerance, tolerance)


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_a_packed_batch_gives_what_each_sequence_gives_alone(kind):
    layer, sequences = kind(2, 3, 2, bidirectional=True).double(), [normal(n, 2) for n in (2, 4, 1)]
    outputs = rnn.unpack_sequence(layer(rnn.pack_sequence(sequences, enforce_sorted=False))[0])
    for sequence, output in zip(sequences, outputs, strict=True):
        assert ct.allclose(output, layer(sequence)[0])


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
def test_second_derivatives(kind):
    layer = kind(2, 2).double()
    assert ct.autograd.gradgradcheck(lambda x: layer(x)[0], normal(3, 1, 2).requires_grad_())


def test_states_can_be_changed_in_place():
    x = ct.ones(3, 2, 4)
    for state in *nn.LSTMCell(4, 3)(x[0]), *nn.LSTM(4, 3)(x)[1]:
        state[0] = 0
        state.sum().backward(retain_graph=True)
        assert not state.detach_().requires_grad


def test_a_replaced_parameter_is_used():
    layer = nn.GRU(2, 3, bias=False)
    layer.weight_ih_l0 = nn.Parameter(ct.zeros(9, 2))
    layer.flatten_parameters()
    assert not copy.deepcopy(layer)(ct.ones(4, 2))[0].any()


def test_a_layer_whose_weight_is_computed_can_be_copied():
    layer, x = nn.utils.parametrizations.weight_norm(nn.GRU(2, 3), "weight_hh_l0"), ct.ones(4, 2)
    assert ct.equal(copy.deepcopy(layer)(x)[0], layer(x)[0])
    del layer.weight_ih_l0  # As weight dropout does, until its next call.
    assert not hasattr(pickle.loads(pickle.dumps(layer)), "weight_ih_l0")
    assert not layer.__getstate__().keys() & layer._parameters.keys()


def test_a_plain_lstm_is_lowered_by_autocast():
    with ct.autocast("cpu"):
        output, state = nn.LSTM(2, 3)(ct.ones(4, 1, 2))
    assert {x.dtype for x in (output, *state)} == {ct.bfloat16}


def test_a_packed_sequence_can_be_rebuilt():
    packed = rnn.pack_sequence([ct.ones(1), ct.zeros(2)], enforce_sorted=False)
    for twin in pickle.loads(pickle.dumps(packed)), type(packed)(iter(packed)), packed.double():
        assert [x.tolist() for x in rnn.unpack_sequence(twin)] == [[1], [0, 0]]


X = ct.ones(3, 2, 4)
REFUSALS = {
    "equal to input_size": lambda: nn.LSTM(3, 2)(X),
    "Expected hidden size": lambda: nn.GRU(4, 2)(X, ct.ones(1, 1, 2)),
    "does not match weight dtype": lambda: nn.GRU(4, 2)(X.double()),
    "2D or 3D": lambda: nn.RNN(4, 2)(X[None]),
    "larger than 0": lambda: nn.RNN(4, 2)(X[:0]),
    "only supported for LSTM": lambda: nn.GRU(4, 2, proj_size=1),
    "Unknown nonlinearity": lambda: nn.RNN(4, 2, nonlinearity="gelu"),
    "state of shape": lambda: nn.GRUCell(4, 2)(X[0], ct.ones(1, 2)),
    "decreasing order": lambda: rnn.pack_padded_sequence(X, [1, 2]),
    "greater than 0": lambda: rnn.pack_padded_sequence(X, [1, 0]),
    "at most the input's 3": lambda: rnn.pack_padded_sequence(X, [4, 1]),
    "total_length": lambda: rnn.pad_packed_sequence(rnn.pack_sequence([X]), total_length=2),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause(message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        REFUSALS[message]()
