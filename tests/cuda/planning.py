"""Asking a planner for its launches, which needs no device."""

import ctensor as ct
from ctensor._backends.cuda import planners  # noqa: F401
from ctensor._backends.cuda.plan import (
    PLANNERS,
    Address,
    Hardware,
    Operand,
    Request,
    row_major_strides,
)

H100 = Hardware(0, "H100", (9, 0), 132, 80 << 30)


def operand(shape, strides=None, dtype=ct.float32):
    return Operand(Address(0), dtype, shape, strides or row_major_strides(shape), True)


def plan(kernel, dtype, operands, params=()):
    return PLANNERS[kernel, dtype][0](Request(dtype, operands, params, H100))
