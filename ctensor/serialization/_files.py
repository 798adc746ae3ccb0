"""Opening what `save` and `load` are given: a path, or a file that is already open."""

from __future__ import annotations

import errno
import io
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, TypeAlias

from ctensor._core import Tensor
from ctensor.serialization._diagnosis import CheckpointError, cut_off

Path: TypeAlias = str | os.PathLike[str]
File: TypeAlias = Path | IO[bytes]

# Small enough to stay in the cache between being checksummed and being copied.
CHUNK_BYTES = 1 << 20


class Source:
    """A file that is being read. It refuses a read that the rest of the file cannot fill."""

    def __init__(self, file: IO[bytes], path_to_map: Path | None) -> None:
        self.file, self.path_to_map = file, path_to_map
        self.start = file.tell()
        file.seek(0, os.SEEK_END)
        self.end = file.tell()
        self.size = self.whole_size = self.end - self.start
        file.seek(self.start)

    def part(self, unpacked: bytes) -> Source:
        """One record of this archive. Its `whole_size` also counts the records that it refers to."""
        part = Source(io.BytesIO(unpacked), None)
        part.whole_size += self.size
        return part

    def head(self) -> bytes:
        """Enough of the start to tell what kind of file this is."""
        self.file.seek(self.start)
        head = self.file.read(512)
        self.file.seek(self.start)
        return head

    def read(self, count: int) -> bytes:
        if not 0 <= count <= self.end - self.file.tell():
            raise cut_off()
        return self.file.read(count)

    def readline(self) -> bytes:
        line = self.file.readline()
        if not line.endswith(b"\n"):
            raise cut_off()
        return line


def read_into(target: Tensor, file: IO[bytes]) -> None:
    """Fill a vector of bytes, without ever holding a second copy of it."""
    memory = target.numpy().data
    while memory:
        chunk = file.read(min(len(memory), CHUNK_BYTES))
        if not chunk:
            raise cut_off()
        memory[: len(chunk)] = chunk
        memory = memory[len(chunk) :]


def _checked(f: Any, method: str) -> IO[bytes]:
    if isinstance(f, io.TextIOBase):
        raise TypeError(f"the file is open as text: open it with mode '{method[0]}b'")
    if not hasattr(f, method):
        raise TypeError(f"expected a path or an open binary file, not {type(f).__name__}")
    file: IO[bytes] = f
    return file


@contextmanager
def reading(f: File, mmap: bool = False) -> Iterator[Source]:
    """Open `f`, and put its name in front of any `CheckpointError`."""
    with ExitStack() as stack:
        path = f if isinstance(f, (str, os.PathLike)) else None
        file = _checked(f, "read") if path is None else stack.enter_context(open(path, "rb"))
        name = getattr(file, "name", None)
        if mmap and (path is None or not file.seekable()):
            raise ValueError("mmap=True needs the path of a regular file")
        if not (hasattr(file, "seekable") and file.seekable()):
            file = io.BytesIO(file.read())
        try:
            yield Source(file, path if mmap else None)
        except CheckpointError as error:
            error.args = (f"cannot load {repr(name) if name else 'the file'}: {error}",)
            raise


@contextmanager
def writing(f: File) -> Iterator[IO[bytes]]:
    if not isinstance(f, (str, os.PathLike)):
        yield _checked(f, "write")
    else:
        with _replacing(f) if _is_replaceable(f) else open(f, "wb") as file:
            yield file


def _is_replaceable(path: Path) -> bool:
    """False for a device, a pipe, a folder, or a descriptor whose file has no name."""
    if os.path.exists(path):
        return os.path.isfile(os.path.realpath(path))
    return bool(os.path.basename(path))


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write beside `path`, and rename over it only once everything is on the disk."""
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    old = os.stat(target) if os.path.lexists(target) else None
    if old and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    draft = os.path.join(folder, f".saving-{os.urandom(8).hex()}")
    try:
        # Nobody who could not read the old file may get a look at the new one.
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            if old:
                _copy_access(old, descriptor)
            os.fsync(descriptor)
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.errno and error.filename in (None, draft):
            error.filename = os.fspath(path)
        raise
    _sync_folder(folder)


def _copy_access(old: os.stat_result, descriptor: int) -> None:
    # Most users may not give a file away, and some file systems have no owners or modes.
    for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


def _sync_folder(folder: str) -> None:
    """Make a rename outlast a power cut, on the file systems that allow it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
