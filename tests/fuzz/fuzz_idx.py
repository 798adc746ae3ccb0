"""An IDX file gives the array that it describes, or a `DataError` of one line that names it.

An input's first byte says whether it is a file of images or of labels, and whether to compress it.
"""

import gzip
import struct
from pathlib import Path

from file_forms import on_disk

from ctensor.utils._idx import DataError, _read_array


def header(shape):
    return struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape)


def seeds():
    files = [header((2, 2, 3)) + bytes(range(12)), header((3,)) + bytes(3)]
    files += [gzip.compress(file) for file in files]
    return [bytes([form]) + file for form in range(4) for file in files]


def check(data):
    form, content = sum(data[:1]), data[1:]
    stored = gzip.compress(content, 1) if form & 2 else content
    path = Path(on_disk(stored))
    try:
        array = _read_array(path, 3 if form & 1 else 1)
    except DataError as error:
        assert str(error).startswith(f"{path}: ") and "\n" not in str(error)
    else:
        unpacked = gzip.decompress(stored) if stored.startswith(b"\x1f\x8b") else stored
        assert header(array.shape) + array.tobytes() == unpacked
