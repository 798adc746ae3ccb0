"""Making and destroying process groups."""

from __future__ import annotations

import faulthandler
import itertools
import multiprocessing
import operator
import os
import sys
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from ctensor._backends.cpu import limit_default_threads
from ctensor._backends.cpu.cores import quota_in_cores, usable_cores
from ctensor._launchers import find_launch
from ctensor.devices import Device
from ctensor.distributed import _ending, _mpi, _work
from ctensor.distributed._group import (
    Group,
    GroupMember,
    ProcessGroup,
    find_group,
    own_group,
    start_collective,
)
from ctensor.distributed._objects import gather_objects_on_all

_DEFAULT_TIMEOUT = timedelta(minutes=30)

# Number 0 is the whole job, through which default groups are made.
_numbers = itertools.count(1)
_groups: list[ProcessGroup] = []


class Backend:
    """The names of PyTorch's back ends. Each of them means MPI."""

    GLOO = "gloo"
    MPI = "mpi"
    NCCL = "nccl"


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: None = None,
    group_name: str = "",
    pg_options: None = None,
    device_id: Device | int | None = None,
) -> None:
    """Make the default group, of all the ranks that `mpiexec` or `srun` started.

    MPI brings the ranks together, so `init_method`, `group_name` and `device_id` change nothing.
    `world_size` and `rank` are only checked. `timeout` bounds each wait, by default to 30 minutes.
    """
    if GroupMember.WORLD is not None:
        raise ValueError("trying to initialize the default process group twice!")
    _refuse_unsupported(store=store, pg_options=pg_options)
    backend = _checked_backend(backend or Backend.MPI)
    timeout = _work.checked_timeout(timeout) or _DEFAULT_TIMEOUT
    _start_mpi(timeout)
    everyone = _mpi.everyone()
    _check_place(everyone, world_size, rank)
    if everyone.size > 1:
        _ending.watch()
    job = ProcessGroup(everyone, list(range(everyone.size)), 0, backend, timeout)
    _share_cores(job)
    GroupMember.WORLD = _subgroup(job, job._ranks, backend, timeout)


def new_group(
    ranks: Iterable[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: None = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: Device | int | None = None,
    sort_ranks: bool = True,
) -> ProcessGroup | int:
    """A group of `ranks`. Every rank of the job must call this, and in the same order."""
    world = own_group(None)
    _refuse_unsupported(pg_options=pg_options, use_local_synchronization=use_local_synchronization)
    chosen = world._ranks if ranks is None else list(map(operator.index, ranks))
    if len(set(chosen)) != len(chosen) or not set(chosen) <= set(world._ranks):
        raise ValueError(f"ranks must be distinct and from 0 to {world.size() - 1}, got {chosen}")
    chosen = sorted(chosen) if sort_ranks else chosen
    backend = _checked_backend(backend or world._backend)
    timeout = _work.checked_timeout(timeout) or world._timeout
    start_collective(world, "new_group", str(chosen), None).wait()
    return _subgroup(world, chosen, backend, timeout) or GroupMember.NON_GROUP_MEMBER


def destroy_process_group(group: Group = None) -> None:
    """Give up a group, or with the default one all of them. It does not wait for other ranks."""
    found = find_group(group)
    for doomed in [each for each in _groups if found in (each, GroupMember.WORLD)]:
        _groups.remove(doomed)
        doomed._is_destroyed = True
        if not _work.unfinished() and _mpi.is_running_here():
            doomed._comm.Free()
    if found is GroupMember.WORLD:
        GroupMember.WORLD = None


def _subgroup(
    parent: ProcessGroup, ranks: list[int], backend: str, timeout: timedelta
) -> ProcessGroup | None:
    """This blocks inside MPI, so all the ranks must be known to have come."""
    number = next(_numbers)
    if parent.rank() not in ranks:
        parent._comm.Split(_mpi.library().UNDEFINED)
        return None
    comm = parent._comm.Split(0, ranks.index(parent.rank()))
    _groups.append(ProcessGroup(comm, ranks, number, backend, timeout))
    return _groups[-1]


def _refuse_unsupported(**arguments: object) -> None:
    for name, value in arguments.items():
        if value not in (None, False):
            raise NotImplementedError(f"ctensor's process groups do not support {name}=")


def _checked_backend(backend: str) -> str:
    """One name, or one for each type of device, as in "cpu:gloo,cuda:nccl"."""
    names = {part.rpartition(":")[2] for part in backend.lower().split(",")}
    if not names <= {Backend.GLOO, Backend.MPI, Backend.NCCL}:
        raise ValueError(f"backend must be gloo, mpi or nccl, which all mean MPI, not {backend!r}")
    return backend.lower()


def _start_mpi(timeout: timedelta) -> None:
    launch = find_launch()
    if launch and multiprocessing.parent_process():
        raise RuntimeError(
            "init_process_group was called in a child of a rank. mpiexec has started the ranks "
            "already, so call the worker itself, with the RANK and WORLD_SIZE of os.environ."
        )
    if launch is None or _mpi.is_running_here():
        _mpi.start()
        return
    # No Python code runs while MPI waits for a rank that never comes.
    faulthandler.dump_traceback_later(timeout.total_seconds(), exit=True, file=2)
    try:
        _mpi.start()
    finally:
        faulthandler.cancel_dump_traceback_later()


def _check_place(everyone: Any, world_size: int, rank: int) -> None:
    launch = find_launch()
    if launch and launch.size != everyone.size:
        vendor = _mpi.library().get_vendor()[0]
        raise RuntimeError(
            f"{launch.launcher} started {launch.size} ranks, but {vendor} sees {everyone.size}. "
            "Use the mpiexec of the MPI that mpi4py loads, or give srun the --mpi= that it needs."
        )
    if world_size == -1:
        world_size = everyone.size if launch else int(os.environ.get("WORLD_SIZE", everyone.size))
    if world_size != everyone.size:
        raise RuntimeError(
            f"the program expects {world_size} ranks, but MPI has {everyone.size}. ctensor cannot "
            "join processes that torchrun or multiprocessing.spawn started. Start them with "
            f"`mpiexec -n {world_size} ctensor run {sys.argv[0]}`, which sets RANK and WORLD_SIZE."
        )
    if rank not in (-1, everyone.rank):
        raise ValueError(f"rank is {rank}, but MPI has made this process rank {everyone.rank}")


def _share_cores(job: ProcessGroup) -> None:
    """A core that several ranks may use counts for a part to each, however they were bound."""
    host, own = _mpi.library().Get_processor_name(), usable_cores()
    places = gather_objects_on_all(job, "init_process_group", (host, own))
    neighbours = [cores for their_host, cores in places if their_host == host]
    users = Counter(core for cores in neighbours for core in cores)
    # The half keeps thirds that add up to a whole from being rounded down.
    share = sum(1 / users[core] for core in own) + 0.5 / len(neighbours)
    limit_default_threads(min(share, quota_in_cores() / len(neighbours)))
