"""What a launcher tells each process through its environment, before MPI has started."""

from __future__ import annotations

import os
from typing import NamedTuple

# Each one's variables, in the order of Launch's fields.
_MPIEXEC_VARIABLES = {
    "Open MPI": "OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE "
    "OMPI_COMM_WORLD_LOCAL_RANK OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPICH": "PMI_RANK PMI_SIZE MPI_LOCALRANKID MPI_LOCALNRANKS",
}
# A batch script has SLURM_PROCID and SLURM_NTASKS too, but only srun makes a step.
_SRUN_VARIABLES = "SLURM_PROCID SLURM_STEP_NUM_TASKS SLURM_LOCALID SLURM_NODEID"


class Launch(NamedTuple):
    launcher: str
    rank: int
    size: int
    local_rank: int
    local_size: int


def find_launch() -> Launch | None:
    """This process's place in its job, if `mpiexec` or `srun` started it."""
    if is_torchelastic_launched():
        return None
    # These come first, since mpiexec inside a Slurm job starts its own daemons with srun.
    for launcher, variables in _MPIEXEC_VARIABLES.items():
        if numbers := _read(variables):
            return Launch(launcher, *numbers)
    if numbers := _read(_SRUN_VARIABLES):
        rank, size, local_rank, node = numbers
        # A lone task is how any ordinary program is run on a cluster.
        if size > 1:
            return Launch("Slurm", rank, size, local_rank, _tasks_on_each_node()[node])
    return None


def is_torchelastic_launched() -> bool:
    """Whether `torchrun` started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def set_torchrun_variables(launch: Launch) -> None:
    os.environ.update(
        RANK=str(launch.rank),
        WORLD_SIZE=str(launch.size),
        LOCAL_RANK=str(launch.local_rank),
        LOCAL_WORLD_SIZE=str(launch.local_size),
    )
    # Scripts read these two. MPI does not, and nothing listens there.
    os.environ.setdefault("MASTER_ADDR", "127.0.0.1")
    os.environ.setdefault("MASTER_PORT", "29500")


def _read(variables: str) -> list[int] | None:
    values = [os.environ.get(name, "") for name in variables.split()]
    return list(map(int, values)) if all(map(str.isdecimal, values)) else None


def _tasks_on_each_node() -> list[int]:
    """Slurm writes 4, 4, 4 and 2 as "4(x3),2"."""
    counts = []
    for run in os.environ["SLURM_STEP_TASKS_PER_NODE"].split(","):
        tasks, _, nodes = run.removesuffix(")").partition("(x")
        counts += [int(tasks)] * int(nodes or 1)
    return counts
