"""What takes the place of each function and attribute that is not an op, while a trace is made."""

from ctensor.jit._tracing.stand_ins import modes, questions, refusals, whole_calls  # noqa: F401
from ctensor.jit._tracing.stand_ins.table import STAND_INS

__all__ = ["STAND_INS"]
