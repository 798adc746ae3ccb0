"""What linear algebra asks of its arguments, and how it reports a matrix that defeats it."""

from __future__ import annotations

import functools

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.ops._requirements import may_be_any, require_now


class LinAlgError(RuntimeError):
    """A matrix lacks what the op needs: it is singular, not positive definite, or not finite."""

    __module__ = "ctensor.linalg"


def check_floating(op: str, x: Tensor) -> None:
    if not x.is_floating_point():
        raise RuntimeError(
            f"{op}: Expected a floating point tensor as input. Got {x.dtype.scalar_name}"
        )


def check_rank(op: str, A: Tensor, name: str = "A") -> None:
    if A.ndim < 2:
        raise RuntimeError(f"{op}: The input tensor {name} must have at least 2 dimensions.")


def check_matrices(op: str, A: Tensor, name: str = "A") -> None:
    check_rank(op, A, name)
    if A.dtype is not dtypes.float32 and A.dtype is not dtypes.float64:
        check_floating(op, A)
        raise RuntimeError(f"{op}: Low precision dtypes not supported. Got {A.dtype.scalar_name}")
    if A.is_sparse:
        raise RuntimeError(f"{op} has no sparse form: call to_dense() first")


def check_square_shape(op: str, A: Tensor) -> None:
    check_rank(op, A)
    if A.size(-2) != A.size(-1):
        raise RuntimeError(
            f"{op}: A must be batches of square matrices, "
            f"but they are {A.size(-2)} by {A.size(-1)} matrices"
        )


def check_square(op: str, A: Tensor) -> None:
    check_matrices(op, A)
    check_square_shape(op, A)


def check_alike(op: str, A: Tensor, B: Tensor, name: str = "B") -> None:
    if A.dtype is not B.dtype:
        raise RuntimeError(
            f"{op}: Expected A and {name} to have the same dtype, but found A of type "
            f"{A.dtype.scalar_name} and {name} of type {B.dtype.scalar_name} instead"
        )
    if A.device != B.device:
        raise RuntimeError(
            f"{op}: Expected all tensors to be on the same device, "
            f"but A is on {A.device} and {name} is on {B.device}. Move one with to()."
        )


def check_system(op: str, A: Tensor, B: Tensor, left: bool = True) -> None:
    """For the equation `A @ X = B`, or unless `left`, `X @ A = B`."""
    check_square(op, A)
    check_rank(op, B, "B")
    check_alike(op, A, B)
    if A.size(-1) != B.size(-2 if left else -1):
        raise RuntimeError(
            f"{op}: Incompatible shapes of A and B for the equation {'AX' if left else 'XA'} = B "
            f"({A.size(-2)}x{A.size(-1)} and {B.size(-2)}x{B.size(-1)})"
        )


def check_info(op: str, info: Tensor, complaint: str) -> None:
    """Raise for the first matrix whose `info` is not zero. `complaint` may quote it, as `{0}`."""
    if may_be_any(info):
        in_full = functools.partial(_first_complaint, op, info, complaint)
        require_now(info == 0, f"{op}: {complaint.format('k')}", LinAlgError, in_full)


def _first_complaint(op: str, info: Tensor, complaint: str) -> str:
    codes = info.flatten()
    first = int(codes.nonzero()[0])
    place = f"(Batch element {first}): " if info.ndim else ""
    return f"{op}: {place}{complaint.format(int(codes[first]))}"
