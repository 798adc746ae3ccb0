"""Loading MPI. Nothing does so before a program asks for a process group."""

from __future__ import annotations

import os
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

# Held by the process that started MPI. A forked child inherits them, and must not use them.
_everyone: Any = None
_starter: int | None = None


def is_available() -> bool:
    """Whether mpi4py is installed. Asking does not load it."""
    return find_spec("mpi4py") is not None


def is_loaded() -> bool:
    """Whether anything has imported MPI, as a program can do for itself."""
    return "mpi4py.MPI" in sys.modules


@cache
def library() -> Any:
    """mpi4py's `MPI`. The first call returns when every rank has made it."""
    try:
        return import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(
            "ctensor.distributed needs MPI: run `pip install mpi4py`, and "
            "`pip install mpich` too if this machine has no mpiexec. Then start the program with "
            "`mpiexec -n 2 ctensor run train.py`."
        ) from error


def start() -> None:
    global _everyone, _starter
    if _everyone is None:
        _everyone, _starter = library().COMM_WORLD.Dup(), os.getpid()


def is_running_here() -> bool:
    return _starter == os.getpid() and not library().Is_finalized()


def everyone() -> Any:
    """A communicator of all the ranks, apart from any messages that the program itself sends."""
    return _everyone
