"""Steps that prepare an image for a model. Those that change its geometry take PIL images."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy
from PIL import Image

from ctensor import dtypes, ops
from ctensor._core import Tensor

__all__ = [
    "CenterCrop", "Compose", "Grayscale", "InterpolationMode", "Lambda", "Normalize",
    "RandomHorizontalFlip", "Resize", "ToPILImage", "ToTensor",
]  # fmt: skip

InterpolationMode = Image.Resampling


def _checked(image: object, transform: object) -> Image.Image:
    if not isinstance(image, Image.Image):
        raise TypeError(
            f"ctensor's {type(transform).__name__} takes a PIL image, not a "
            f"{type(image).__name__}: put it before ToTensor"
        )
    return image


def _sizes(size: int | Sequence[int]) -> list[int]:
    sizes = list(size) if isinstance(size, Sequence) else [size]
    if len(sizes) not in (1, 2):
        raise ValueError(f"size must be one number, or a height and a width, not {size}")
    return sizes


@dataclass(eq=False)
class Compose:
    """Applies transforms in turn."""

    transforms: Sequence[Callable[[Any], Any]]

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img


@dataclass(eq=False)
class Lambda:
    """Applies a function."""

    lambd: Callable[[Any], Any]

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)


@dataclass(eq=False)
class ToTensor:
    """A PIL image, or an array with its channels last, as (C, H, W). Bytes are scaled to [0, 1]."""

    def __call__(self, pic: Image.Image | numpy.ndarray[Any, Any]) -> Tensor:
        if not isinstance(pic, (Image.Image, numpy.ndarray)):
            raise TypeError(f"pic should be PIL Image or ndarray. Got {type(pic)}")
        if isinstance(pic, Image.Image) and pic.mode == "1":
            pic = pic.convert("L")
        pixels = numpy.asarray(pic)
        if pixels.ndim not in (2, 3):
            raise ValueError(f"pic should be 2/3 dimensional. Got {pixels.ndim} dimensions.")
        image = ops.as_tensor(numpy.atleast_3d(pixels).transpose(2, 0, 1).copy())
        return image / 255 if image.dtype is dtypes.uint8 else image


@dataclass(eq=False)
class ToPILImage:
    """A (C, H, W) tensor or an (H, W, C) array as a PIL image. Floats are taken to be in [0, 1]."""

    def __call__(self, pic: Tensor | numpy.ndarray[Any, Any]) -> Image.Image:
        if pic.ndim not in (2, 3):
            raise ValueError(f"pic should be 2/3 dimensional. Got {pic.ndim} dimensions.")
        pixels = ops.as_tensor(pic).detach().cpu()
        if isinstance(pic, Tensor) and pic.ndim == 3:
            pixels = pixels.permute(1, 2, 0)
        if pixels.is_floating_point():
            pixels = (pixels * 255).to(dtypes.uint8)
        return Image.fromarray((pixels.squeeze(2) if pic.ndim == 3 else pixels).numpy())


@dataclass(eq=False)
class Normalize:
    """`(image - mean) / std`, with a mean and a standard deviation for each channel."""

    mean: Any
    std: Any
    inplace: bool = False

    def __call__(self, tensor: Tensor) -> Tensor:
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            raise TypeError("Normalize takes a floating-point tensor: put it after ToTensor")
        if tensor.ndim < 3:
            raise ValueError(f"Normalize takes a shape of (..., C, H, W), not {list(tensor.shape)}")
        mean, std = (
            ops.as_tensor(values, tensor.dtype, tensor.device).view(-1, 1, 1)
            for values in (self.mean, self.std)
        )
        if not std.all():
            raise ValueError(f"std is zero as a {tensor.dtype}, and cannot be divided by")
        return (tensor if self.inplace else tensor.clone()).sub_(mean).div_(std)


@dataclass(eq=False)
class Resize:
    """Scales to `(height, width)`, or so that the shorter side has the one size given."""

    size: int | Sequence[int]
    interpolation: Image.Resampling = Image.Resampling.BILINEAR
    antialias: bool | None = field(default=True, kw_only=True)  # PIL always does.

    def __call__(self, img: Image.Image) -> Image.Image:
        image, sizes = _checked(img, self), _sizes(self.size)
        if len(sizes) == 1:
            sizes = [sizes[0] * side // min(image.size) for side in (image.height, image.width)]
        return image.resize((sizes[1], sizes[0]), self.interpolation)


@dataclass(eq=False)
class CenterCrop:
    """Keeps the middle, of a square size or `(height, width)`. A smaller image is padded with 0."""

    size: int | Sequence[int]

    def __call__(self, img: Image.Image) -> Image.Image:
        image, sizes = _checked(img, self), _sizes(self.size)
        height, width = sizes[0], sizes[-1]
        left, top = (
            round(spare / 2) if spare >= 0 else -(-spare // 2)
            for spare in (image.width - width, image.height - height)
        )
        return image.crop((left, top, left + width, top + height))


@dataclass(eq=False)
class Grayscale:
    """Takes the colour out, and gives 1 channel or 3 equal ones."""

    num_output_channels: int = 1

    def __call__(self, img: Image.Image) -> Image.Image:
        if self.num_output_channels not in (1, 3):
            raise ValueError("num_output_channels should be either 1 or 3")
        gray = _checked(img, self).convert("L")
        return gray if self.num_output_channels == 1 else gray.convert("RGB")


@dataclass(eq=False)
class RandomHorizontalFlip:
    """Mirrors a PIL image or a tensor with probability `p`."""

    p: float = 0.5

    def __call__(self, img: Any) -> Any:
        if ops.rand(1) >= self.p:
            return img
        if isinstance(img, Tensor):
            return img.flip(-1)
        return _checked(img, self).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
