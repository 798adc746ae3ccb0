"""PyTorch's format: a zip file with one folder, which holds `data.pkl` and `data/<key>`."""

from __future__ import annotations

import struct
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from ctensor import dtypes
from ctensor._construct import allocate
from ctensor._core import Tensor
from ctensor.ops.raw_memory import UntypedStorage
from ctensor.serialization._diagnosis import CheckpointError, damaged
from ctensor.serialization._files import CHUNK_BYTES, Source, read_into
from ctensor.serialization._storages import Place, Reference, Storages, normalize_bools
from ctensor.serialization._unpicklers import MakeUnpickler
from ctensor.utils._unpacking import grows_like_a_bomb

SIGNATURE = b"PK\x03\x04"

# Each record starts at a multiple of this, so that a mapped file's elements are aligned.
_ALIGNMENT = 64
_PADDING_FIELD = struct.Struct("<2sH")
_LOCAL_HEADER = struct.Struct("<26xHH")

# One byte of a pickle can become an object of hundreds.
_HARMLESS_PICKLE_BYTES = 1 << 20

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)


class _Stream:
    """Hides `seek` from zipfile, which then writes pipes, devices and files all alike."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def write(self, data: bytes) -> int:
        self._file.write(data)
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        self._file.flush()


def write(file: IO[bytes], pickle: bytes, storages: list[UntypedStorage]) -> None:
    stream = _Stream(file)
    with zipfile.ZipFile(cast(IO[bytes], stream), "w") as archive:

        def add(name: str, data: bytes | memoryview) -> None:
            info, is_large = zipfile.ZipInfo(f"archive/{name}"), len(data) > 1 << 30
            info.CRC = 0
            end = stream.tell() + len(info.FileHeader(is_large)) + _PADDING_FIELD.size
            gap = -end % _ALIGNMENT
            info.extra = _PADDING_FIELD.pack(b"FB", gap) + bytes(gap)
            with archive.open(info, "w", force_zip64=is_large) as record:
                for start in range(0, len(data), CHUNK_BYTES):
                    record.write(data[start : start + CHUNK_BYTES])

        add("data.pkl", pickle)
        add("byteorder", sys.byteorder.encode())
        for key, storage in enumerate(storages):
            add(f"data/{key}", storage.cpu()._bytes.numpy().data)
        add("version", b"3\n")


def read(source: Source, unpickler: MakeUnpickler, place: Place) -> Any:
    archive = _Archive(source)
    storages = Storages(archive.bytes_of, place)
    return unpickler(source.part(archive.read("data.pkl")), storages.fetch).load()


def check(source: Source) -> None:
    """Raise the error that `read` would for a zip file that is not a checkpoint."""
    _Archive(source)


class _Archive:
    def __init__(self, source: Source) -> None:
        self._source = source
        try:
            self._zip = zipfile.ZipFile(source.file)
        except _ZIP_ERRORS as error:
            raise CheckpointError(
                "it is cut off, or its end is damaged: the zip file's list of contents is missing "
                "or unreadable. An interrupted save or download does this"
            ) from error
        self._records = {info.filename.partition("/")[2]: info for info in self._zip.infolist()}
        self._check_kind()
        self._check_sizes()
        if "byteorder" in self._records and self.read("byteorder") != sys.byteorder.encode():
            raise CheckpointError("it was saved on a machine with another byte order")
        self._mapped = None
        if source.path_to_map is not None:
            self._mapped = UntypedStorage.from_file(source.path_to_map, nbytes=source.size)

    def _check_kind(self) -> None:
        if "constants.pkl" in self._records:
            raise CheckpointError(
                "it is a TorchScript program, which torch.jit.save wrote and only PyTorch can run: "
                "save the model's state_dict there, and load that"
            )
        if "data.pkl" not in self._records:
            names = self._zip.namelist()
            if all(name.endswith(".npy") for name in names):
                raise CheckpointError("it is a NumPy .npz archive: use numpy.load")
            raise CheckpointError(f"it is a zip file with no data.pkl, but {names[:3]}: unpack it")

    def _check_sizes(self) -> None:
        records, source = self._zip.infolist(), self._source
        if min(info.header_offset for info in records) != source.start:
            raise damaged("its contents are misplaced, as when two checkpoints share one file")
        for info in records:
            is_stored = info.compress_type == zipfile.ZIP_STORED
            if info.flag_bits & 1 or not (is_stored or info.compress_type == zipfile.ZIP_DEFLATED):
                raise CheckpointError(f"{info.filename} is encrypted or unusually compressed")
            if info.header_offset + info.compress_size + _LOCAL_HEADER.size > source.end or (
                is_stored and info.file_size != info.compress_size
            ):
                raise damaged(f"{info.filename} claims more bytes than it has")
        unpacked = sum(info.file_size for info in records)
        if grows_like_a_bomb(source.size, unpacked) or grows_like_a_bomb(
            source.size, self._records["data.pkl"].file_size, _HARMLESS_PICKLE_BYTES
        ):
            raise CheckpointError(
                f"its {source.size} bytes would unpack to {unpacked}, like a zip bomb. "
                "If you trust it, pack it again without compression"
            )

    @contextmanager
    def _open(self, info: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
        # PyTorch can be told to write 0 for a checksum, and zipfile checks only one that is there.
        if getattr(info, "CRC", None) == 0:
            del info.CRC
        try:
            with self._zip.open(info) as record:
                yield record
        except _ZIP_ERRORS as error:
            raise damaged(str(error) or f"{info.filename} ends early") from error

    def read(self, name: str) -> bytes:
        with self._open(self._records[name]) as record:
            return record.read(self._records[name].file_size)

    def bytes_of(self, reference: Reference) -> Tensor:
        info = self._records.get(f"data/{reference.key}")
        if info is None:
            raise damaged(f"the record data/{reference.key} is missing")
        if info.file_size != reference.nbytes:
            raise damaged(f"{info.filename} has {info.file_size} bytes, not {reference.nbytes}")
        with self._open(info) as record:
            if self._mapped is None:
                data = allocate((info.file_size,), dtypes.uint8)
                read_into(data, record)
            else:
                data = self._mapped[self._span(info, reference.dtype.itemsize)]._bytes
        normalize_bools(data, reference.dtype)
        return data

    def _span(self, info: zipfile.ZipInfo, itemsize: int) -> slice:
        self._source.file.seek(info.header_offset)
        name_and_extra = _LOCAL_HEADER.unpack(self._source.read(_LOCAL_HEADER.size))
        start = info.header_offset + _LOCAL_HEADER.size + sum(name_and_extra)
        if info.compress_type != zipfile.ZIP_STORED or start % itemsize:
            raise CheckpointError("its records are compressed or unaligned: leave out mmap=True")
        if start + info.file_size > self._source.end:
            raise damaged(f"{info.filename} claims more bytes than it has")
        return slice(start, start + info.file_size)
