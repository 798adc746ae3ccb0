"""MNIST and its look-alikes, from files that are already on the disk."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from PIL import Image

from ctensor._interop import from_numpy
from ctensor.utils._idx import DataError, read_split
from ctensor.utils.data import Dataset

__all__ = ["MNIST", "FashionMNIST"]

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


class MNIST(Dataset[tuple[Any, Any]]):
    """Pairs of a PIL image and a label, from the IDX files, gzipped or not, in `root/MNIST/raw`.

    Nothing is ever downloaded: `download=True` is accepted when the files are there.
    """

    classes: ClassVar[list[str]] = [f"{digit} - {name}" for digit, name in enumerate(_DIGITS)]

    def __init__(
        self,
        root: str | os.PathLike[str],
        train: bool = True,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[Any], Any] | None = None,
        download: bool = False,
    ) -> None:
        self.root, self.train = os.path.expanduser(root), train
        self.transform, self.target_transform = transform, target_transform
        split = "train" if train else "t10k"
        try:
            examples = read_split(Path(self.raw_folder), split)
        except DataError as error:
            raise RuntimeError(
                f"Dataset not found or not usable: {error}. ctensor downloads nothing: put "
                f"{split}-images-idx3-ubyte.gz and {split}-labels-idx1-ubyte.gz in {self.raw_folder}"
            ) from None
        self.data, self.targets = from_numpy(examples.images), from_numpy(examples.labels).long()

    @property
    def raw_folder(self) -> str:
        return os.path.join(self.root, type(self).__name__, "raw")

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.classes)}

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        image, target = Image.fromarray(self.data[index].numpy()), int(self.targets[index])
        return (
            image if self.transform is None else self.transform(image),
            target if self.target_transform is None else self.target_transform(target),
        )

    def __repr__(self) -> str:
        return (
            f"Dataset {type(self).__name__}\n    Number of datapoints: {len(self)}\n"
            f"    Root location: {self.root}\n    Split: {'Train' if self.train else 'Test'}"
        )


class FashionMNIST(MNIST):
    """Pictures of clothes, in `root/FashionMNIST/raw`."""

    classes: ClassVar[list[str]] = [
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
        "Ankle boot",
    ]  # fmt: skip
