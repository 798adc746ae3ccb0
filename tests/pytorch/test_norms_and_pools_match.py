"""Norm, pooling and resizing layers beside PyTorch's: reprs, outputs, gradients and buffers."""

import itertools

import numpy as np
import pytest
import torch

import ctensor as ct

SEQUENCES, IMAGES, VOLUMES = (3, 4, 9), (2, 4, 6, 8), (2, 4, 3, 5, 4)
LAYERS = [
    ("BatchNorm1d", (4,), {}, (5, 4)),
    ("BatchNorm1d", (4,), {"momentum": None, "bias": False}, SEQUENCES),
    ("BatchNorm2d", (4, 0.1, 0.3, False), {}, IMAGES),
    ("BatchNorm3d", (4,), {"track_running_stats": False}, VOLUMES),
    ("InstanceNorm1d", (4,), {}, SEQUENCES[1:]),
    ("InstanceNorm2d", (4,), {"affine": True, "track_running_stats": True}, IMAGES),
    ("InstanceNorm3d", (4,), {"affine": True, "bias": False}, VOLUMES),
    ("GroupNorm", (2, 4), {}, IMAGES),
    ("GroupNorm", (1, 4), {"affine": False}, (5, 4)),
    ("RMSNorm", ([6, 8],), {}, IMAGES),
    ("LocalResponseNorm", (2, 0.5), {}, IMAGES),
    ("MaxPool1d", (3, 2, 1, 2), {}, SEQUENCES),
    ("MaxPool2d", (3, 2), {"ceil_mode": True}, IMAGES),
    ("MaxPool3d", (2,), {}, VOLUMES),
    ("AvgPool1d", (2,), {"ceil_mode": True}, SEQUENCES),
    ("AvgPool2d", (3, 2, 1, True, False), {}, IMAGES),
    ("AvgPool3d", (2,), {"divisor_override": 3}, VOLUMES),
    ("LPPool1d", (2, 2), {"ceil_mode": True}, SEQUENCES),
    ("LPPool2d", (4, (2, 3), 1), {}, IMAGES),
    ("LPPool2d", (float("inf"), 2), {}, IMAGES),
    ("AdaptiveAvgPool2d", ((None, 3),), {}, IMAGES),
    ("AdaptiveAvgPool3d", (1,), {}, VOLUMES),
    ("AdaptiveMaxPool2d", ((4, None),), {}, IMAGES),
    ("Upsample", (), {"scale_factor": 2}, IMAGES),
    ("Upsample", ((4, 4, 7),), {"mode": "trilinear"}, VOLUMES),
    ("UpsamplingNearest2d", (5,), {}, IMAGES),
    ("UpsamplingBilinear2d", (None, (2, 1.5)), {}, IMAGES),
    ("PixelShuffle", (2,), {}, IMAGES),
    ("PixelUnshuffle", (2,), {}, IMAGES),
    ("ChannelShuffle", (2,), {}, IMAGES),
]


def assert_same(run):
    for ours, theirs in zip(run(ct), run(torch), strict=True):
        if isinstance(theirs, torch.Tensor):
            ours, theirs = ours.detach().numpy(), theirs.detach().numpy()
            np.testing.assert_allclose(ours, theirs, 1e-9, 1e-9, strict=True)
        else:
            assert ours == theirs


@pytest.mark.parametrize(("name", "args", "options", "shape"), LAYERS)
def test_layers(name, args, options, shape):
    def run(library):
        rng = np.random.default_rng(0)
        layer = getattr(library.nn, name)(*args, **options).double()
        yield repr(layer), type(layer).__module__.partition(".")[2], list(layer.state_dict())
        for training in True, True, False:
            x = library.from_numpy(rng.normal(1, 2, shape)).requires_grad_()
            y = layer.train(training)(x)
            upstream = library.from_numpy(rng.normal(size=y.shape))
            grads = library.autograd.grad(y, [x, *layer.parameters()], upstream)
            yield from (y, *grads, *layer.buffers())
            for parameter, grad in zip(layer.parameters(), grads[1:], strict=True):
                parameter.data -= 0.01 * grad

    assert_same(run)


def test_unpooling():
    def run(library):
        x = library.from_numpy(np.random.default_rng(0).normal(size=(2, 3, 5, 7)))
        maxima, indices = library.nn.MaxPool2d(2, return_indices=True)(x)
        layer = library.nn.MaxUnpool2d(2)
        return repr(layer), indices, layer(maxima, indices, x.shape)

    assert_same(run)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("mode", "image"), [("bilinear", (4, 5)), ("bicubic", (4, 5)), ("nearest", (3, 1, 4))]
)
def test_sampling_an_affine_grid(mode, image, padding_mode, aligned):
    def run(library):
        rng, functional, dims = np.random.default_rng(0), library.nn.functional, len(image)
        shapes = (2, 3, *image), (2, dims, dims + 1)
        x, theta = [library.from_numpy(rng.normal(size=s)).requires_grad_() for s in shapes]
        grid = functional.affine_grid(theta, (2, 3, *[6, 3, 1][:dims]), aligned)
        y = functional.grid_sample(x, grid, mode, padding_mode, aligned)
        return grid, y, *library.autograd.grad((y * y).sum(), (x, theta), materialize_grads=True)

    assert_same(run)


MODES = [{"mode": mode} for mode in ("nearest", "nearest-exact", "area")] + [
    {"mode": mode, "align_corners": aligned, "antialias": antialias}
    for mode in ("bilinear", "bicubic")
    for aligned, antialias in itertools.product([False, True], repeat=2)
]
TARGETS = [{"size": size} for size in [(1, 1), (7, 26), (3, 13), (20, 5)]] + [
    {"scale_factor": scale, "recompute_scale_factor": recompute}
    for scale in [2, 0.3, (1.7, 0.6), (1.1, 1.05), (2.2, 1)]
    for recompute in (None, True)
]


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_interpolate(mode, target):
    if mode["mode"] == "nearest" and target.get("scale_factor") == (1.1, 1.05):
        # For small images alone, PyTorch's nearest ignores a scale that leaves the size the same.
        target = target | {"scale_factor": (20.1, 1.05)}
    x = np.random.default_rng(0).normal(size=(1, 2, 7, 13))
    assert_same(lambda lib: [lib.nn.functional.interpolate(lib.from_numpy(x), **mode, **target)])
