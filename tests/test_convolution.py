"""The convolution kernels against NumPy in float64, on both sides of every change of method."""

import numpy as np
import pytest
from op_samples.convolution_cases import case, check, random_case, results

import ctensor as ct
import ctensor.nn.functional as F

CASES = {
    "filters around a tile and a vector": [
        case((2, 3, 9, 11), (filters, 3, 3, 3), padding=1)
        for filters in (1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 17, 33, 65)
    ],
    "widths around a vector": [
        case((1, 2, 3, width), (filters, 2, 1, 3), stride, (0, 1))
        for width in (1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 33, 65)
        for filters, stride in ((1, 1), (9, 2))
    ],
    "boxes of several images": [
        case((images, 40, 5, 5), (30, 40, 3, 2), padding=1) for images in (8, 9, 19)
    ],
    "boxes of rows": [case((2, 33, rows, 16), (33, 33, 2, 3), padding=1) for rows in (15, 16, 70)],
    "boxes within a row": [
        case((2, 2, 5001), (3, 2, 5), 2, 3),
        case((1, 33, 2, 600), (33, 33, 2, 2), padding=1),
    ],
    "blocks of channels": [
        case((1, 71, 5, 5), (7, 71, 3, 3), 2, 1),
        case((1, 72, 5, 5), (7, 72, 3, 3), 2, 1),
        case((2, 700, 17, 17), (9, 700, 1, 1)),
        case((1, 2, 30, 30), (5, 2, 26, 26), padding=2),
    ],
    "blocks of filters": [
        case((2, 3, 6, 6), (filters, 3, 2, 2)) for filters in (128, 129, 576, 577)
    ],
    "one tap: channels and filters": [
        case((2, channels, 5, 7), (filters, channels, 1, 1))
        for few, many in [(3, 9), (4, 9), (7, 9), (8, 8), (15, 17), (16, 17), (64, 512), (65, 513)]
        for channels, filters in [(few, many), (many, few)]
    ],
    "one tap: positions": [
        *(case((35, 17, length), (18, 17, 1)) for length in (31, 32, 1024, 1025)),
        case((3, 18, 37, 31), (17, 18, 1, 1)),
        case((2, 48, 3, 20, 21), (51, 16, 1, 1, 1), 1, 0, 2, 3),
        case((2, 16, 1, 40), (16, 16, 1, 1), (3, 1)),
        case((2, 16, 3, 40), (16, 16, 1, 1), (2, 1), (1, 0)),
    ],
    "depthwise": [
        case((3, 70, 7, 7), (70, 1, 3, 3), 1, 1, 1, 70),
        case((2, 4, 50, 47), (8, 1, 3, 3), 2, 1, 1, 4),
        case((37, 5, 9, 9), (5, 1, 7, 7), 1, 3, 1, 5),
        case((2, 6, 3000), (6, 1, 31), 1, 15, 1, 6),
    ],
    "groups": [case((3, 12, 9, 9), (filters, 4, 3, 3), 1, 1, 1, 3) for filters in (12, 60)],
    "strides": [
        case((2, 3, 40, 40), (16, 3, 7, 7), 2, 3),
        case((2, 3, 32, 32), (20, 3, 8, 8), 8),
        case((2, 9, 14, 14), (9, 9, 1, 1), 2),
        case((1, 2, 31, 31), (3, 2, 3, 3), (4, 6), 2, (6, 4)),
    ],
    "Winograd's channels": [
        case((2, channels, 11, 13), (filters, channels, 3, 3), padding=1)
        for channels, filters in [(15, 16), (16, 16), (31, 49), (32, 32), (33, 129), (130, 130)]
    ],
    "Winograd's tiles": [
        case((images, 32, *size), (32, 32, 3, 3), padding=padding)
        for images, size, padding in [
            (9, (3, 9), 1),
            (3, (4, 4), 1),
            (4, (4, 4), 1),
            (15, (6, 6), 0),
            (16, (5, 5), (1, 3)),
            (2, (37, 41), 1),
            (1, (5, 601), 1),
        ]
    ],
    "Winograd's neighbours": [
        case((3, 64, 10, 10), (64, 32, 3, 3), 1, 1, 1, 2),
        case((2, 32, 5, 9, 8), (32, 32, 3, 3, 3), (2, 1, 1), 1),
        case((2, 32, 5, 9, 8), (32, 32, 1, 3, 3), (2, 1, 1), 1),
        case((2, 32, 17, 18), (32, 32, 6, 5), 2, 2),
        case((2, 32, 17, 18), (32, 32, 3, 3), 2, 2, 2),
    ],
    "depthwise tiles": [
        case((2, 3, height, width), (3, 1, taps, 2), (stride, 1), 2, dilation, 3)
        for height, width in [(1, 4), (2, 1), (9, 3), (13, 5), (30, 14), (12, 509), (12, 510)]
        for taps, stride, dilation in [(2, 1, 1), (5, 1, 1), (5, 2, 1), (3, 1, 2)]
    ],
    "a window that never moves": [
        case((5, 6, 4, 4), (10, 6, 4, 4)),
        case((2, 2, 5, 9), (3, 2, 4, 2), 3),
    ],
    "wide dilation": [
        case((1, 2, 4, 4), (9, 2, 3, 3), 1, reach, reach) for reach in (64, 65, 10**9)
    ],
    "volumes": [
        case((2, 4, 9, 10, 11), (10, 4, 3, 3, 3), 1, 1),
        case((1, 2, 5, 30, 31), (2, 1, 2, 3, 2), 2, 1, 1, 2),
    ],
}


@pytest.fixture(params=[ct.float32, ct.float64], ids=str)
def dtype(request):
    return request.param


@pytest.mark.parametrize("name", CASES)
def test_all_three_sums(name, dtype):
    for problem in CASES[name]:
        check(problem, dtype)


@pytest.mark.parametrize("kind", [ct.float16, ct.float32, ct.float64, ct.int64], ids=str)
def test_random_settings(kind):
    rng = np.random.default_rng(0)
    for _ in range(100):
        check(random_case(rng), kind)


@pytest.mark.parametrize(
    "problem",
    [
        case((1, 80, 7, 7), (100, 80, 3, 3), 1, 1),
        case((5, 20, 30, 30), (40, 20, 3, 3), 1, 1),
        case((5, 16, 30, 30), (24, 16, 3, 3), 2, 1),
        case((3, 40, 20, 20), (70, 40, 3, 3), 1, 1),
        case((5, 70, 35, 35), (90, 70, 1, 1)),
        case((6, 32, 40, 40), (32, 1, 3, 3), 1, 1, 1, 32),
    ],
    ids=str,
)
def test_no_result_depends_on_the_number_of_threads(problem, dtype):
    def with_threads(count):
        ct.set_num_threads(count)
        return results(problem, problem.operands(dtype))

    alone = with_threads(1)
    for count in (2, 7):
        assert all(map(ct.equal, with_threads(count), alone))


@pytest.mark.parametrize("channels", [1, 32])
def test_a_nan_spreads_no_further_than_the_window(channels, dtype):
    image = ct.ones(3, channels, 12, 12, dtype=dtype)
    image[1, 0, 5, 11] = np.nan
    features = F.conv2d(image, ct.ones(channels, channels, 3, 3, dtype=dtype), padding=1)
    expected = ct.zeros(features.shape, dtype=ct.bool)
    expected[1, :, 4:7, 10:] = True
    assert ct.equal(features.isnan(), expected)


def test_winograd_is_about_as_accurate_as_the_direct_sum():
    ct.manual_seed(0)
    image, weight = ct.rand(2, 64, 20, 20), ct.randn(64, 64, 3, 3)
    exact = F.conv2d(image.double(), weight.double())
    # A fourth row of zeros changes the method, but not the sums.
    direct = F.conv2d(F.pad(image, (0, 0, 0, 1)), F.pad(weight, (0, 0, 0, 1)))
    errors = [(x - exact).abs().mean().item() for x in (F.conv2d(image, weight), direct)]
    assert errors[0] < 1.5 * errors[1]


def ones(*shape):
    return ct.ones(shape)


REFUSALS = {
    "Kernel size can't be greater": lambda: F.conv1d(ones(1, 1, 5), ones(1, 1, 6)),
    "to have 2 channels, but got 1": lambda: F.conv1d(ones(1, 1, 5), ones(1, 2, 2)),
    "transposed=1": lambda: F.conv_transpose1d(ones(1, 1, 5), ones(2, 1, 2)),
    "divisible by 2": lambda: F.conv1d(ones(1, 4, 3), ones(3, 2, 2), groups=2),
    "non-positive groups": lambda: F.conv1d(ones(1, 1, 5), ones(1, 1, 2), groups=0),
    "stride must be at least 1": lambda: F.conv1d(ones(1, 1, 5), ones(1, 1, 2), stride=0),
    "padding must be at least 0": lambda: F.conv1d(ones(1, 1, 5), ones(1, 1, 2), padding=-1),
    "padding must be an int": lambda: F.conv1d(ones(1, 1, 5), ones(1, 1, 2), padding=1.0),
    "Invalid padding string": lambda: F.conv1d(ones(1, 1, 5), ones(1, 1, 2), padding="full"),
    "strided convolutions": lambda: F.conv1d(ones(1, 1, 5), ones(1, 1, 2), None, 2, "same"),
    "list of 2 values": lambda: F.conv2d(ones(1, 5, 5), ones(1, 1, 2, 2), dilation=(1, 1, 1)),
    r"Expected 3D \(unbatched\)": lambda: F.conv2d(ones(5, 5), ones(1, 1, 2, 2)),
    "bias to be 1-dimensional": lambda: F.conv1d(ones(1, 1, 5), ones(1, 1, 2), ones(2)),
    "pass dtype=ctensor.float32": lambda: F.conv1d(ones(1, 1, 5).double(), ones(1, 1, 2)),
    "output padding must be smaller": lambda: F.conv_transpose1d(
        ones(1, 5), ones(1, 1, 2), None, 1, 0, 1
    ),
    "Output size is too small": lambda: F.conv_transpose1d(ones(1, 5), ones(1, 1, 2), padding=3),
    "divisible by 2, and at most": lambda: F.pad(ones(3), (1, 1, 1)),
    "cuts more than all": lambda: F.pad(ones(5), (-3, -3)),
    "less than the corresponding": lambda: F.pad(ones(1, 5), (5, 0), "reflect"),
    "more than once": lambda: F.pad(ones(1, 5), (6, 0), "circular"),
    "value argument": lambda: F.pad(ones(1, 5), (1, 0), "replicate", 1),
    "Unrecognised padding mode": lambda: F.pad(ones(1, 5), (1, 0), "mirror"),
    "sliding blocks": lambda: F.fold(ones(4, 3), (3, 3), 2),
    "valid sizes range": lambda: ct.nn.ConvTranspose1d(1, 1, 3, 2)(ones(1, 5), output_size=[20]),
    "in_channels must be divisible": lambda: ct.nn.Conv2d(3, 4, 3, groups=2),
    "padding_mode must be one of": lambda: ct.nn.Conv2d(3, 4, 3, padding_mode="mirror"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause(message):
    with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
        REFUSALS[message]()
