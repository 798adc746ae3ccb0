"""The little of cuBLAS that matrix products need. It is loaded when a large one is first planned."""

cimport cython
from libc.stdint cimport int64_t

import ctypes
import functools
import os

from ctensor import dtypes
from ctensor._backends.cuda import backend_for
from ctensor._storage import OutOfMemoryError

# The values of enums in cublas_api.h and library_types.h.
AS_IT_IS, TRANSPOSED = 0, 1
cdef enum:
    ALLOC_FAILED = 3
    DEFAULT_ALGORITHM = -1
    DISALLOW_REDUCED_PRECISION_REDUCTION = 16
    REAL_32F = 0, REAL_64F = 1, REAL_16F = 2, REAL_16BF = 14
    COMPUTE_32F = 68, COMPUTE_64F = 70  # TF32 would need a compute type or a math mode of its own

cdef dict DATA_TYPES = {
    dtypes.float32: REAL_32F, dtypes.float64: REAL_64F, dtypes.float16: REAL_16F, dtypes.bfloat16: REAL_16BF,
}

# A matrix is its address, data type, leading dimension and batch stride.
ctypedef int (*GemmFunction)(
    void* handle, int a_operation, int b_operation, int64_t m, int64_t n, int64_t k,
    void* alpha, size_t, int, int64_t, int64_t, size_t, int, int64_t, int64_t,
    void* beta, size_t, int, int64_t, int64_t, int64_t count, int compute_type, int algorithm,
) noexcept nogil


def serves(dtype, hardware) -> bool:
    if os.environ.get("CTENSOR_CUBLAS") == "0":
        return False
    has_dtype = dtype is not dtypes.bfloat16 or hardware.capability >= (8, 0)
    return has_dtype and _library() is not None


@functools.cache
def _library():
    from cuda import pathfinder  # only now, so that planners can be read and run without it

    try:
        library = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path)
    except pathfinder.DynamicLibNotFoundError:
        return None
    library.cublasGetStatusName.restype = ctypes.c_char_p
    return library


cdef check(int status):
    if status:
        error = OutOfMemoryError if status == ALLOC_FAILED else RuntimeError
        raise error(
            f"cuBLAS failed with {_library().cublasGetStatusName(status).decode()}. "
            "With CTENSOR_CUBLAS=0 in the environment, ctensor uses its own kernels instead."
        )


@cython.final
cdef class Session:
    """A new handle belongs to the current device, and uses the default stream as our kernels do."""

    cdef void* handle
    cdef GemmFunction gemm  # through ctypes, its 23 arguments would cost more than a launch

    def __init__(self) -> None:
        library, handle = _library(), ctypes.c_void_p()
        check(library.cublasCreate_v2(ctypes.byref(handle)))
        check(library.cublasSetMathMode(handle, DISALLOW_REDUCED_PRECISION_REDUCTION))
        self.handle = <void*><size_t>handle.value
        self.gemm = <GemmFunction><size_t>ctypes.cast(library.cublasGemmStridedBatchedEx_64, ctypes.c_void_p).value


@functools.cache
def _session(device):
    return backend_for(device).allocator.with_room(Session)


def gemm(
    device, dtype, int64_t count, int64_t m, int64_t n, int64_t k, double alpha, double beta,
    int a_operation, size_t a, int64_t a_pitch, int64_t a_stride,
    int b_operation, size_t b, int64_t b_pitch, int64_t b_stride,
    size_t c, int64_t c_pitch, int64_t c_stride,
) -> None:
    """`c = alpha * a @ b + beta * c`, for `count` column-major matrices of each."""
    cdef Session session = _session(device)
    cdef int status, data_type = DATA_TYPES[dtype]
    cdef bint is_double = data_type == REAL_64F
    cdef float narrow_alpha = alpha, narrow_beta = beta
    with nogil:
        status = session.gemm(
            session.handle, a_operation, b_operation, m, n, k,
            <void*>&alpha if is_double else <void*>&narrow_alpha,
            a, data_type, a_pitch, a_stride, b, data_type, b_pitch, b_stride,
            <void*>&beta if is_double else <void*>&narrow_beta,
            c, data_type, c_pitch, c_stride, count, COMPUTE_64F if is_double else COMPUTE_32F, DEFAULT_ALGORITHM,
        )
    check(status)
