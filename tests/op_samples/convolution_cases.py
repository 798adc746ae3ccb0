"""Running the three sums of a convolution of any size, and checking them against NumPy."""

from typing import NamedTuple

import numpy as np

import ctensor as ct
from ctensor.ops._convolve import convolve, convolve_transposed, convolve_weight_gradient
from op_samples.convolution_answers import features_of, image_of, weight_gradient


class Case(NamedTuple):
    image: tuple
    weight: tuple
    features: tuple
    settings: tuple  # stride, padding, dilation and groups

    def operands(self, dtype):
        """An image, a weight, features, and a bias for the features and for the image."""
        rng = np.random.default_rng(0)
        scale = 1 if dtype.is_floating_point else 9
        shapes = self.image, self.weight, self.features, self.features[1], self.image[1]
        return [ct.from_numpy(rng.uniform(-scale, scale, shape)).to(dtype) for shape in shapes]


def case(image, weight, stride=1, padding=0, dilation=1, groups=1):
    settings = [np.broadcast_to(x, len(image) - 2) for x in (stride, padding, dilation)]
    stride, padding, dilation = settings
    size = (image[2:] + 2 * padding - (np.array(weight[2:]) - 1) * dilation - 1) // stride + 1
    features = (image[0], weight[0], *size.tolist())
    return Case(image, weight, features, (*(tuple(x.tolist()) for x in settings), groups))


def random_case(rng):
    dims = rng.integers(1, 4)
    images, groups, channels, filters = rng.integers(1, (4, 4, 6, 12)).tolist()
    window, stride, dilation = rng.integers(1, 4, (3, dims))
    padding = rng.integers(0, 4, dims)
    size = np.maximum((window - 1) * dilation + 1 - 2 * padding, 1) + rng.integers(
        0, 20 // dims, dims
    )
    image, weight = (images, groups * channels), (groups * filters, channels)
    return case(
        (*image, *size.tolist()), (*weight, *window.tolist()), stride, padding, dilation, groups
    )


def results(problem, operands, sums=(convolve, convolve_transposed, convolve_weight_gradient)):
    image, weight, features, features_bias, image_bias = operands
    return [
        sums[0](image, weight, features_bias, problem.features[2:], *problem.settings),
        sums[1](features, weight, image_bias, problem.image[2:], *problem.settings),
        sums[2](image, features, problem.weight[2:], *problem.settings),
    ]


def check(problem, dtype, device="cpu"):
    """Each error must be a few roundings of the largest result."""
    operands = problem.operands(dtype)
    found = results(problem, [x.to(device) for x in operands])
    exact = [x.double().numpy() for x in operands]
    expected = results(problem, exact, (features_of, image_of, weight_gradient))
    roundings = 2 if dtype.itemsize == 2 else 24
    allowed = roundings * ct.finfo(dtype).eps if dtype.is_floating_point else 0
    for name, ours, wanted in zip(("features", "image", "weight"), found, expected, strict=True):
        if not dtype.is_floating_point:
            wanted = ct.from_numpy(wanted).long().to(dtype).numpy()
        assert ours.shape == wanted.shape
        error = np.abs(ours.cpu().double().numpy() - wanted).max()
        assert error <= allowed * max(np.abs(wanted).max(), 1), f"the {name} of {problem}"
