"""Every layer and loss of `nn`: a function that builds it, and one that draws inputs for it."""

from functools import partial

import ctensor as ct
from ctensor import nn
from ctensor.nn import functional as F
from ctensor.nn.utils import parametrizations

SHAPES = {1: (3, 4, 6), 2: (2, 4, 4, 6), 3: (2, 4, 4, 4, 4)}
LAYERS = {}


def add(name, inputs, *args, build=None, **options):
    label = " ".join([name, *(f"{key}={value}" for key, value in options.items())])
    assert label not in LAYERS
    LAYERS[label] = partial(build or getattr(nn, name), *args, **options), inputs


class Calling(nn.Module):
    """A function of the inputs, after any layers that it needs."""

    def __init__(self, function, *builders, **options):
        super().__init__()
        self.function, self.options = function, options
        self.layers = nn.ModuleList([build() for build in builders])

    def forward(self, *inputs):
        return self.function(*self.layers, *inputs, **self.options)


def normal(*shapes):
    return lambda: [ct.randn(shape) for shape in shapes]


def followed_by(first, draw):
    return lambda: [*first(), draw()]


def bags():
    return [ct.randint(6, (9,)), ct.cat([ct.tensor([0]), ct.randint(10, (2,)).sort().values])]


def maxima(rank):
    return getattr(nn, f"MaxPool{rank}d")(2, return_indices=True)(ct.randn(SHAPES[rank]))


IMAGES, ROWS, PAIRS, STEPS = normal(SHAPES[2]), normal((5, 4)), normal((5, 4), (5, 4)), (3, 2, 4)

for name in [
    "AlphaDropout", "CELU", "Dropout", "ELU", "FeatureAlphaDropout", "Flatten", "GELU", "GLU",
    "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh", "Identity", "LeakyReLU", "LogSigmoid",
    "Mish", "PReLU", "ReLU", "ReLU6", "RReLU", "SELU", "Sigmoid", "SiLU", "Softmax2d", "Softplus",
    "Softshrink", "Softsign", "Tanh", "Tanhshrink",
]:  # fmt: skip
    add(name, IMAGES)
for name, args in {
    "ChannelShuffle": [2], "GroupNorm": [2, 4], "LayerNorm": [6], "LazyLinear": [3],
    "Linear": [6, 3], "LocalResponseNorm": [2], "LogSoftmax": [1], "PixelShuffle": [2],
    "PixelUnshuffle": [2], "RMSNorm": [6], "Softmax": [1], "Softmin": [1], "SyncBatchNorm": [4],
    "Threshold": [0.1, 2], "Unflatten": [1, (2, 2)], "Unfold": [2], "UpsamplingBilinear2d": [7],
    "UpsamplingNearest2d": [7],
}.items():  # fmt: skip
    add(name, IMAGES, *args)
for rank, shape in SHAPES.items():
    for kind, args in {
        "AdaptiveAvgPool": [3], "AdaptiveMaxPool": [3], "AvgPool": [2], "BatchNorm": [4],
        "CircularPad": [1], "ConstantPad": [1, 2.5], "Conv": [4, 2, 3], "ConvTranspose": [4, 2, 2],
        "Dropout": [], "InstanceNorm": [4], "LazyBatchNorm": [], "LazyConv": [2, 2],
        "LPPool": [2, 2], "MaxPool": [2], "ReflectionPad": [1], "ReplicationPad": [1], "ZeroPad": [1],
    }.items():  # fmt: skip
        add(f"{kind}{rank}d", normal(shape), *args)
    add(f"MaxUnpool{rank}d", partial(maxima, rank), 2)
add("BatchNorm2d", IMAGES, 4, momentum=None)
add("InstanceNorm2d", IMAGES, 4, affine=True, track_running_stats=True)
add("Conv2d", IMAGES, 4, 4, 3, groups=4, padding="same", padding_mode="reflect")
add("Fold", normal((2, 4, 4)), 3, 2)
add("Bilinear", PAIRS, 4, 4, 2)
add("DataParallel", ROWS, build=lambda: nn.DataParallel(nn.Linear(4, 2)))
for mode in "nearest", "nearest-exact", "bilinear", "bicubic", "area":
    add("Upsample", IMAGES, scale_factor=1.5, mode=mode)
add("interpolate", IMAGES, F.interpolate, build=Calling, size=3, mode="bilinear", antialias=True)
add("gumbel_softmax", ROWS, F.gumbel_softmax, build=Calling, hard=True)
for mode, padding in ("bilinear", "zeros"), ("nearest", "border"), ("bicubic", "reflection"):
    add(
        "grid_sample", normal(SHAPES[2], (2, 2, 3)),
        lambda x, theta, **options: F.grid_sample(x, F.affine_grid(theta, x.shape, False), **options),
        build=Calling, mode=mode, padding_mode=padding, align_corners=False,
    )  # fmt: skip

add("Embedding", lambda: [ct.randint(6, (3, 4))], 6, 3, padding_idx=1, max_norm=1.2)
for mode in "sum", "mean", "max":
    add("EmbeddingBag", bags, 6, 3, mode=mode, padding_idx=2)

for name in "RNN", "GRU", "LSTM":
    add(name, normal(STEPS), 4, 3, num_layers=2, dropout=0.3, bidirectional=True)
    add(f"{name}Cell", ROWS, 4, 3)
add("LSTM", normal(STEPS), 4, 3, proj_size=2, batch_first=True)


def with_padding():
    return [ct.randn(STEPS), ct.randn(STEPS), ct.arange(3) > ct.randint(3, (2, 1))]


def attend(layer, x, y, padding, **options):
    return layer(x, y, y, padding, attn_mask=ct.ones(3, 3, dtype=ct.bool).triu(1), **options)


def translate(model, source, target, padding):
    masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
    return model(source, target, tgt_mask=model.generate_square_subsequent_mask(3), **masks)


ATTENTION = partial(nn.MultiheadAttention, 4, 2, 0.2)
for wanted in False, True:
    add("MultiheadAttention", with_padding, attend, ATTENTION, build=Calling, need_weights=wanted)
add("Transformer", with_padding, translate, partial(nn.Transformer, 4, 2, 1, 1, 8), build=Calling)
add(
    "TransformerEncoder", normal(STEPS, (3, 3)),
    build=lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, 0.0), 2),
)  # fmt: skip

for name, wrap in {
    "weight_norm": parametrizations.weight_norm, "weight_norm by a hook": nn.utils.weight_norm,
    "spectral_norm": parametrizations.spectral_norm, "spectral_norm by a hook": nn.utils.spectral_norm,
}.items():  # fmt: skip
    add(name, ROWS, build=lambda wrap=wrap: wrap(nn.Linear(4, 3)))
for method in "householder", "cayley", "matrix_exp":
    add(
        "orthogonal", ROWS, orthogonal_map=method,
        build=lambda **options: parametrizations.orthogonal(nn.Linear(4, 4), **options),
    )  # fmt: skip

CLASSES = followed_by(ROWS, lambda: ct.randint(4, (5,)))
CHANCES = followed_by(ROWS, lambda: ct.rand(5, 4))
for names, inputs in {
    "CosineSimilarity HuberLoss L1Loss MSELoss PairwiseDistance SmoothL1Loss SoftMarginLoss": PAIRS,
    "BCEWithLogitsLoss MultiLabelSoftMarginLoss PoissonNLLLoss": CHANCES,
    "CrossEntropyLoss MultiMarginLoss NLLLoss": CLASSES,
    "TripletMarginLoss TripletMarginWithDistanceLoss": normal((5, 4), (5, 4), (5, 4)),
    "BCELoss": lambda: [ct.rand(5, 4), ct.rand(5, 4)],
    "CosineEmbeddingLoss": followed_by(PAIRS, lambda: ct.randn(5).sign()),
    "GaussianNLLLoss": followed_by(PAIRS, lambda: ct.rand(5, 4)),
    "HingeEmbeddingLoss": followed_by(ROWS, lambda: ct.randn(5, 4).sign()),
    "MarginRankingLoss": followed_by(PAIRS, lambda: ct.randn(5, 4).sign()),
    "MultiLabelMarginLoss": followed_by(ROWS, lambda: ct.randint(-1, 4, (5, 4))),
}.items():
    for name in names.split():
        add(name, inputs)
add("KLDivLoss", CHANCES, reduction="batchmean")
add("CrossEntropyLoss", CLASSES, ct.linspace(1, 2, 4), ignore_index=1, label_smoothing=0.1)
add(
    "CTCLoss", followed_by(normal((6, 2, 4)), lambda: ct.randint(1, 4, (2, 3))),
    lambda loss, x, targets: loss(x.log_softmax(2), targets, (6, 5), (3, 2)), nn.CTCLoss,
    build=Calling,
)  # fmt: skip
