"""A traced module as JSON, which refers by number to the blocks of bytes that follow it."""

from __future__ import annotations

import base64
import collections
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

from ctensor import _trees, dtypes
from ctensor._core import Tensor
from ctensor._size import Size
from ctensor.jit._text.parser import parse_ir
from ctensor.jit._tracing.traced import Trace, TracedModule
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter
from ctensor.ops.raw_memory import UntypedStorage
from ctensor.serialization._diagnosis import CheckpointError, damaged
from ctensor.serialization._storages import Place, TypedStorage, normalize_bools
from ctensor.serialization._tensors import rebuild_tensor

Json = dict[str, Any]

_DTYPES = {dtype.name: dtype for dtype in dtypes.ALL}
# Python compiles code for a named tuple, at a cost of kilobytes for each field.
_MOST_FIELDS = 1000


def describe(module: TracedModule, extras: Mapping[str, str | bytes]) -> tuple[Json, list[Tensor]]:
    writer = _Writer()
    return {
        "module": writer.module(module),
        "methods": {name: writer.trace(trace) for name, trace in module._traces.items()},
        "tensors": writer.tensors,
        "storages": writer.storages,
        "extra_files": {
            name: base64.b64encode(data.encode() if isinstance(data, str) else data).decode()
            for name, data in extras.items()
        },
    }, writer.blocks


class _Writer:
    """Lists each tensor, and each block of memory, once: so what is shared stays shared."""

    def __init__(self) -> None:
        self.tensors: list[Json] = []
        self.storages: list[Json] = []
        self.blocks: list[Tensor] = []
        self._numbers: dict[object, int] = {}

    def module(self, module: Module) -> Json:
        return {
            "name": module._get_name(),
            "training": module.training,
            "parameters": _each(self.tensor, module._parameters),
            "buffers": _each(self.tensor, module._buffers),
            "non_persistent": sorted(module._non_persistent_buffers_set),
            "modules": _each(self.module, module._modules),
        }

    def trace(self, trace: Trace) -> Json:
        return {
            "graph": str(trace.graph),
            "inputs": {name: _describe_tree(tree) for name, tree in trace.inputs.items()},
            "outputs": _describe_tree(trace.outputs),
            "held": [x if isinstance(x, str) else self.tensor(x) for x in trace.held],
            "training": trace.training,
        }

    def tensor(self, tensor: Tensor) -> int:
        if id(tensor) not in self._numbers:
            self._numbers[id(tensor)] = len(self.tensors)
            self.tensors.append(
                {
                    "storage": self.storage(tensor),
                    "offset": tensor.storage_offset(),
                    "sizes": tensor.shape,
                    "strides": tensor.stride(),
                    "requires_grad": tensor.requires_grad,
                    "is_parameter": isinstance(tensor, Parameter),
                }
            )
        return self._numbers[id(tensor)]

    def storage(self, tensor: Tensor) -> int:
        storage = tensor.untyped_storage()
        identity = tensor.device, storage.data_ptr(), storage.nbytes(), tensor.dtype
        if identity not in self._numbers:
            self._numbers[identity] = len(self.storages)
            self.storages.append({"dtype": tensor.dtype.name, "device": str(tensor.device)})
            self.blocks.append(storage._bytes)
        return self._numbers[identity]


def _each(convert: Callable[[Any], Any], members: Mapping[str, Any]) -> Json:
    return {name: None if x is None else convert(x) for name, x in members.items()}


def _describe_tree(tree: Any) -> Any:
    if isinstance(tree, Size):
        return {"tensor": tree}
    if isinstance(tree, dict):
        return {"dict": [list(map(_describe_tree, item)) for item in tree.items()]}
    if isinstance(tree, (tuple, list)):
        items = list(map(_describe_tree, tree))
        if hasattr(tree, "_fields"):
            fields = _checked_fields(tree._fields)
            return {"namedtuple": type(tree).__name__, "fields": fields, "items": items}
        return {"tuple": items} if isinstance(tree, tuple) else items
    if tree is not None and not isinstance(tree, (int, float, str)):
        raise TypeError(f"jit.save() cannot store a dict whose key is a {type(tree).__name__}")
    return tree


def _checked_fields(fields: Sequence[str]) -> Sequence[str]:
    if len(fields) > _MOST_FIELDS:
        raise ValueError(f"a named tuple in a saved trace has at most {_MOST_FIELDS} fields")
    return fields


def _build_tree(tree: Any) -> Any:
    match tree:
        case {"tensor": sizes}:
            return Size(sizes)
        case {"dict": items}:
            return dict(_build_tree(items))
        case {"namedtuple": str(name), "fields": list(fields), "items": items}:
            names = _checked_fields(fields)
            return collections.namedtuple(name, names, rename=True)(*_build_tree(items))
        case {"tuple": items}:
            return tuple(_build_tree(items))
        case dict():
            raise damaged("the structure of an input or output is malformed")
    return list(map(_build_tree, tree)) if isinstance(tree, list) else tree


def build(
    manifest: Json, next_block: Callable[[], Tensor], place: Place, extras: MutableMapping[str, Any]
) -> TracedModule:
    storages = [_build_storage(entry, next_block(), place) for entry in manifest["storages"]]
    tensors = [_build_tensor(entry, storages) for entry in manifest["tensors"]]
    module = _build_module(manifest["module"], tensors)
    for name, entry in manifest["methods"].items():
        module._add_trace(name, _build_trace(entry, module, tensors))
    for name in extras:
        if name not in manifest["extra_files"]:
            raise CheckpointError(f"it has no extra file named {name!r}")
        extras[name] = base64.b64decode(manifest["extra_files"][name])
    return module


def _build_storage(entry: Json, block: Tensor, place: Place) -> TypedStorage:
    dtype = _DTYPES[entry["dtype"]]
    normalize_bools(block, dtype)
    return TypedStorage.of(place(UntypedStorage._over(block), entry["device"]), dtype)


def _build_tensor(entry: Json, storages: list[TypedStorage]) -> Tensor:
    storage = storages[entry["storage"]]
    if entry["requires_grad"] and not storage.dtype.is_floating_point:
        raise damaged(f"a tensor of {storage.dtype} is said to require grad")
    data = rebuild_tensor(storage, entry["offset"], entry["sizes"], entry["strides"])
    kind = Parameter if entry["is_parameter"] else Tensor
    return Tensor._make_subclass(kind, data, entry["requires_grad"])


def _build_module(entry: Json, tensors: list[Tensor]) -> TracedModule:
    module = TracedModule(str(entry["name"]))
    module.training = bool(entry["training"])
    module._non_persistent_buffers_set.update(entry["non_persistent"])
    members: list[tuple[MutableMapping[str, Any], Json]] = [
        (module._parameters, _each(tensors.__getitem__, entry["parameters"])),
        (module._buffers, _each(tensors.__getitem__, entry["buffers"])),
        (module._modules, _each(lambda child: _build_module(child, tensors), entry["modules"])),
    ]
    for registry, by_name in members:
        for name, member in by_name.items():
            if "." in name:  # A trace finds its tensors by following dotted names.
                raise damaged(f"a module has an attribute named {name!r}")
            if name not in ("graph", "save") and hasattr(module, name):
                raise damaged(f"a module has two attributes named {name!r}")
            registry[name] = member
    return module


def _build_trace(entry: Json, module: Module, tensors: list[Tensor]) -> Trace:
    graph = parse_ir(entry["graph"])
    inputs = {name: _build_tree(tree) for name, tree in entry["inputs"].items()}
    outputs = _build_tree(entry["outputs"])
    held = [x if isinstance(x, str) else tensors[x] for x in entry["held"]]
    members = dict(module.named_parameters(remove_duplicate=False))
    names = members.keys() | dict(module.named_buffers(remove_duplicate=False))
    given = sum(isinstance(leaf, Size) for leaf in _trees.leaves(inputs))
    counts = given + len(held), len(_trees.leaves(outputs))
    if counts != (len(graph.inputs), len(graph.outputs)) or not names.issuperset(
        x for x in held if isinstance(x, str)
    ):
        raise damaged("a graph does not fit its inputs and outputs")
    return Trace(graph, inputs, outputs, held, list(entry["training"]))
