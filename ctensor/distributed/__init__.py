"""Collectives and messages between the processes of one job, on MPI. See docs/distributed.md."""

from ctensor._launchers import is_torchelastic_launched
from ctensor.distributed import _ending
from ctensor.distributed._collectives import (
    all_gather,
    all_gather_single,
    all_reduce,
    barrier,
    broadcast,
    gather,
    reduce,
    reduce_scatter,
    reduce_scatter_single,
    scatter,
)
from ctensor.distributed._group import GroupMember, ProcessGroup
from ctensor.distributed._joining import (
    Backend,
    destroy_process_group,
    init_process_group,
    new_group,
)
from ctensor.distributed._messages import irecv, isend, recv, send
from ctensor.distributed._mpi import is_available
from ctensor.distributed._objects import (
    all_gather_object,
    broadcast_object_list,
    gather_object,
    scatter_object_list,
)
from ctensor.distributed._questions import (
    get_backend,
    get_global_rank,
    get_group_rank,
    get_process_group_ranks,
    get_rank,
    get_world_size,
    is_initialized,
)
from ctensor.distributed._reductions import ReduceOp
from ctensor.distributed._work import Work

__all__ = [
    "Backend", "GroupMember", "ProcessGroup", "ReduceOp", "Work", "all_gather",
    "all_gather_into_tensor", "all_gather_object", "all_gather_single", "all_reduce", "barrier",
    "broadcast", "broadcast_object_list", "destroy_process_group", "gather", "gather_object",
    "get_backend", "get_global_rank", "get_group_rank", "get_process_group_ranks", "get_rank",
    "get_world_size", "group", "init_process_group", "irecv", "is_available", "is_gloo_available",
    "is_initialized", "is_mpi_available", "is_nccl_available", "is_torchelastic_launched", "isend",
    "new_group", "recv", "reduce", "reduce_scatter", "reduce_scatter_single",
    "reduce_scatter_tensor", "scatter", "scatter_object_list", "send",
]  # fmt: skip

all_gather_into_tensor, reduce_scatter_tensor = all_gather_single, reduce_scatter_single
is_gloo_available = is_mpi_available = is_nccl_available = is_available
group = GroupMember

if _ending.is_awaited_at_start():
    _ending.watch()
