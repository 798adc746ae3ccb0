"""Checking the arguments of attention, choosing how to compute it, and launching its kernels."""

from libc.stdint cimport int64_t

from ctensor._abi cimport FLOAT32, FLOAT64, is_floating, is_half
from ctensor._backends.kernel cimport Kernel
from ctensor._core cimport Geometry, TensorBase as Tensor, as_tuple, dtype_of, has_shape, new_tensor, shape_list
from ctensor._geometry cimport order_dims_like, read_geometry

from ctensor.devices import CPU

cdef Kernel FORWARD = Kernel("attention", writes=2)
cdef Kernel BACKWARD = Kernel("attention_backward", writes=3)

cdef enum:
    # A block of GPU threads keeps its rows of the output in registers.
    WIDEST_ON_GPU = 128
    # Below so many multiply-adds, nothing matters but the number of calls.
    TINY_WORK = 4096
    # The kernels work on many queries side by side. With few, two plain products are quicker, and their
    # scores take no more room than the keys do.
    FEW_QUERIES = 4
    FEW_QUERIES_FOR_MANY_KEYS = 12
    MANY_KEYS = 256
    # The GPU's kernels do not use tensor cores, on which cuBLAS multiplies 16-bit floats many times
    # faster. So the definition wins once launches no longer dominate, for as long as its scores fit.
    FEW_SCORES_A_HEAD = 64 * 64
    MOST_SCORES = 1 << 28


cdef inline int64_t rows(Tensor matrices) noexcept:
    return matrices.sizes[matrices.rank - 2]


cdef inline int64_t columns(Tensor matrices) noexcept:
    return matrices.sizes[matrices.rank - 1]


cdef inline int score_code(Tensor query) noexcept:
    return FLOAT64 if query.code == FLOAT64 else FLOAT32


cdef str shapes(Tensor query, Tensor key, Tensor value):
    return f"{shape_list(query)}, {shape_list(key)} and {shape_list(value)}"


cpdef check_matrices(query: Tensor, key: Tensor, value: Tensor):
    if not (query.code == key.code == value.code and is_floating(query.code)):
        raise RuntimeError(
            "Expected query, key, and value to have the same floating-point dtype, "
            f"but got {query.dtype}, {key.dtype} and {value.dtype}"
        )
    if min(query.rank, key.rank, value.rank) < 2 or columns(query) != columns(key) or rows(key) != rows(value):
        raise RuntimeError(
            "Expected a query of shape (..., L, E), a key of shape (..., S, E) and a value of shape "
            f"(..., S, Ev), but got {shapes(query, key, value)}"
        )


cpdef bint have_one_batch_shape(query: Tensor, key: Tensor, value: Tensor) noexcept:
    if not query.rank == key.rank == value.rank:
        return False
    for dim in range(query.rank - 2):
        if not query.sizes[dim] == key.sizes[dim] == value.sizes[dim]:
            return False
    return True


cdef bint has_kernels(Tensor query, Tensor key, Tensor value) except -1:
    if not (query.count and key.count and value.count):
        return False
    return query.storage.backend.device is CPU or max(columns(query), columns(value)) <= WIDEST_ON_GPU


def suits_kernels(query: Tensor, key: Tensor, value: Tensor) -> bool:
    """Whether the kernels beat the definition, for arguments that passed `check_matrices`."""
    cdef double queries = rows(query), keys = rows(key)
    if not has_kernels(query, key, value):
        return False
    if query.count * keys <= TINY_WORK:
        return True
    if queries <= (FEW_QUERIES_FOR_MANY_KEYS if keys >= MANY_KEYS else FEW_QUERIES):
        return False
    if is_half(query.code) and queries * keys > FEW_SCORES_A_HEAD:
        return query.count * keys / columns(query) > MOST_SCORES
    return True


cdef Tensor new_rows(Tensor query, int64_t width, int code):
    """A row for each query."""
    cdef Geometry shape
    read_geometry(&shape, query)
    shape.sizes[shape.rank - 1] = width
    return new_tensor(query.storage.backend, code, shape.rank, shape.sizes)


cdef Tensor new_like(Tensor model):
    """With its dims in the model's order, heads that were split by a view can be joined by one."""
    cdef Tensor result = new_rows(model, columns(model), model.code)
    order_dims_like(result, model)
    return result


cdef int check_rows(str name, Tensor operand, Tensor query, int64_t width, int code) except -1:
    cdef Geometry shape
    read_geometry(&shape, query)
    shape.sizes[shape.rank - 1] = width
    if operand.code != code or not has_shape(operand, shape.rank, shape.sizes):
        raise RuntimeError(
            f"attention expected its {name} to have shape {list(as_tuple(shape.rank, shape.sizes))} and "
            f"dtype {dtype_of(code)}, but got {shape_list(operand)} and {operand.dtype}"
        )
    return 0


cdef int check_operands(Tensor query, Tensor key, Tensor value, Tensor mask) except -1:
    check_matrices(query, key, value)
    if not (have_one_batch_shape(query, key, value) and has_kernels(query, key, value)):
        raise RuntimeError(f"attention has no kernel for the shapes {shapes(query, key, value)}")
    return 0 if mask is None else check_rows("mask", mask, query, rows(key), score_code(query))


def forward(query: Tensor, key: Tensor, value: Tensor, Tensor mask, is_causal, double scale) -> tuple:
    check_operands(query, key, value, mask)
    output = new_like(query) if columns(value) == columns(query) else new_rows(query, columns(value), query.code)
    statistics = new_rows(query, 2, score_code(query))
    FORWARD.launch(query.code, (output, statistics, query, key, value, mask), (is_causal, scale))
    return output, statistics


def backward(
    upstream: Tensor, query: Tensor, key: Tensor, value: Tensor, Tensor mask, is_causal, double scale,
    output: Tensor, statistics: Tensor,
) -> tuple:
    check_operands(query, key, value, mask)
    check_rows("gradient", upstream, query, columns(value), query.code)
    check_rows("output", output, query, columns(value), query.code)
    check_rows("statistics", statistics, query, 2, score_code(query))
    grads = new_like(query), new_like(key), new_like(value)
    BACKWARD.launch(query.code, (*grads, upstream, output, statistics, query, key, value, mask), (is_causal, scale))
    return grads
