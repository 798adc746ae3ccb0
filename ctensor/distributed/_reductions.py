"""Combining the ranks' tensors elementwise."""

from __future__ import annotations

import enum

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.distributed import _mpi
from ctensor.distributed._group import ProcessGroup
from ctensor.distributed._memory import flat_on_host, pieces, receiving
from ctensor.distributed._work import Steps


class ReduceOp(enum.Enum):
    """How a reduction combines two elements."""

    SUM = 0
    AVG = 1
    PRODUCT = 2
    MIN = 3
    MAX = 4
    BAND = 5
    BOR = 6
    BXOR = 7


_BITWISE = ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR
_MPI_NAMES = {ReduceOp.AVG: "SUM", ReduceOp.PRODUCT: "PROD"}
# MPI has no arithmetic on these. A sum of 16-bit floats is so rounded only once.
_COMPUTED_AS = {
    dtypes.bool: dtypes.uint8,
    dtypes.float16: dtypes.float32,
    dtypes.bfloat16: dtypes.float32,
}


def check_op(op: ReduceOp, dtype: dtypes.DType) -> None:
    if not isinstance(op, ReduceOp):
        raise TypeError(f"op must be a ReduceOp, not {type(op).__name__}")
    if op in (_BITWISE if dtype.is_floating_point else [ReduceOp.AVG]):
        raise RuntimeError(f"Cannot use {op} with a tensor of {dtype}")


def combine(group: ProcessGroup, tensor: Tensor, op: ReduceOp, root: int | None = None) -> Steps:
    """The result replaces `tensor` on the rank at `root`, or on every rank."""
    mpi, comm = _mpi.library(), group._comm
    if tensor.dtype is dtypes.bool and op is ReduceOp.SUM:
        op = ReduceOp.MAX
    operation = getattr(mpi, _MPI_NAMES.get(op, op.name))
    computed_as = _COMPUTED_AS.get(tensor.dtype, tensor.dtype)
    if root not in (None, group.rank()):
        for piece in pieces(flat_on_host(tensor)):
            numbers = piece.to(computed_as).numpy()
            yield [comm.Ireduce(numbers, None, operation, root)]
        return
    with receiving(tensor, reads=True) as flat:
        for piece in pieces(flat):
            total = piece.to(computed_as)
            if root is None:
                yield [comm.Iallreduce(mpi.IN_PLACE, total.numpy(), operation)]
            else:
                yield [comm.Ireduce(mpi.IN_PLACE, total.numpy(), operation, root)]
            if op is ReduceOp.AVG:
                total.div_(group.size())
            if total is not piece:
                piece.copy_(total)


def combine_and_scatter(
    group: ProcessGroup, output: Tensor, inputs: list[Tensor], op: ReduceOp
) -> Steps:
    # The output is written last, since it may be a part of the inputs.
    total = inputs[group.rank()].clone()
    for place, input in enumerate(inputs):
        yield from combine(group, total if place == group.rank() else input, op, place)
    output.copy_(total.reshape(output.shape))
