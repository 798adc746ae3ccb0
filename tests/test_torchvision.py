"""The stand-in for torchvision."""

import shutil

import numpy as np
import pytest
from PIL import Image

import ctensor as ct
from ctensor.cli.demo import DIGITS
from ctensor.compat.torchvision import datasets, transforms, utils

PIXELS = np.arange(72, dtype=np.uint8).reshape(4, 6, 3)
PICTURE = Image.fromarray(PIXELS)


@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.FashionMNIST])
def test_dataset_from_local_files(tmp_path, kind):
    with pytest.raises(RuntimeError, match=f"downloads nothing.*t10k-images.*{kind.__name__}/raw"):
        kind(tmp_path, train=False, download=True)
    shutil.copytree(DIGITS, tmp_path / kind.__name__ / "raw")
    plain = kind(tmp_path, download=True)
    image, label = plain[3]
    assert image.mode == "L" and np.array(image).tolist() == plain.data[3].tolist()
    assert type(label) is int and label == plain.targets[3] and len(plain.classes) == 10
    test = kind(tmp_path, False, transforms.ToTensor(), lambda label: -label)
    images, labels = next(iter(ct.utils.data.DataLoader(test, batch_size=5)))
    assert ct.equal(images[:, 0], test.data[:5] / 255) and ct.equal(labels, -test.targets[:5])
    assert len(test) < len(plain)


def test_to_tensor_and_normalize():
    mean, std = [0.1, 0.2, 0.3], [0.5, 1, 2]
    steps = transforms.Compose([transforms.ToTensor(), transforms.Normalize(mean, std)])
    expected = ((PIXELS / 255 - mean) / std).transpose(2, 0, 1).astype(np.float32)
    for source in (PICTURE, PIXELS):
        ct.testing.assert_close(steps(source), ct.from_numpy(expected))
    assert transforms.ToTensor()(np.full((2, 2), 3.0)).tolist() == [[[3, 3], [3, 3]]]
    assert transforms.ToTensor()(Image.new("1", (1, 1), 1)).tolist() == [[[1]]]


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (transforms.CenterCrop(2), PIXELS[1:3, 2:4]),
        (transforms.CenterCrop((7, 6)), np.pad(PIXELS, [(1, 2), (0, 0), (0, 0)])),
        (
            transforms.Resize(8, transforms.InterpolationMode.NEAREST),
            PIXELS.repeat(2, 0).repeat(2, 1),
        ),
        (transforms.Resize((2, 5)), PICTURE.resize((5, 2), Image.Resampling.BILINEAR)),
        (transforms.RandomHorizontalFlip(1), PIXELS[:, ::-1]),
        (transforms.RandomHorizontalFlip(0), PIXELS),
        (transforms.Grayscale(), PICTURE.convert("L")),
        (transforms.Compose([transforms.Lambda(np.array), transforms.ToPILImage()]), PIXELS),
        (transforms.Compose([transforms.ToTensor(), transforms.ToPILImage()]), PIXELS),
    ],
)
def test_picture_transforms(transform, expected):
    assert np.array_equal(transform(PICTURE), expected)


@pytest.mark.parametrize(
    ("transform", "given", "message"),
    [
        (transforms.Normalize(0, 1), PICTURE, "after ToTensor"),
        (transforms.Normalize(0, 0), ct.ones(1, 1, 1), "std is zero"),
        (transforms.Resize(2), ct.ones(1, 4, 4), "before ToTensor"),
        (transforms.ToTensor(), ct.ones(1, 4, 4), "PIL Image or ndarray"),
    ],
)
def test_transform_in_the_wrong_place(transform, given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        transform(given)


def test_grid_and_its_file(tmp_path):
    images = ct.tensor([2.0, 4.0, 6.0]).view(3, 1, 1, 1).requires_grad_()
    grid = utils.make_grid(images, nrow=2, padding=1, pad_value=9)
    assert grid.tolist() == [[[9] * 5, [9, 2, 9, 4, 9], [9] * 5, [9, 6, 9, 9, 9], [9] * 5]] * 3
    utils.save_image(list(images), tmp_path / "grid.png", padding=0, normalize=True)
    with Image.open(tmp_path / "grid.png") as picture:
        assert np.array(picture).tolist() == [[[0] * 3, [128] * 3, [255] * 3]]
    assert images.flatten().tolist() == [2, 4, 6] and utils.make_grid(ct.eye(2)).shape == (3, 2, 2)
