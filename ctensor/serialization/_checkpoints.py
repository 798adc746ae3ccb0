"""`save` and `load`. A checkpoint is a pickle whose tensors refer to blocks of bytes beside it."""

from __future__ import annotations

import pickle
from functools import partial
from types import ModuleType
from typing import Any

from ctensor.serialization import _archive, _legacy
from ctensor.serialization._diagnosis import CheckpointError, what_it_is
from ctensor.serialization._files import File, reading, writing
from ctensor.serialization._pickler import pickled
from ctensor.serialization._storages import MapLocation, placer
from ctensor.serialization._unpicklers import TrustingUnpickler, WeightsUnpickler


def save(
    obj: object,
    f: File,
    pickle_module: ModuleType = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write `obj` to a path or an open binary file, in a form that PyTorch can load too.

    Tensors that share memory still do when they are loaded, so a small view brings its whole base
    along: `clone()` it first. A path's old file is replaced only once the new one is whole.
    """
    _check_pickle_module(pickle_module)
    if not _use_new_zipfile_serialization:
        raise NotImplementedError(
            "ctensor writes only the zip format: leave out _use_new_zipfile_serialization=False"
        )
    if pickle_protocol in (0, 1):
        raise ValueError(f"pickle_protocol must be 2 or later, not {pickle_protocol}")
    data, storages = pickled(obj, pickle_protocol)
    with writing(f) as file:
        _archive.write(file, data, storages)


def load(
    f: File,
    map_location: MapLocation = None,
    pickle_module: ModuleType | None = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    encoding: str = "utf-8",
    errors: str = "strict",
) -> Any:
    """Read what `save` or PyTorch wrote. A file that cannot be used raises `CheckpointError`.

    Only tensors, plain values and the classes given to `safe_globals` are built, unless
    `weights_only=False`, which lets the file run any code. `map_location` moves the tensors: it is
    a device, a dict such as `{"cuda:1": "cuda:0"}`, or a function of a storage and its saved
    location. With `mmap`, the bytes of a path are read when they are first used, and unchecked.
    `encoding` and `errors` are for strings that Python 2 wrote.
    """
    _check_pickle_module(pickle_module or pickle)
    if weights_only is not None and not isinstance(weights_only, bool):
        raise TypeError(f"weights_only must be True or False, not {weights_only!r}")
    kind = TrustingUnpickler if weights_only is False else WeightsUnpickler
    unpickler, place = partial(kind, encoding=encoding, errors=errors), placer(map_location)
    with reading(f, mmap=bool(mmap)) as source:
        head = source.head()
        if head.startswith(_archive.SIGNATURE):
            return _archive.read(source, unpickler, place)
        if _legacy.SIGNATURE in head[:32]:
            return _legacy.read(source, unpickler, place)
        raise CheckpointError(what_it_is(head))


def _check_pickle_module(module: ModuleType) -> None:
    if module is not pickle:
        raise NotImplementedError(f"pickle_module must be Python's own pickle, not {module!r}")
