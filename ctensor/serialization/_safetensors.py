"""The safetensors format, through the library of that name: a flat dict of tensors, and no code."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from importlib import import_module
from types import ModuleType

from ctensor import dtypes
from ctensor._construct import allocate
from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.serialization import _archive
from ctensor.serialization._diagnosis import CheckpointError, damaged, what_it_is
from ctensor.serialization._files import File, Path, Source, read_into, reading, writing
from ctensor.serialization._storages import normalize_bools

_DTYPES = {
    "BOOL": dtypes.bool, "U8": dtypes.uint8, "I8": dtypes.int8, "I16": dtypes.int16,
    "I32": dtypes.int32, "I64": dtypes.int64, "F16": dtypes.float16, "BF16": dtypes.bfloat16,
    "F32": dtypes.float32, "F64": dtypes.float64,
}  # fmt: skip


def _library() -> ModuleType:
    try:
        return import_module("safetensors")
    except ModuleNotFoundError as error:
        error.add_note("Install it with: pip install safetensors")
        raise


def save_safetensors(
    tensors: Mapping[str, Tensor], filename: File, metadata: Mapping[str, str] | None = None
) -> None:
    """Write named tensors. The format has no views, so tied weights are each written in full.

    A path's old file is replaced only once the new one is whole.
    """
    library = _library()
    if not isinstance(tensors, Mapping):
        raise TypeError(f"expected a dict of tensors, not a {type(tensors).__name__}")
    for name, tensor in tensors.items():
        if not isinstance(name, str) or name == "__metadata__":
            raise TypeError(f"safetensors cannot hold a tensor named {name!r}")
        if not isinstance(tensor, Tensor) or tensor.is_sparse:
            raise TypeError(f"safetensors holds only strided tensors, and {name!r} is not one")
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    specs = {
        name: library.TensorSpec(
            dtype=tensor.dtype.name,
            shape=tensor.shape,
            data_ptr=tensor.data_ptr(),
            data_len=tensor.numel() * tensor.dtype.itemsize,
        )
        for name, tensor in packed.items()
    }
    data = library.serialize(specs, None if metadata is None else dict(metadata))
    with writing(filename) as file:
        file.write(data)


def load_safetensors(filename: Path, device: Device | str = "cpu") -> dict[str, Tensor]:
    """Read the named tensors of a safetensors file onto a device."""
    with reading(os.fspath(filename)) as source:
        entries = _entries(filename, source)
        # The library has checked that the tensors fill the end of the file, with no gaps.
        source.file.seek(source.end - sum(_nbytes(*entry) for entry in entries.values()))
        return {name: _read(*entry, source).to(device) for name, entry in entries.items()}


def _entries(filename: Path, source: Source) -> dict[str, tuple[DType, list[int]]]:
    """Each tensor's dtype and shape, in the file's order. The library cannot give bfloat16 data."""
    library, entries = _library(), {}
    try:
        with library.safe_open(filename, framework="numpy") as file:
            for name in file.offset_keys():
                header = file.get_slice(name)
                if header.get_dtype() not in _DTYPES:
                    raise CheckpointError(
                        f"{name!r} has the dtype {header.get_dtype()}, which ctensor does not provide"
                    )
                entries[name] = _DTYPES[header.get_dtype()], header.get_shape()
    except library.SafetensorError as error:
        head = source.head()
        if head.startswith(_archive.SIGNATURE):
            raise CheckpointError("it is a zip file, such as `save` writes: use `load`") from None
        if head[8:9] != b"{":
            raise CheckpointError(what_it_is(head, "a safetensors file")) from None
        raise CheckpointError(f"it is cut off or damaged ({error})") from None
    return entries


def _nbytes(dtype: DType, shape: list[int]) -> int:
    return math.prod(shape) * dtype.itemsize


def _read(dtype: DType, shape: list[int], source: Source) -> Tensor:
    data = allocate((_nbytes(dtype, shape),), dtypes.uint8)
    read_into(data, source.file)
    normalize_bools(data, dtype)
    try:
        return data.view(dtype).view(shape).detach()
    except (OverflowError, RuntimeError, ValueError) as error:
        raise damaged(f"a tensor's shape is out of range ({error})") from None
