"""Pooling and resizing."""

import itertools
import math

import numpy as np

from op_samples.arguments import FLOATS, Given, Index, Positive, Small, X
from op_samples.table import entry

WIDE = FLOATS[2:]
# Repeated elements would tie for a maximum.
DISTINCT = ("contiguous", "transposed", "stepped")


def sliding(length, size, stride, padding, dilation, ceil_mode):
    """For each window along a dim, its places in the image and in the padding."""
    room = (length + 2 * padding - (size - 1) * dilation - 1) / stride
    starts = np.arange((math.ceil(room) if ceil_mode else math.floor(room)) + 1) * stride - padding
    windows = [start + dilation * np.arange(size) for start in starts if start < length]
    return [places[places < length + padding] for places in windows]


def windows_of(x, dims, size, stride=None, padding=0, dilation=1, ceil_mode=False):
    settings = [np.broadcast_to(n, dims) for n in (size, stride or size, padding, dilation)]
    return [sliding(*axis, ceil_mode) for axis in zip(x.shape[-dims:], *settings, strict=True)]


def adaptive(x, dims, counts):
    axes = zip(x.shape[-dims:], np.broadcast_to(counts, dims), strict=True)
    return [
        [np.arange(i * n // count, -(-(i + 1) * n // count)) for i in range(count)]
        for n, count in axes
    ]


def pooled(x, axes, pool):
    """pool(elements, their flat places, how many there are with the padding) for each window."""
    batch, image = x.shape[: -len(axes)], x.shape[-len(axes) :]
    flat, results = x.reshape(*batch, math.prod(image)), []
    for window in itertools.product(*axes):
        inside = [p[(p >= 0) & (p < n)] for p, n in zip(window, image, strict=True)]
        places = np.ravel_multi_index(np.ix_(*inside), image).ravel()
        results.append(pool(flat[..., places], places, math.prod(map(len, window))))
    return np.stack(results, -1).reshape(*batch, *map(len, axes))


def maxima(x, axes, return_indices=False):
    values = pooled(x, axes, lambda found, *_: found.max(-1))
    indices = pooled(x, axes, lambda found, places, _: places[found.argmax(-1)])
    return (values, indices) if return_indices else values


def means(x, axes, counts_padding=False, divisor=None):
    def mean(found, places, padded):
        return found.sum(-1) / (divisor or (padded if counts_padding else len(places)))

    return pooled(x, axes, mean).astype(x.dtype)


def max_pool(dims):
    def answer(x, *window, return_indices=False):
        return maxima(x, windows_of(x, dims, *window), return_indices)

    return answer


def avg_pool(dims):
    def answer(x, size, stride=None, padding=0, ceil_mode=False, counts_padding=True, divisor=None):
        axes = windows_of(x, dims, size, stride, padding, 1, ceil_mode)
        return means(x, axes, counts_padding, divisor)

    return answer


def put_back(values, indices, length, put=np.put):
    result = np.zeros((*values.shape[:-1], length))
    for row in np.ndindex(values.shape[:-1]):
        put(result[row], indices[row], values[row])
    return result


def resized(x, size, mode="nearest", align_corners=False):
    for dim, count in enumerate(size, 2):
        old, steps = np.arange(x.shape[dim]), np.arange(count)
        centres = (steps + 0.5) * len(old) / count - 0.5
        if mode == "nearest":
            centres = steps * len(old) // count
        elif align_corners:
            centres = np.linspace(0, len(old) - 1, count)
        weights = np.array([np.interp(centres, old, one_hot) for one_hot in np.eye(len(old))])
        x = np.moveaxis(np.moveaxis(x, dim, -1) @ weights, -1, dim)
    return x


def affine_grid(theta, size, align_corners):
    x, y = np.meshgrid(np.linspace(-1, 1, size[3]), np.linspace(-1, 1, size[2]))
    return np.einsum("nij,jhw->nhwi", theta, [x, y, np.ones_like(x)])


def grid_sample(x, grid, align_corners):
    def weights(axis, length):
        places = (grid[..., axis, None] + 1) / 2 * (length - 1)
        return np.maximum(1 - np.abs(places - np.arange(length)), 0)

    return np.einsum("ncyx,nhwy,nhwx->nchw", x, weights(1, x.shape[2]), weights(0, x.shape[3]))


def pixel_shuffle(x, r):
    result = np.empty((len(x) // r**2, x.shape[1] * r, x.shape[2] * r))
    for row, column in np.ndindex(r, r):
        result[:, row::r, column::r] = x[row * r + column :: r * r]
    return result


def pixel_unshuffle(x, r):
    return np.stack([plane[row::r, column::r] for plane in x for row, column in np.ndindex(r, r)])


def pool(name, answer, *calls, dtypes=WIDE, **fields):
    entry(f"nn.functional.{name}", answer, *calls, dtypes=dtypes, **fields)


INDICES = {"return_indices": True}
pool("max_pool1d", max_pool(1), (X(2, 6), 2, 1, 1, 2), (X(1, 1, 5), 2, 2, 0, 1, True, INDICES))
pool(
    "max_pool2d", max_pool(2), (X(1, 2, 2, 5), 2), (X(1, 3, 4), (3, 2), (2, 1), 1, INDICES),
    (X(0, 1, 2, 2), 2), dtypes=(*FLOATS, "int64"), layouts=DISTINCT,
)  # fmt: skip
pool(
    "max_pool2d", max_pool(2),
    (Given([[[1, 1, -np.inf, -np.inf, np.nan, 2], [1, 1, -np.inf, -np.inf, 3, 4]]]), 2, INDICES),
    smooth=False,
)  # fmt: skip
pool("max_pool3d", max_pool(3), (X(1, 3, 2, 2), 2, 1))
pool("avg_pool1d", avg_pool(1), (X(2, 6), 3, 2, 1, True), (X(1, 1, 5), 2, 2, 1, False, False))
pool(
    "avg_pool2d", avg_pool(2), (X(1, 2, 2, 5), 2), (X(1, 3, 3), 2, 1, 1, False, True, 3),
    (X(0, 1, 2, 2), 2), dtypes=(*FLOATS, "int64"),
)  # fmt: skip
pool("avg_pool3d", avg_pool(3), (X(1, 3, 2, 2), 2, 1, (1, 0, 0)))
pool(
    "adaptive_avg_pool2d", lambda x, size: means(x, adaptive(x, 2, size)), (X(1, 3, 4), 2),
    (X(1, 2, 2, 2), 1), (X(1, 2, 2), (3, 1)),
)  # fmt: skip
pool(
    "adaptive_max_pool1d", lambda x, size, *more: maxima(x, adaptive(x, 1, size), *more),
    (X(2, 5), 3), (X(1, 4), 2, True),
)  # fmt: skip
pool(
    "lp_pool1d", lambda x, p, size: (avg_pool(1)(x**p, size) * size) ** (1 / p),
    (Positive(2, 4), 3, 2),
)  # fmt: skip
pool(
    "max_unpool1d", lambda x, indices, size: put_back(x, indices, 2 * size),
    (X(2, 2), Index([[1, 2], [0, 3]]), 2),
)  # fmt: skip
pool(
    "interpolate", resized, (X(1, 2, 2, 3), {"size": (4, 2)}),
    (X(1, 1, 2, 3), {"size": (3, 2), "mode": "bilinear"}),
    (X(1, 2, 3), {"size": (5,), "mode": "linear", "align_corners": True}),
)  # fmt: skip
pool("affine_grid", affine_grid, (X(1, 2, 3), (1, 1, 2, 3), True))
pool("grid_sample", grid_sample, (X(1, 2, 2, 3), Small(1, 1, 3, 2), {"align_corners": True}))
pool("pixel_shuffle", pixel_shuffle, (X(8, 1, 2), 2))
pool("pixel_unshuffle", pixel_unshuffle, (X(2, 2, 4), 2))
pool("channel_shuffle", lambda x, groups: x[:, [0, 3, 1, 4, 2, 5]], (X(1, 6, 2), 2))

# Two windows of 3 elements, 2 apart.
OVERLAPPING = (2, 3, 2, 0, 1)
COVERS = np.array([[1, 1, 1, 0, 0], [0, 0, 1, 1, 1]])


def internal(name, answer, *call, **fields):
    entry(f"ops.pooling.{name}", answer, call, dtypes=WIDE, **fields)


internal("max_pool", lambda x, _: max_pool(1)(x, 3, 2), X(2, 5), OVERLAPPING)
internal("max_pool_indices", lambda x, _: max_pool(1)(x, 3, 2, **INDICES)[1], X(2, 5), OVERLAPPING)
internal(
    "max_pool_backward", lambda grad, indices, *_: put_back(grad, indices, 5, np.add.at),
    X(2, 2), Index([[2, 2], [0, 4]]), (2, 5), OVERLAPPING, smooth=False,
)  # fmt: skip
internal("avg_pool", lambda x, *_: x @ COVERS.T / 3, X(2, 5), OVERLAPPING, True, None)
internal(
    "avg_pool_backward", lambda grad, *_: grad @ COVERS / 7, X(2, 2), (2, 5), OVERLAPPING, True, 7
)
