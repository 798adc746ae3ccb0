"""The layers, one file a family, each loaded on first use. `ctensor.nn` exports them all."""

from typing import TYPE_CHECKING

from ctensor._lazy import keep_dict_whole, lazy_attributes

_FAMILIES = {
    "_lazy_layers": [
        "LazyBatchNorm1d", "LazyBatchNorm2d", "LazyBatchNorm3d", "LazyConv1d", "LazyConv2d",
        "LazyConv3d",
    ],
    "activation": [
        "CELU", "ELU", "GELU", "GLU", "SELU", "Hardshrink", "Hardsigmoid", "Hardswish", "Hardtanh",
        "LeakyReLU", "LogSigmoid", "LogSoftmax", "Mish", "PReLU", "ReLU", "ReLU6", "RReLU",
        "Sigmoid", "SiLU", "Softmax", "Softmax2d", "Softmin", "Softplus", "Softshrink", "Softsign",
        "Tanh", "Tanhshrink", "Threshold",
    ],
    "attention": ["MultiheadAttention"],
    "batchnorm": ["BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "SyncBatchNorm"],
    "channelshuffle": ["ChannelShuffle"],
    "container": ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"],
    "conv": ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"],
    "distance": ["CosineSimilarity", "PairwiseDistance"],
    "dropout": [
        "AlphaDropout", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "FeatureAlphaDropout",
    ],
    "flatten": ["Flatten", "Unflatten"],
    "fold": ["Fold", "Unfold"],
    "instancenorm": ["InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d"],
    "linear": ["Bilinear", "Identity", "LazyLinear", "Linear"],
    "loss": [
        "BCELoss", "BCEWithLogitsLoss", "CosineEmbeddingLoss", "CrossEntropyLoss", "CTCLoss",
        "GaussianNLLLoss", "HingeEmbeddingLoss", "HuberLoss", "KLDivLoss", "L1Loss",
        "MarginRankingLoss", "MSELoss", "MultiLabelMarginLoss", "MultiLabelSoftMarginLoss",
        "MultiMarginLoss", "NLLLoss", "PoissonNLLLoss", "SmoothL1Loss", "SoftMarginLoss",
        "TripletMarginLoss", "TripletMarginWithDistanceLoss",
    ],
    "module": ["Module"],
    "normalization": ["GroupNorm", "LayerNorm", "LocalResponseNorm", "RMSNorm"],
    "padding": [
        "CircularPad1d", "CircularPad2d", "CircularPad3d", "ConstantPad1d", "ConstantPad2d",
        "ConstantPad3d", "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d",
        "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d", "ZeroPad1d", "ZeroPad2d",
        "ZeroPad3d",
    ],
    "pixelshuffle": ["PixelShuffle", "PixelUnshuffle"],
    "pooling": [
        "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d",
        "AdaptiveMaxPool2d", "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "LPPool1d",
        "LPPool2d", "LPPool3d", "MaxPool1d", "MaxPool2d", "MaxPool3d", "MaxUnpool1d", "MaxUnpool2d",
        "MaxUnpool3d",
    ],
    "rnn": ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"],
    "sparse": ["Embedding", "EmbeddingBag"],
    "transformer": [
        "Transformer", "TransformerDecoder", "TransformerDecoderLayer", "TransformerEncoder",
        "TransformerEncoderLayer",
    ],
    "upsampling": ["Upsample", "UpsamplingBilinear2d", "UpsamplingNearest2d"],
}  # fmt: skip

if TYPE_CHECKING:
    from ctensor.nn.modules._lazy_layers import *
    from ctensor.nn.modules.activation import *
    from ctensor.nn.modules.attention import *
    from ctensor.nn.modules.batchnorm import *
    from ctensor.nn.modules.channelshuffle import *
    from ctensor.nn.modules.container import *
    from ctensor.nn.modules.conv import *
    from ctensor.nn.modules.distance import *
    from ctensor.nn.modules.dropout import *
    from ctensor.nn.modules.flatten import *
    from ctensor.nn.modules.fold import *
    from ctensor.nn.modules.instancenorm import *
    from ctensor.nn.modules.linear import *
    from ctensor.nn.modules.loss import *
    from ctensor.nn.modules.module import *
    from ctensor.nn.modules.normalization import *
    from ctensor.nn.modules.padding import *
    from ctensor.nn.modules.pixelshuffle import *
    from ctensor.nn.modules.pooling import *
    from ctensor.nn.modules.rnn import *
    from ctensor.nn.modules.sparse import *
    from ctensor.nn.modules.transformer import *
    from ctensor.nn.modules.upsampling import *
else:
    __all__ = sorted(name for names in _FAMILIES.values() for name in names)
    __getattr__ = lazy_attributes(
        globals(), [*_FAMILIES, "rnn_cells", "transformer_layers", "utils"], _FAMILIES
    )
    keep_dict_whole(__name__)
