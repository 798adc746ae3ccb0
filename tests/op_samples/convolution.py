"""Convolutions, padding and patches."""

import numpy as np

from op_samples.arguments import FLOATS, NUMBERS, X
from op_samples.convolution_answers import features_of, image_of, links, weight_gradient
from op_samples.table import entry

# PyTorch rounds some partial sums of 16-bit floats, so only the primitives take those here.
EXACT = ("int64", "float32", "float64")


def each_dim(weight, *settings):
    return [np.broadcast_to(setting, weight.ndim - 2) for setting in settings]


def conv(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    if x.ndim < weight.ndim:
        return conv(x[None], weight, bias, stride, padding, dilation, groups)[0]
    stride, dilation = each_dim(weight, stride, dilation)
    reach = (np.array(weight.shape[2:]) - 1) * dilation
    if padding == "same":
        return features_of(x, weight, bias, x.shape[2:], stride, reach // 2, dilation, groups)
    (padding,) = each_dim(weight, 0 if padding == "valid" else padding)
    size = (x.shape[2:] + 2 * padding - reach - 1) // stride + 1
    return features_of(x, weight, bias, size, stride, padding, dilation, groups)


def conv_transpose(x, weight, bias=None, stride=1, padding=0, extra=0, groups=1, dilation=1):
    if x.ndim < weight.ndim:
        return conv_transpose(x[None], weight, bias, stride, padding, extra, groups, dilation)[0]
    stride, padding, dilation = each_dim(weight, stride, padding, dilation)
    reach = (np.array(weight.shape[2:]) - 1) * dilation
    size = (np.array(x.shape[2:]) - 1) * stride - 2 * padding + reach + 1 + extra
    return image_of(x, weight, bias, size, stride, padding, dilation, groups)


entry(
    "conv1d", conv, (X(2, 2, 5), X(3, 2, 2), X(3), 2, 1),
    (X(2, 5), X(4, 1, 3), None, 1, "same", 2, 2),
    (X(0, 2, 4), X(3, 2, 2), X(3)), dtypes=EXACT,
)  # fmt: skip
entry(
    "conv2d", conv, (X(2, 2, 3, 4), X(2, 2, 2, 3), X(2), (1, 2), (0, 2), (2, 1)),
    (X(1, 2, 3, 3), X(2, 1, 3, 1), None, 1, "valid", 1, 2), dtypes=EXACT,
)  # fmt: skip
entry("conv3d", conv, (X(1, 2, 3, 2, 3), X(2, 2, 2, 1, 2), X(2), (2, 1, 1), 1), dtypes=EXACT)
entry(
    "conv_transpose1d", conv_transpose, (X(2, 2, 3), X(2, 3, 3), X(3), 2, 1, 1),
    (X(2, 3), X(2, 1, 2), None, 1, 0, 0, 2, 2), (X(0, 2, 3), X(2, 3, 2), X(3)), dtypes=EXACT,
)  # fmt: skip
entry(
    "conv_transpose2d", conv_transpose,
    (X(1, 2, 2, 3), X(2, 2, 3, 2), X(2), (2, 3), (1, 0), (1, 2)), dtypes=EXACT,
)  # fmt: skip
entry(
    "conv_transpose3d", conv_transpose, (X(1, 1, 2, 1, 2), X(1, 2, 2, 2, 1), X(2), 2), dtypes=EXACT
)

SLIDING = (2,), (1,), (2,), 2
entry(
    "ops._convolve.convolve", features_of, (X(2, 2, 5), X(4, 1, 2), X(4), (4,), *SLIDING),
    dtypes=NUMBERS,
)  # fmt: skip
entry(
    "ops._convolve.convolve_transposed", image_of, (X(2, 4, 3), X(4, 1, 2), X(2), (4,), *SLIDING),
    dtypes=NUMBERS,
)  # fmt: skip
entry(
    "ops._convolve.convolve_weight_gradient", weight_gradient,
    (X(2, 2, 5), X(2, 4, 3), (2,), *SLIDING), (X(0, 2, 5), X(0, 4, 3), (2,), *SLIDING),
    dtypes=NUMBERS,
)  # fmt: skip


def pad(x, amounts, mode="constant", value=0):
    pairs = np.reshape([*amounts, *[0] * (2 * x.ndim - len(amounts))], (-1, 2))[::-1].astype(int)

    def cut(x):
        ends = zip(x.shape, np.maximum(-pairs, 0), strict=True)
        return x[tuple(slice(before, size - after) for size, (before, after) in ends)]

    added = np.maximum(pairs, 0)
    if mode == "constant":
        return np.pad(cut(x), added, constant_values=value)
    if mode == "circular":
        return np.pad(cut(x), added, "wrap")
    return cut(np.pad(x, added, "edge" if mode == "replicate" else mode))


entry(
    "constant_pad_nd", lambda x, amounts, value=0: pad(x, amounts, value=value),
    (X(2, 3), (1, 2)), (X(3, 4), (2, -1, -1, 1), 1), (X(2, 3), (-3, 2)), (X(0, 2), (1, 0, 1, 1), 1),
)  # fmt: skip
entry("nn.functional.pad", pad, (X(2, 3), (1, 0, 0, 2)), (X(3), (1, -1), "constant", 1))
entry(
    "nn.functional.pad", pad,
    *[
        (*call, mode)
        for call in [(X(1, 3, 4), (2, 3, 1, 0)), (X(2, 1, 5), (-2, 3))]
        for mode in ("reflect", "replicate", "circular")
    ],
    dtypes=("int64", *FLOATS),
)  # fmt: skip


def patch_links(size, kernel_size, dilation, padding, stride):
    window, dilation, padding, stride = (
        np.broadcast_to(setting, 2) for setting in (kernel_size, dilation, padding, stride)
    )
    positions = (size + 2 * padding - (window - 1) * dilation - 1) // stride + 1
    return window, positions, links(size, window, positions, stride, padding, dilation)


def unfold(x, kernel_size, dilation=1, padding=0, stride=1):
    window, positions, found = patch_links(x.shape[-2:], kernel_size, dilation, padding, stride)
    patches = np.zeros((*x.shape[:-2], *window, *positions), x.dtype)
    for tap, in_image, in_features in found:
        patches[(..., *tap, *in_features[1:])] = x[in_image]
    return patches.reshape(*x.shape[:-3], x.shape[-3] * window.prod(), positions.prod())


def fold(x, size, kernel_size, dilation=1, padding=0, stride=1):
    window, positions, found = patch_links(size, kernel_size, dilation, padding, stride)
    patches = x.reshape(*x.shape[:-2], x.shape[-2] // window.prod(), *window, *positions)
    image = np.zeros((*patches.shape[:-4], *size), x.dtype)
    for tap, in_image, in_features in found:
        image[in_image] += patches[(..., *tap, *in_features[1:])]
    return image


entry(
    "nn.functional.unfold", unfold, (X(2, 3, 3), 2), (X(2, 1, 3, 4), (2, 3), (2, 1), 1, (1, 2)),
    (X(0, 1, 2, 2), 1), dtypes=FLOATS, runs="im2col",
)  # fmt: skip
entry(
    "nn.functional.fold", fold, (X(8, 4), (3, 3), 2),
    (X(2, 6, 6), (3, 4), (2, 3), (2, 1), 1, (1, 2)),
    (X(0, 1, 4), (2, 2), 1), dtypes=FLOATS, runs="col2im",
)  # fmt: skip
