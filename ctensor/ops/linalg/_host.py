"""Computing on the CPU whatever the device, and passing several factors through one result.

Note [Two kinds of solver]
NumPy's LAPACK gives the QR, eigen and singular value factorisations. It offers neither LU factors
nor triangular solves, and its threads and ours starve each other when they take turns. So
elimination, which training loops repeat, is done by our own kernels and GEMM.

Note [Packed factors]
The derivative of one factor needs the others, so a factorisation is one primitive, whose result is
all its factors laid end to end. `unpack` splits that result, or its gradient, with ordinary ops.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ctensor._capturing import opaque
from ctensor._core import Tensor
from ctensor._interop import from_numpy, shareable
from ctensor.layouts import contiguous_format
from ctensor.ops._types import Shape
from ctensor.ops.copies import cat
from ctensor.ops.linalg._checks import LinAlgError
from ctensor.ops.shapes import broadcast_shapes


def to_host(x: Tensor) -> Tensor:
    return x if x.is_cpu else x.cpu()


def from_host(result: Tensor, like: Tensor) -> Tensor:
    return result if like.is_cpu else result.to(like.device)


def host_copy(A: Tensor) -> Tensor:
    """With contiguous rows, for a kernel to overwrite."""
    return to_host(A).clone(memory_format=contiguous_format)


def host_copy_and_partner(B: Tensor, A: Tensor) -> tuple[Tensor, Tensor]:
    """A `host_copy` of `B`, and `A` on the CPU, broadcast to the same batch dims."""
    A, B = to_host(A), to_host(B)
    if A.shape[:-2] != B.shape[:-2]:
        batch = broadcast_shapes(A.shape[:-2], B.shape[:-2])
        A, B = A.expand(*batch, *A.shape[-2:]), B.expand(*batch, *B.shape[-2:])
    return host_copy(B), A


def with_numpy(op: str, routine: Callable[..., Any], A: Tensor, **options: Any) -> list[Tensor]:
    """The results of a NumPy routine on the elements of `A`, as tensors on its device."""
    return [from_host(result, A) for result in opaque(_call_numpy, op, routine, A, options)]


def _call_numpy(
    op: str, routine: Callable[..., Any], A: Tensor, options: dict[str, Any]
) -> list[Tensor]:
    try:
        # NumPy works in float64, and would warn of a result that float32 cannot hold.
        with np.errstate(over="ignore"):
            found = routine(A.numpy(force=True), **options)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"{op}: The algorithm failed to converge.") from error
    arrays = found if isinstance(found, tuple) else [found]
    return [from_numpy(shareable(array)) for array in arrays]


def pack(factors: Sequence[Tensor]) -> Tensor:
    return cat([factor.flatten() for factor in factors])


def unpack(packed: Tensor, *shapes: Shape) -> list[Tensor]:
    """Copies, so that each factor can be written, saved and freed without the others."""
    pieces = packed.split([math.prod(shape) for shape in shapes])
    return [piece.reshape(shape).clone() for piece, shape in zip(pieces, shapes, strict=True)]
