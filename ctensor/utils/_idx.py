"""Reading a folder of labelled images in MNIST's format, IDX.

An IDX file holds two zero bytes, a type code, the number of dimensions, each dimension's size as
four big-endian bytes, and then the elements.
"""

from __future__ import annotations

import gzip
import math
import struct
import zlib
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctensor.utils._unpacking import grows_like_a_bomb

_GZIP_SIGNATURE = b"\x1f\x8b"
_UNSIGNED_BYTE = 0x08
_CHUNK_BYTES = 1 << 20


class DataError(Exception):
    """A data file cannot be used. The message is one line, and names the file."""


class Examples(NamedTuple):
    images: NDArray[np.uint8]
    labels: NDArray[np.uint8]


def read_folder(folder: Path) -> tuple[Examples, Examples]:
    """The training examples and the test examples."""
    train_images, train_labels = _find_split(folder, "train")
    test_images, test_labels = _find_split(folder, "t10k")
    train = _read_examples(train_images, train_labels)
    test = _read_examples(test_images, test_labels)
    if test.images.shape[1:] != train.images.shape[1:]:
        raise DataError(
            f"{test_images}: its images have shape {test.images.shape[1:]}, "
            f"but those in {train_images.name} have shape {train.images.shape[1:]}"
        )
    return train, test


def read_split(folder: Path, split: str) -> Examples:
    """The examples of one split: "train" or "t10k"."""
    return _read_examples(*_find_split(folder, split))


def _find_split(folder: Path, split: str) -> tuple[Path, Path]:
    try:
        names = {path.name for path in folder.iterdir() if not path.is_dir()}
    except OSError as error:
        raise DataError(f"{folder}: {error.strerror}") from None
    return _find(folder, names, f"{split}-images", 3), _find(folder, names, f"{split}-labels", 1)


def _find(folder: Path, names: set[str], stem: str, dims: int) -> Path:
    spellings = [f"{stem}{mark}idx{dims}-ubyte{end}" for mark in "-." for end in ("", ".gz")]
    for name in spellings:
        if name in names:
            return folder / name
    raise DataError(f"{folder / spellings[0]}: no such file, with or without .gz")


def _read_examples(images_path: Path, labels_path: Path) -> Examples:
    images, labels = _read_array(images_path, 3), _read_array(labels_path, 1)
    if len(images) != len(labels):
        raise DataError(
            f"{labels_path}: it has {len(labels)} labels, "
            f"but {images_path.name} has {len(images)} images"
        )
    return Examples(images, labels)


def _read_array(path: Path, dims: int) -> NDArray[np.uint8]:
    try:
        with path.open("rb") as file:
            # Browsers often unpack a download and keep its name, so the name is not trusted.
            compressed = file.peek(2).startswith(_GZIP_SIGNATURE)
            return _parse(gzip.GzipFile(fileobj=file) if compressed else file, path, dims)
    except EOFError:
        raise DataError(f"{path}: the file is cut off") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"{path}: the compressed data is corrupt ({error})") from None
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None


def _parse(file: BufferedIOBase, path: Path, dims: int) -> NDArray[np.uint8]:
    signature = file.read(4)
    if not signature:
        raise DataError(f"{path}: the file is empty")
    if not bytes([0, 0, _UNSIGNED_BYTE, dims]).startswith(signature):
        raise DataError(f"{path}: not an IDX file of {'labels' if dims == 1 else 'images'}")
    shape = struct.unpack(f">{dims}I", _read_exactly(file, 4 * dims))
    if 0 in shape:
        raise DataError(f"{path}: the file holds no data, since its shape is {shape}")
    count = math.prod(shape)
    if isinstance(file, gzip.GzipFile) and grows_like_a_bomb(path.stat().st_size, count):
        raise DataError(
            f"{path}: it is cut off, or would unpack to {count} bytes like a gzip bomb. "
            "If you trust it, unpack it first"
        )
    elements = _read_exactly(file, count)
    if file.read(1):
        raise DataError(f"{path}: the file holds more data than its shape {shape} calls for")
    return np.frombuffer(elements, np.uint8).reshape(shape)


def _read_exactly(file: BufferedIOBase, count: int) -> bytearray:
    """Read in chunks, so that a wrong count takes no more memory than the file really fills."""
    data = bytearray()
    while len(data) < count:
        chunk = file.read(min(count - len(data), _CHUNK_BYTES))
        if not chunk:
            raise EOFError
        data += chunk
    return data
