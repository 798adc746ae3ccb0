"""The convolutional, padding and folding layers beside PyTorch's, from one seed."""

import numpy as np
import pytest
import torch

import ctensor as ct

PADDING_MODES = ("zeros", "reflect", "replicate", "circular")

LAYERS = [
    ("Conv1d", (4, 6, 3), {"stride": 2, "groups": 2}, (2, 4, 9)),
    ("Conv1d", (4, 6, 3), {"padding": "valid", "bias": False}, (4, 9)),
    ("Conv2d", (32, 32, 3), {"padding": 1}, (3, 32, 9, 12)),
    ("Conv3d", (2, 3, (1, 2, 3)), {"padding": (0, 1, 2), "dilation": 2}, (2, 2, 4, 5, 6)),
    *[
        ("Conv2d", (3, 4, (2, 3)), {"padding": padding, "padding_mode": mode}, (2, 3, 5, 6))
        for padding in ("same", (1, 2))
        for mode in PADDING_MODES
    ],
    ("ConvTranspose1d", (2, 3, 2), {"output_padding": 1, "dilation": 2}, (2, 2, 5)),
    ("ConvTranspose2d", (4, 6, 3, 2, 1, 1, 2, False, 2), {}, (2, 4, 3, 4)),
    ("ConvTranspose3d", (2, 3, 2, 2), {}, (2, 2, 3, 2)),
    ("Unfold", ((2, 3),), {"padding": 1}, (2, 2, 4, 4)),
    ("Fold", ((4, 5), 2), {"stride": (2, 1)}, (2, 8, 8)),
    *[
        (f"{kind}Pad{dims}d", (padding, *value), {}, (2, 2, *[4] * dims))
        for kind, value in [
            ("Zero", ()), ("Constant", (1.5,)), ("Reflection", ()), ("Replication", ()),
            ("Circular", ()),
        ]
        for dims, padding in [(1, (2, -1)), (2, (0, 1, 2, 3)), (3, 1)]
    ],
]  # fmt: skip


def run(library, name, args, kwargs, shape, **call):
    library.manual_seed(0)
    layer = getattr(library.nn, name)(*args, **kwargs)
    input = library.rand(shape).requires_grad_()
    output = layer(input, **call)
    output.backward(library.rand(output.shape))
    tensors = [output, input.grad, *layer.parameters(), *(x.grad for x in layer.parameters())]
    return (repr(layer), list(layer.state_dict())), [x.detach().numpy() for x in tensors]


def assert_match(*problem, **call):
    (text, found), (wanted_text, wanted) = (run(lib, *problem, **call) for lib in (ct, torch))
    assert text == wanted_text
    for ours, theirs in zip(found, wanted, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("problem", LAYERS, ids=lambda problem: problem[0])
def test_layers(problem):
    assert_match(*problem)


@pytest.mark.parametrize("size", [(7, 10), (2, 3, 8, 9)])
def test_a_transposed_layer_reaches_the_size_asked_for(size):
    assert_match("ConvTranspose2d", (2, 3, 3, 2), {}, (2, 2, 3, 4), output_size=size)
