"""No class in `nn` escapes comparison: each has PyTorch's signature, and is run beside PyTorch's."""

import inspect
import io
from functools import partial

import layer_samples
import pytest
import torch
from side_by_side import assert_same, compare

import ctensor as ct

CLASSES = [name for name in ct.nn.__all__ if isinstance(getattr(ct.nn, name), type)]
SHAPES = {1: (3, 4, 5), 2: (2, 3, 4, 5), 3: (2, 3, 4, 3, 4)}
BASES = {"RNNBase", "RNNCellBase"}  # They cannot be called, and their subclasses are compared.
# They compute nothing of their own, and test_modules_match.py compares what they do.
HOLDERS = {
    "Buffer", "Module", "ModuleDict", "ModuleList", "Parameter", "ParameterDict", "ParameterList",
    "Sequential",
}  # fmt: skip
# Those of the suite's samples that are one call of a constructor.
SAMPLES = {
    label: (build, draw)
    for label, (build, draw) in layer_samples.LAYERS.items()
    if getattr(build, "func", None) is getattr(ct.nn, label.split()[0], False)
} | {
    "CTCLoss": (
        partial(ct.nn.CTCLoss),
        lambda: [ct.randn(6, 2, 4).log_softmax(2), ct.randint(1, 4, (2, 3)), (6, 5), (3, 2)],
    ),
    "MultiheadAttention": (
        partial(ct.nn.MultiheadAttention, 4, 2),
        layer_samples.normal((3, 2, 4), (5, 2, 4), (5, 2, 4)),
    ),
}
DEPRECATED = {"min_value", "max_value"}


def normal(*shapes):
    return lambda library: [library.randn(shape).requires_grad_() for shape in shapes]


def indices(*shape):
    return lambda library: [library.randint(0, 6, shape)]


def bags(*offsets, weighted=False):
    def inputs(library):
        weights = [library.rand(9).requires_grad_()] if weighted else []
        return [library.randint(0, 6, (9,)), library.tensor(offsets), *weights]

    return inputs


def maxima(rank):
    def inputs(library):
        pool = getattr(library.nn, f"MaxPool{rank}d")(2, return_indices=True)
        return pool(library.randn(2, 3, *[4] * rank).requires_grad_())

    return inputs


def encoder_layer(library):
    return library.nn.TransformerEncoderLayer(4, 2, 8, 0.0)


def decoder_layer(library):
    return library.nn.TransformerDecoderLayer(4, 2, 8, 0.0)


RANKED = {
    "AdaptiveAvgPool": (3,),
    "AdaptiveMaxPool": (2,),
    "CircularPad": (1,),
    "ConstantPad": (1, 2.5),
    "Dropout": (0.4,),
    "LPPool": (2, 2),
    "ReflectionPad": (2,),
    "ReplicationPad": (2,),
    "ZeroPad": (1,),
}
LAYERS = [
    *(
        (f"{kind}{rank}d", args, {}, normal(SHAPES[rank]))
        for kind, args in RANKED.items()
        for rank in SHAPES
    ),
    *((f"MaxUnpool{rank}d", (2,), {}, maxima(rank)) for rank in SHAPES),
    ("Dropout1d", (), {}, normal((7, 3))),
    ("Dropout3d", (), {}, normal((7, 2, 2, 2))),
    ("AlphaDropout", (0.3,), {}, normal((5, 6))),
    ("AlphaDropout", (1.0,), {}, normal((5, 6))),
    ("FeatureAlphaDropout", (0.3,), {}, normal(SHAPES[2])),
    ("Unflatten", (1, (2, -1)), {}, normal((3, 6, 2))),
    ("DataParallel", (lambda library: library.nn.Linear(3, 2),), {}, normal((4, 3))),
    ("LazyLinear", (3,), {}, normal((2, 5))),
    ("LazyLinear", (3, False), {}, normal((2, 5))),
    *((f"LazyConv{rank}d", (2, 2), {"padding": 1}, normal(SHAPES[rank])) for rank in SHAPES),
    ("LazyConv1d", (6, 2), {"groups": 2, "bias": False}, normal((4, 5))),
    *((f"LazyBatchNorm{rank}d", (), {}, normal(SHAPES[rank])) for rank in SHAPES),
    ("SyncBatchNorm", (3,), {}, normal(SHAPES[2])),
    ("Embedding", (6, 3, -2, 1.2), {}, indices(2, 3)),
    ("Embedding", (6, 3), {"max_norm": 2, "norm_type": 1.0}, indices(5)),
    ("Embedding", (6, 3, 0), {"scale_grad_by_freq": True}, indices(3, 4)),
    *(
        ("EmbeddingBag", (6, 3), {"mode": mode, **options}, inputs)
        for mode in ("sum", "mean", "max")
        for options, inputs in [
            ({"max_norm": 1.0}, indices(3, 4)),
            ({"padding_idx": -2}, bags(0, 2, 2, 3, 9)),
            ({"include_last_offset": True}, bags(0, 4, 9)),
        ]
    ),
    ("EmbeddingBag", (6, 3), {"mode": "sum", "sparse": True}, bags(0, 5, weighted=True)),
    ("Transformer", (4, 2, 1, 1, 8, 0.0), {}, normal((3, 2, 4), (5, 2, 4))),
    ("TransformerEncoderLayer", (4, 2, 8, 0.0), {}, normal((3, 2, 4))),
    ("TransformerEncoder", (encoder_layer, 2), {}, normal((3, 2, 4))),
    ("TransformerDecoderLayer", (4, 2, 8, 0.0), {}, normal((3, 2, 4), (5, 2, 4))),
    ("TransformerDecoder", (decoder_layer, 2), {}, normal((3, 2, 4), (5, 2, 4))),
]


def build(library, name, args, options):
    args = [arg(library) if callable(arg) else arg for arg in args]
    return getattr(library.nn, name)(*args, **options)


def test_every_class_is_compared():
    compared = {name for name, *_ in LAYERS} | {make.func.__name__ for make, _ in SAMPLES.values()}
    assert set(CLASSES) - compared == BASES | HOLDERS


def arguments(layer):
    """Those that a constructor names. PyTorch's also take `*args` and `**kwargs` to refuse them."""
    return [
        (p.name, p.kind, getattr(p.default, "__name__", p.default))
        for p in inspect.signature(layer).parameters.values()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.name not in DEPRECATED
    ]


# PyTorch's RNN names no argument, and picks them all out of `*args` and `**kwargs`.
@pytest.mark.parametrize("name", [name for name in CLASSES if name != "RNN"])
def test_constructor_signature(name):
    assert arguments(getattr(ct.nn, name)) == arguments(getattr(torch.nn, name))


@pytest.mark.parametrize(("name", "args", "options", "inputs"), LAYERS)
def test_layer(name, args, options, inputs):
    def experiment(library):
        layer = build(library, name, args, options)
        results = [repr(layer)]
        for training in True, False:
            given = inputs(library)
            output = layer.train(training)(*given)
            sources = [x for x in (*given, *layer.parameters()) if x.requires_grad]
            grads = library.autograd.grad(output, sources, library.randn(output.shape))
            results += [output, [grad.to_dense() for grad in grads]]
        return results, repr(layer), layer.state_dict()

    compare(experiment)


@pytest.mark.parametrize("label", SAMPLES)
def test_sample(label):
    make, draw = SAMPLES[label]
    ct.manual_seed(0)
    drawn = draw()

    def experiment(library):
        def own(values):
            return [library.from_numpy(x.numpy().copy()) if ct.is_tensor(x) else x for x in values]

        layer = getattr(library.nn, make.func.__name__)(*own(make.args), **make.keywords)
        return layer.eval()(*own(drawn)), repr(layer), layer.state_dict()

    compare(experiment)


@pytest.mark.parametrize(("source", "target"), [(ct, torch), (torch, ct)])
def test_layers_travel_whole(source, target):
    for name, args, options, inputs in LAYERS:
        layer, file, outputs = build(source, name, args, options), io.BytesIO(), {}
        layer(*inputs(source))
        source.save(layer, file)
        file.seek(0)
        for library, module in (source, layer), (target, target.load(file, weights_only=False)):
            library.manual_seed(0)
            outputs[library] = repr(module), module(*inputs(library))
        assert_same(outputs[ct], outputs[torch])
