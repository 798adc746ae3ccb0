"""The little of cuBLAS that matrix products need. It is loaded when a large one is first planned."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import byref, c_char_p, c_double, c_float, c_int, c_int64, c_void_p

from ctensor import dtypes
from ctensor._backends.cuda.plan import Hardware
from ctensor._storage import OutOfMemoryError
from ctensor.dtypes import DType
from cuda import pathfinder

# The values of enums in cublas_api.h and library_types.h.
AS_IT_IS, TRANSPOSED = 0, 1
_ALLOC_FAILED = 3
_DEFAULT_ALGORITHM = -1
_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
_COMPUTE_32F, _COMPUTE_64F = 68, 70  # TF32 would need a compute type or a math mode of its own
_DATA_TYPES = {dtypes.float32: 0, dtypes.float64: 1, dtypes.float16: 2, dtypes.bfloat16: 14}

_MATRIX = (c_void_p, c_int, c_int64, c_int64)  # address, data type, leading dimension, batch stride
_SIGNATURES = {
    "cublasCreate_v2": (c_void_p,),
    "cublasSetMathMode": (c_void_p, c_int),
    "cublasGetStatusName": (c_int,),
    "cublasGemmStridedBatchedEx_64": (
        *(c_void_p, c_int, c_int, c_int64, c_int64, c_int64),
        *(c_void_p, *_MATRIX, *_MATRIX, c_void_p, *_MATRIX),
        *(c_int64, c_int, c_int),
    ),
}


def serves(dtype: DType, hardware: Hardware) -> bool:
    if os.environ.get("CTENSOR_CUBLAS") == "0":
        return False
    has_dtype = dtype is not dtypes.bfloat16 or hardware.capability >= (8, 0)
    return has_dtype and _library() is not None


@functools.cache
def _library() -> ctypes.CDLL | None:
    try:
        library = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path)
    except pathfinder.DynamicLibNotFoundError:
        return None
    for name, argument_types in _SIGNATURES.items():
        getattr(library, name).argtypes = argument_types
    library.cublasGetStatusName.restype = c_char_p
    return library


def _check(library: ctypes.CDLL, status: int) -> None:
    if status:
        error = OutOfMemoryError if status == _ALLOC_FAILED else RuntimeError
        raise error(
            f"cuBLAS failed with {library.cublasGetStatusName(status).decode()}. "
            "With CTENSOR_CUBLAS=0 in the environment, ctensor uses its own kernels instead."
        )


@functools.cache
def _session(device: int) -> tuple[ctypes.CDLL, c_void_p]:
    """A new handle belongs to the current device, and uses the default stream as our kernels do."""
    library, handle = _library(), c_void_p()
    assert library is not None
    _check(library, library.cublasCreate_v2(byref(handle)))
    _check(library, library.cublasSetMathMode(handle, _DISALLOW_REDUCED_PRECISION_REDUCTION))
    return library, handle


def gemm(
    device: int, dtype: DType, count: int, m: int, n: int, k: int, alpha: float, beta: float,
    a_operation: int, a: int, a_pitch: int, a_stride: int,
    b_operation: int, b: int, b_pitch: int, b_stride: int,
    c: int, c_pitch: int, c_stride: int,
) -> None:  # fmt: skip
    """`c = alpha * a @ b + beta * c`, for `count` column-major matrices of each."""
    library, handle = _session(device)
    data_type = _DATA_TYPES[dtype]
    real, compute = (c_double, _COMPUTE_64F) if dtype is dtypes.float64 else (c_float, _COMPUTE_32F)
    status = library.cublasGemmStridedBatchedEx_64(
        handle, a_operation, b_operation, m, n, k,
        byref(real(alpha)), a, data_type, a_pitch, a_stride, b, data_type, b_pitch, b_stride,
        byref(real(beta)), c, data_type, c_pitch, c_stride,
        count, compute, _DEFAULT_ALGORITHM,
    )  # fmt: skip
    _check(library, status)
