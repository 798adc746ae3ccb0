"""What each kind of node does. A graph can reach these tables and nothing else."""

from ctensor.jit._operators import (  # noqa: F401
    calls,
    containers,
    factories,
    layers,
    numbers,
    primitives,
    recurrent,
    tensors,
)
from ctensor.jit._operators.binding import bind
from ctensor.jit._operators.kinds import kind_of

__all__ = ["bind", "kind_of"]
