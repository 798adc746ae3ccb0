"""The three sums of a convolution in NumPy, one element of the window at a time."""

import numpy as np


def links(image_size, window, positions, stride, padding, dilation):
    """For each element of the window: its index, and those of the elements that it links."""
    for tap in np.ndindex(*window):
        in_image, in_features = [...], [...]
        for dim, size in enumerate(image_size):
            places = (
                np.arange(positions[dim]) * stride[dim] - padding[dim] + tap[dim] * dilation[dim]
            )
            (inside,) = np.nonzero((places >= 0) & (places < size))
            if inside.size == 0:
                break
            in_image.append(slice(places[inside[0]], places[inside[-1]] + 1, stride[dim]))
            in_features.append(slice(inside[0], inside[-1] + 1))
        else:
            yield tap, tuple(in_image), tuple(in_features)


def grouped(x, groups):
    """As (batch, groups, channels of a group, positions)."""
    return x.reshape(len(x), groups, x.shape[1] // groups, np.prod(x.shape[2:]))


def matrices(weight, tap, groups):
    return weight[(..., *tap)].reshape(groups, len(weight) // groups, weight.shape[1])


def biased(x, bias):
    return x if bias is None else x + bias.reshape(-1, *[1] * (x.ndim - 2))


def features_of(image, weight, bias, size, stride, padding, dilation, groups):
    features = np.zeros((len(image), len(weight), *size), image.dtype)
    found = links(image.shape[2:], weight.shape[2:], size, stride, padding, dilation)
    for tap, in_image, in_features in found:
        part = features[in_features]
        part += (matrices(weight, tap, groups) @ grouped(image[in_image], groups)).reshape(
            part.shape
        )
    return biased(features, bias)


def image_of(features, weight, bias, size, stride, padding, dilation, groups):
    image = np.zeros((len(features), weight.shape[1] * groups, *size), features.dtype)
    found = links(size, weight.shape[2:], features.shape[2:], stride, padding, dilation)
    for tap, in_image, in_features in found:
        part, transposed = image[in_image], matrices(weight, tap, groups).swapaxes(1, 2)
        part += (transposed @ grouped(features[in_features], groups)).reshape(part.shape)
    return biased(image, bias)


def weight_gradient(image, features, size, stride, padding, dilation, groups):
    weight = np.zeros((features.shape[1], image.shape[1] // groups, *size), image.dtype)
    found = links(image.shape[2:], size, features.shape[2:], stride, padding, dilation)
    for tap, in_image, in_features in found:
        left, right = grouped(features[in_features], groups), grouped(image[in_image], groups)
        weight[(..., *tap)] = (left @ right.swapaxes(2, 3)).sum(0).reshape(weight.shape[:2])
    return weight
