"""Collectives of Python objects. They are pickled, so the ranks must trust one another."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from typing import Any

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.distributed._group import (
    Group,
    ProcessGroup,
    group_to_join,
    root_in,
    start_collective,
)
from ctensor.distributed._memory import blank
from ctensor.distributed._transfers import (
    broadcast_each,
    gather_here,
    gather_on_all,
    receive_each,
    scatter_from_here,
    send_each,
)
from ctensor.distributed._work import Steps


def all_gather_object(object_list: list[Any], obj: Any, group: Group = None) -> None:
    """Fill `object_list` with each rank's `obj`."""
    if members := group_to_join(group, "all_gather_object"):
        _check_length("object_list", object_list, members.size())
        object_list[:] = gather_objects_on_all(members, "all_gather_object", obj)


def gather_object(
    obj: Any,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: Group = None,
    group_dst: int | None = None,
) -> None:
    """Fill the `object_gather_list` of rank `dst`, by default 0, with each rank's `obj`."""
    if not (members := group_to_join(group, "gather_object")):
        return
    root = root_in(members, "dst", dst, group_dst)
    if root == members.rank():
        _check_length("object_gather_list", object_gather_list, members.size())
    elif object_gather_list:
        raise ValueError("only the destination rank may give an object_gather_list")
    run, own = _runner(members, "gather_object", f"dst={members._ranks[root]}"), _pickled(obj)
    lengths = blank(members.size(), dtypes.int64)
    run(gather_on_all(members, list(lengths), _lengths([own])))
    if object_gather_list:
        pickles = _room_for(lengths)
        run(gather_here(members, pickles, own))
        object_gather_list[:] = map(_unpickled, pickles)
    else:
        run(send_each(members, {root: own}))


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: Device | str | None = None,
    group_src: int | None = None,
) -> None:
    """Fill `object_list` from that of rank `src`, by default 0. `device` changes nothing."""
    if not (members := group_to_join(group, "broadcast_object_list")):
        return
    root = root_in(members, "src", src, group_src)
    details = f"{len(object_list)} objects, src={members._ranks[root]}"
    run = _runner(members, "broadcast_object_list", details)
    if root == members.rank():
        data = _pickled(list(object_list))
        run(broadcast_each(members, {root: _lengths([data])}))
        run(broadcast_each(members, {root: data}))
    else:
        length = blank(1, dtypes.int64)
        run(broadcast_each(members, {root: length}))
        (data,) = _room_for(length)
        run(broadcast_each(members, {root: data}))
        object_list[:] = _unpickled(data)


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: Sequence[Any] | None = None,
    src: int | None = None,
    group: Group = None,
    group_src: int | None = None,
) -> None:
    """Put input i of rank `src`, by default 0, first in the output list of rank i."""
    if not (members := group_to_join(group, "scatter_object_list")):
        return
    root = root_in(members, "src", src, group_src)
    if not scatter_object_output_list:
        raise ValueError("scatter_object_output_list must have room for one object")
    run = _runner(members, "scatter_object_list", f"src={members._ranks[root]}")
    length = blank(1, dtypes.int64)
    if root == members.rank():
        _check_length("scatter_object_input_list", scatter_object_input_list, members.size())
        pickles = list(map(_pickled, scatter_object_input_list or ()))
        run(scatter_from_here(members, length, list(_lengths(pickles))))
        (own,) = _room_for(length)
        run(scatter_from_here(members, own, pickles))
    else:
        run(receive_each(members, {root: length}))
        (own,) = _room_for(length)
        run(receive_each(members, {root: own}))
    scatter_object_output_list[0] = _unpickled(own)


def gather_objects_on_all(group: ProcessGroup, name: str, value: Any) -> list[Any]:
    """Each rank's `value`. `name` is what errors call this collective."""
    run, own, lengths = _runner(group, name, ""), _pickled(value), blank(group.size(), dtypes.int64)
    run(gather_on_all(group, list(lengths), _lengths([own])))
    pickles = _room_for(lengths)
    run(gather_on_all(group, pickles, own))
    return list(map(_unpickled, pickles))


def _runner(group: ProcessGroup, name: str, details: str) -> Callable[[Steps], object]:
    """Each of these collectives takes two turns: one for the lengths, and one for the pickles."""
    return lambda steps: start_collective(group, name, details, steps).wait()


def _check_length(name: str, objects: Sequence[Any] | None, size: int) -> None:
    if objects is None or len(objects) != size:
        raise ValueError(f"{name} must be a list of {size} items, one for each rank")


def _pickled(value: Any) -> Tensor:
    return ops.frombuffer(pickle.dumps(value), dtype=dtypes.uint8)


def _unpickled(data: Tensor) -> Any:
    return pickle.loads(data.numpy().data)


def _lengths(pickles: list[Tensor]) -> Tensor:
    return ops.tensor([len(data) for data in pickles], dtype=dtypes.int64, device="cpu")


def _room_for(lengths: Tensor) -> list[Tensor]:
    return [blank(length, dtypes.uint8) for length in lengths.tolist()]
