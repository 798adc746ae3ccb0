"""Reading the format of PyTorch before 1.6, in which many published weights are kept.

It is five pickles (a signature, a version, facts about the machine, the object, and the keys of
its storages), and then for each storage the number of its elements and its bytes.
"""

from __future__ import annotations

from typing import Any, NoReturn

from ctensor import dtypes
from ctensor._construct import allocate
from ctensor._core import Tensor
from ctensor.serialization._diagnosis import CheckpointError, damaged
from ctensor.serialization._files import Source, read_into
from ctensor.serialization._storages import Place, Reference, Storages, normalize_bools
from ctensor.serialization._unpicklers import MakeUnpickler

SIGNATURE = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")


def read(source: Source, unpickler: MakeUnpickler, place: Place) -> Any:
    if source.path_to_map is not None:
        raise CheckpointError("it has the format of PyTorch before 1.6: leave out mmap=True")
    unclaimed = source.size

    def reserve(reference: Reference) -> Tensor:
        """The bytes come after the object, so its tensors are built first and filled later."""
        nonlocal unclaimed
        unclaimed -= reference.nbytes
        if unclaimed < 0:
            raise CheckpointError("it is cut off: its tensors need more bytes than it has")
        return allocate((reference.nbytes,), dtypes.uint8)

    def fetch(saved: Any) -> Any:
        match saved:
            case ("module", cls, _source_file, _source_code):
                return cls
            case ("storage", dtype, key, location, count, None):
                return storages.fetch(("storage", dtype, key, location, count))
        raise CheckpointError("it refers to a view of a storage, or to something unknown")

    def next_pickle() -> Any:
        return unpickler(source, fetch, {"torch._utils._rebuild_sparse_tensor": _no_sparse}).load()

    storages = Storages(reserve, place)
    _signature, _version, _machine, result, keys = (next_pickle() for _ in range(5))
    is_list = type(keys) is list and all(type(key) is str for key in keys)
    if not is_list or sorted(keys) != sorted(storages.loaded):
        raise damaged("its list of storages is not the one that its tensors need")
    for key in keys:
        _fill(storages.loaded[key].elements, source)
    return result


def _fill(elements: Tensor, source: Source) -> None:
    count = int.from_bytes(source.read(8), "little")
    if count != len(elements):
        raise damaged(f"a storage has {count} elements, not {len(elements)}")
    target = elements.view(dtypes.uint8)
    data = target.cpu()
    read_into(data, source.file)
    normalize_bools(data, elements.dtype)
    if data is not target:
        target.copy_(data)


def _no_sparse(*arguments: object) -> NoReturn:
    raise CheckpointError(
        "ctensor cannot read sparse tensors in the format of PyTorch before 1.6: "
        "save it again with a later PyTorch"
    )
