"""`jit.save` and `jit.load`. docs/files.md describes the format, which later releases must read."""

from __future__ import annotations

import json
import struct
import zlib
from collections.abc import Mapping, MutableMapping
from typing import IO, Any

from ctensor import dtypes
from ctensor._construct import allocate
from ctensor._core import Tensor
from ctensor.jit._tracing import manifest
from ctensor.jit._tracing.traced import TracedModule
from ctensor.jit.ir import IRError
from ctensor.serialization import _archive
from ctensor.serialization._diagnosis import (
    TRACE_SIGNATURE,
    CheckpointError,
    cut_off,
    damaged,
    what_it_is,
)
from ctensor.serialization._files import File, Source, read_into, reading, writing
from ctensor.serialization._storages import MapLocation, placer

VERSION = 1

_VERSION = struct.Struct("<I")
_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")

_MALFORMED = (AttributeError, LookupError, RecursionError, SyntaxError, TypeError, ValueError)


def save(m: TracedModule, f: File, _extra_files: Mapping[str, str | bytes] | None = None) -> None:
    """Write a trace, with its weights, to a path or an open binary file.

    A path's old file is replaced only once the new one is whole. `_extra_files` are stored with it.
    """
    if not isinstance(m, TracedModule) or not m._traces:
        raise TypeError(
            f"jit.save() takes what jit.trace() returned, not a {type(m).__name__}: trace it first"
        )
    description, blocks = manifest.describe(m, _extra_files or {})
    with writing(f) as file:
        file.write(TRACE_SIGNATURE + _VERSION.pack(VERSION))
        _write_record(file, json.dumps(description).encode())
        for block in blocks:
            _write_record(file, block.cpu().numpy().data)


def load(
    f: File, map_location: MapLocation = None, _extra_files: MutableMapping[str, Any] | None = None
) -> TracedModule:
    """Read what `jit.save` wrote, without running any code from it.

    `map_location` and the errors are those of `ctensor.load`. Each key of `_extra_files` is given
    the bytes that were saved under it.
    """
    place = placer(map_location)
    with reading(f) as source:
        _check_start(source)
        text = _read_record(source).numpy().tobytes()
        try:
            return manifest.build(
                json.loads(text), lambda: _read_record(source), place, _extra_files or {}
            )
        except IRError as error:
            raise CheckpointError(f"this release cannot run its graph: {error}") from error
        except _MALFORMED as error:
            raise damaged(f"its manifest is malformed ({error!r})") from error


def _check_start(source: Source) -> None:
    head = source.head()
    if head.startswith(_archive.SIGNATURE):
        _archive.check(source)
        raise CheckpointError("it is a checkpoint, which holds no graph: use ctensor.load")
    if not head.startswith(TRACE_SIGNATURE):
        is_cut_off = head and TRACE_SIGNATURE.startswith(head)
        raise cut_off() if is_cut_off else CheckpointError(what_it_is(head, "a saved trace"))
    source.read(len(TRACE_SIGNATURE))
    (version,) = _VERSION.unpack(source.read(_VERSION.size))
    if not 1 <= version <= VERSION:
        raise CheckpointError(
            f"it is in version {version} of the format, and this release reads up to {VERSION}: "
            "upgrade ctensor"
        )


def _write_record(file: IO[bytes], data: bytes | memoryview) -> None:
    file.write(_LENGTH.pack(len(data)))
    file.write(data)
    file.write(_CHECKSUM.pack(zlib.crc32(data)))


def _read_record(source: Source) -> Tensor:
    (length,) = _LENGTH.unpack(source.read(_LENGTH.size))
    if length > source.end - source.file.tell():
        raise cut_off()
    data = allocate((length,), dtypes.uint8)
    read_into(data, source.file)
    if source.read(_CHECKSUM.size) != _CHECKSUM.pack(zlib.crc32(data.numpy().data)):
        raise damaged("a checksum does not match")
    return data
