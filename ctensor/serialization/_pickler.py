"""Pickling an object under PyTorch's names, with the bytes of its tensors set aside."""

from __future__ import annotations

import io
import pickle
from types import FunctionType
from typing import Any, ClassVar

from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.layouts import Layout
from ctensor.nn.modules._registry import Registry
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter
from ctensor.ops.raw_memory import UntypedStorage
from ctensor.serialization import _tensors
from ctensor.serialization._names import pytorch_name
from ctensor.serialization._storages import STORAGE_TYPES

_OUR_REDUCERS = (Tensor.__reduce_ex__, Parameter.__reduce_ex__)


def pickled(value: object, protocol: int) -> tuple[bytes, list[UntypedStorage]]:
    """The pickle, and the storages to which it refers by their positions in the list."""
    file = io.BytesIO()
    pickler = _Pickler(file, protocol)
    pickler.dump(value)
    return file.getvalue(), pickler.storages


# The compiled pickler cannot be made to write a name that it cannot import.
class _Pickler(pickle._Pickler):
    def __init__(self, file: io.BytesIO, protocol: int) -> None:
        super().__init__(file, protocol)
        self.storages: list[UntypedStorage] = []
        self._keys: dict[tuple[object, ...], str] = {}

    def persistent_id(self, obj: Any) -> Any:
        if not isinstance(obj, UntypedStorage):
            return None
        count = obj.nbytes() // obj.dtype.itemsize
        identity = obj.device, obj.data_ptr(), count, obj.dtype
        if identity not in self._keys:
            self._keys[identity] = str(len(self.storages))
            self.storages.append(obj)
        return "storage", STORAGE_TYPES[obj.dtype], self._keys[identity], str(obj.device), count

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor) and type(obj).__reduce_ex__ in _OUR_REDUCERS:
            return _tensors.describe(obj)
        if isinstance(obj, Size):
            return Size, (tuple(obj),)
        if isinstance(obj, Layout):
            return _tensors.layout_named, (str(obj),)
        if isinstance(obj, Module):
            return _describe_module(obj)
        return NotImplemented

    def save_global(self, obj: Any, name: str | None = None) -> None:
        renamed = pytorch_name(obj)
        if renamed is None:
            super().save_global(obj, name)  # type: ignore[misc]
        else:
            self.write(pickle.GLOBAL + "{}\n{}\n".format(*renamed).encode())  # type: ignore[attr-defined]
            self.memoize(obj)  # type: ignore[attr-defined]

    dispatch: ClassVar[dict[type, Any]] = {**pickle._Pickler.dispatch, FunctionType: save_global}


def _describe_module(module: Module) -> Any:
    match module.__reduce_ex__(2):
        case (build, arguments, dict(state), *rest) if "_modules" in state:
            plain = {
                name: dict(value) if isinstance(value, Registry) else value
                for name, value in state.items()
            }
            return build, arguments, plain, *rest
        case description:
            return description
