"""Norms."""

import numpy as np

from op_samples.arguments import FLOATS, Positive, X
from op_samples.table import entry

# Rounding in 16 bits is magnified by a small variance, so test_norms.py has those.
WIDE = FLOATS[2:]


def standardised(x, dims, eps):
    if x.size == 0:
        return x
    return (x - x.mean(dims, keepdims=True)) / np.sqrt(x.var(dims, keepdims=True) + eps)


def last_dims(shape):
    return tuple(range(-len(shape), 0))


def layer_norm(x, shape, weight=1, bias=0, eps=1e-5):
    return standardised(x, last_dims(shape), eps) * (1 if weight is None else weight) + bias


def rms_norm(x, shape, weight, eps):
    unit = x / np.sqrt((x * x).mean(last_dims(shape), keepdims=True) + eps)
    return unit if weight is None else unit * weight


def along_channels(x, numbers):
    return np.reshape(numbers, (-1,) + (1,) * (x.ndim - 2))


def batch_norm(x, mean, variance, weight=1, bias=0, training=False, momentum=0.1, eps=1e-5):
    if training:
        standard = standardised(x, (0, *range(2, x.ndim)), eps)
    else:
        standard = (x - along_channels(x, mean)) / np.sqrt(along_channels(x, variance) + eps)
    return standard * along_channels(x, weight) + along_channels(x, bias)


def group_norm(x, groups, weight=1, bias=0, eps=1e-5):
    lines = x.reshape(len(x) * groups, np.prod(x.shape[1:]) // groups)
    standard = standardised(lines, 1, eps).reshape(x.shape)
    return standard * along_channels(x, weight) + along_channels(x, bias)


def local_response_norm(x, size, alpha, beta, k):
    windows = [x[:, max(c - size // 2, 0) : c + (size + 1) // 2] for c in range(x.shape[1])]
    return x / (k + alpha * np.stack([(w * w).sum(1) / size for w in windows], 1)) ** beta


def layer_norm_backward(grad, x, shape, weight, statistics, centred, of_parameters):
    mean, scale = statistics[:, :, None]
    standard, weighted = (x - mean) * scale, grad * weight
    explained = centred * weighted.mean(1) + standard.T * (weighted * standard).mean(1)
    return (weighted - explained.T) * scale, (grad * standard).sum(0), grad.sum(0)


def channel_norm_backward(grad, x, groups, mean, variance, weight, eps, measured, of_input):
    scale = 1 / np.sqrt(variance + eps)
    standard = (x - mean) * scale
    explained = measured * (grad.mean(0) + standard * (grad * standard).mean(0))
    return (grad - explained) * weight * scale, (grad * standard).sum(0), grad.sum(0)


def norm(name, answer, *calls, **fields):
    entry(f"nn.functional.{name}", answer, *calls, dtypes=WIDE, **fields)


RUNNING = X(3, constant=True), Positive(3, constant=True)
norm(
    "layer_norm", layer_norm, (X(3, 4), (4,), X(4), X(4)), (X(2, 2, 3), (2, 3)),
    (X(3), (3,), None, X(3), 0.5), (X(0, 3), (3,), X(3), X(3)),
)  # fmt: skip
norm("rms_norm", rms_norm, (X(3, 4), (4,), X(4), 0.1), (X(2, 2, 3), (2, 3), None, 1e-5))
norm(
    "batch_norm", batch_norm, (X(4, 3), None, None, X(3), X(3), True),
    (X(2, 3, 2, 2), None, None, {"training": True, "eps": 0.5}), (X(2, 3, 2), *RUNNING, X(3), X(3)),
    (X(2, 3), *RUNNING),
)  # fmt: skip
norm(
    "group_norm", group_norm, (X(2, 4, 2), 2, X(4), X(4)), (X(2, 3), 1, X(3)),
    (X(1, 2, 2, 2), 2, {"eps": 0.5}),
)  # fmt: skip
norm(
    "instance_norm", lambda x, mean, var, *affine: group_norm(x, x.shape[1], *affine),
    (X(2, 2, 3), None, None, X(2), X(2)),
)  # fmt: skip
norm(
    "local_response_norm",
    local_response_norm,
    (X(1, 4, 2), 3, 0.5, 0.75, 2),
    (X(1, 3, 1, 2), 2, 1, 1, 1),
)

entry(
    "ops.channel_norms.native_batch_norm",
    lambda *args: batch_norm(*args[:5], eps=args[5]),
    (X(2, 3), *RUNNING, X(3), X(3), 0.1, False), dtypes=WIDE,
)  # fmt: skip
entry(
    "ops.layer_norms.layer_norm_backward", layer_norm_backward,
    *[(X(3, 4), X(3, 4), (4,), X(4), X(2, 3), centred, True) for centred in (True, False)],
    dtypes=WIDE, smooth=False,
)  # fmt: skip
entry(
    "ops.channel_norms.channel_norm_backward", channel_norm_backward,
    *[(X(4, 3), X(4, 3), None, *RUNNING, X(3), 0.1, measured, True) for measured in (True, False)],
    dtypes=WIDE, smooth=False,
)  # fmt: skip
