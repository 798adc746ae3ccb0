"""The forward halves of the matrix products. They all come down to one GEMM kernel."""

from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from ctensor._abi cimport BOOL, FLOAT32, FLOAT64, INT64, Param, is_floating
from ctensor._backends.kernel cimport Kernel, row_major_copy
from ctensor._core cimport (
    CONTIGUOUS, Geometry, TensorBase as Tensor, dtype_of, new_tensor, set_geometry, shape_list,
)
from ctensor._geometry cimport (
    broadcast_with, expand_to, insert_dim, read_geometry, remove_dim, restrided, swap_dims,
)
from ctensor._interop cimport as_array
from ctensor._mode cimport SPARSE
from ctensor._scalars cimport store_integer

import numpy

from ctensor._backends.kernel import refuse_devices
from ctensor._capturing import opaque

cdef Kernel GEMM = Kernel("gemm")

cdef enum:
    LARGE_OUTER_SUM = 16 * 1024  # elements
    SHALLOW_RATIO = 6  # of a product's size to its factors'


cdef int check_dtypes(Tensor a, Tensor b) except -1:
    if a.code == b.code:
        return 0
    message = (
        "mat1 and mat2 must have the same dtype, but got "
        f"{dtype_of(a.code).scalar_name} and {dtype_of(b.code).scalar_name}"
    )
    if {a.code, b.code} == {FLOAT32, FLOAT64}:
        message += (
            ". NumPy and ctensor.tensor keep Python floats as float64: "
            "pass dtype=ctensor.float32 where the tensor is made, or call float() on it."
        )
    raise RuntimeError(message)


cdef int64_t as_int64(number) except? -1:
    cdef int64_t exact = 0
    store_integer(<char*>&exact, INT64, number)
    return exact


def multiply_by_numpy(result: Tensor, a: Tensor, b: Tensor) -> None:
    numpy.matmul(as_array(a), as_array(b), out=as_array(result))


cdef Tensor product_by_numpy(Tensor result, Tensor a, Tensor b, Tensor bias, alpha, beta):
    cdef Tensor operand
    for operand in (b, bias):
        if operand is not None and operand.storage.backend is not a.storage.backend:
            refuse_devices(GEMM.name, a.storage.backend, operand.storage.backend)
    opaque(multiply_by_numpy, result, a, b, writes=1)
    if alpha != 1:
        result = result * int(alpha)
    return result if bias is None else result.add(bias, alpha=int(beta))


cdef Tensor product(Tensor a, Tensor b, Tensor bias=None, alpha=1.0, beta=1.0):
    """`alpha * a @ b + beta * bias`, for operands of two dims or more."""
    cdef Geometry shape, bias_shape
    cdef PyObject* tensors[4]
    cdef Param[2] factors
    cdef int64_t rows = a.sizes[a.rank - 2], columns = b.sizes[b.rank - 1]
    check_dtypes(a, b)
    if a.sizes[a.rank - 1] != b.sizes[b.rank - 2]:
        raise RuntimeError(
            f"mat1 and mat2 shapes cannot be multiplied "
            f"({'x'.join(map(str, a.shape))} and {'x'.join(map(str, b.shape))})"
        )
    shape.rank = 0
    if a.rank > 2 or b.rank > 2:
        broadcast_with(&shape, a.rank - 2, a.sizes)
        broadcast_with(&shape, b.rank - 2, b.sizes)
    insert_dim(&shape, shape.rank, rows, 0)
    insert_dim(&shape, shape.rank, columns, 0)
    if bias is not None:
        check_dtypes(bias, a)
        read_geometry(&bias_shape, bias)
        expand_to(&bias_shape, shape.rank, shape.sizes)
    cdef Tensor result = new_tensor(a.storage.backend, a.code, shape.rank, shape.sizes)
    if is_floating(a.code) or a.code == BOOL:
        factors = [Param(alpha, 0), Param(beta, 0)]
    elif alpha % 1 or beta % 1:
        raise RuntimeError(f"alpha and beta must be whole numbers for integer tensors, but are {alpha} and {beta}")
    elif a.storage.backend.device.type == "cpu":
        return product_by_numpy(result, a, b, bias, alpha, beta)
    else:
        factors = [Param(alpha, as_int64(alpha)), Param(beta, as_int64(beta))]
    tensors = [<PyObject*>result, <PyObject*>a, <PyObject*>b, <PyObject*>bias]
    GEMM.launch_array(a.code, tensors, 4, factors, 2)
    return result


cdef Tensor as_rows(Tensor tensor):
    """The matrix with a row for each vector along the last dim."""
    cdef Geometry matrix
    if tensor.rank == 2:
        return tensor
    if tensor.rank > 1 and not tensor.flags & CONTIGUOUS:
        tensor = row_major_copy(tensor, tensor.code)
    matrix.rank, matrix.offset, matrix.sizes[0] = 2, tensor.offset, 1
    for dim in range(tensor.rank - 1):
        matrix.sizes[0] *= tensor.sizes[dim]
    matrix.sizes[1], matrix.strides[1] = tensor.sizes[tensor.rank - 1], tensor.strides[0] if tensor.rank == 1 else 1
    matrix.strides[0] = matrix.sizes[1]
    return restrided(tensor, &matrix)


cdef Tensor transposed(Tensor matrix):
    cdef Geometry view
    read_geometry(&view, matrix)
    swap_dims(&view, 0, 1)
    return restrided(matrix, &view)


cdef Tensor map_rows(Tensor input, Tensor matrix, Tensor bias):
    """One GEMM for all the leading dims of `input`, in place of a batch of small ones."""
    cdef Geometry shape
    cdef Tensor result = product(as_rows(input), matrix, bias)
    if input.rank != 2:
        read_geometry(&shape, input)
        shape.sizes[shape.rank - 1] = result.sizes[1]
        set_geometry(result, shape.rank, shape.sizes, NULL, 0)
    return result


cdef int check_ranks(str op, Tensor a, Tensor b, bint fine, str expected) except -1:
    if not fine:
        raise RuntimeError(f"{op}() expects {expected}, but got shapes {shape_list(a)} and {shape_list(b)}")
    return 0


def matmul(input: Tensor, other: Tensor) -> Tensor:
    cdef Geometry shape
    cdef Tensor result
    check_ranks("matmul", input, other, input.rank and other.rank, "tensors of at least one dim")
    if other.rank == 2:
        return map_rows(input, other, None)
    if other.rank == 1:
        check_ranks("matmul", input, other, input.sizes[input.rank - 1] == other.count, "equal last sizes")
        result = map_rows(input, transposed(as_rows(other)), None)
    elif input.rank == 1:
        result = product(as_rows(input), other)
    else:
        return product(input, other)
    read_geometry(&shape, result)
    remove_dim(&shape, shape.rank - 1 if other.rank == 1 else shape.rank - 2)
    set_geometry(result, shape.rank, shape.sizes, NULL, 0)
    return result


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    check_ranks("mm", input, mat2, input.rank == mat2.rank == 2, "two matrices")
    return product(input, mat2)


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    fine = input.rank == mat2.rank == 3 and input.sizes[0] == mat2.sizes[0]
    check_ranks("bmm", input, mat2, fine, "two equally long batches of matrices")
    return product(input, mat2)


def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta, alpha) -> Tensor:
    check_ranks("addmm", mat1, mat2, mat1.rank == mat2.rank == 2, "two matrices")
    return product(mat1, mat2, input, alpha, beta)


def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta, alpha) -> Tensor:
    fine = batch1.rank == batch2.rank == 3 and batch1.sizes[0] == batch2.sizes[0]
    check_ranks("baddbmm", batch1, batch2, fine, "two equally long batches of matrices")
    return product(batch1, batch2, input, alpha, beta)


def linear(input: Tensor, weight: Tensor, Tensor bias) -> Tensor:
    check_ranks("linear", input, weight, input.rank and weight.rank == 2, "vectors and a matrix")
    check_dtypes(input, weight)
    if bias is not None and bias.rank > 1 and input.rank != 2:
        bias = as_rows(bias.expand(*input.shape[:-1], weight.sizes[0]))
    return map_rows(input, transposed(weight), bias)


def outer_sum(left: Tensor, right: Tensor) -> Tensor:
    fine = left.rank == right.rank > 0
    check_ranks("outer_sum", left, right, fine, "two batches of vectors")
    return product(transposed(as_rows(left)), as_rows(right))


def is_shallow(Tensor left not None, Tensor right not None) -> bool:
    """Whether these are dense matrices whose `outer_sum` takes longer to write than to compute."""
    if left.rank != 2 or right.rank != 2 or (left.flags | right.flags) & SPARSE:
        return False
    cdef int64_t size = left.sizes[1] * right.sizes[1]
    return size >= LARGE_OUTER_SUM and SHALLOW_RATIO * (left.count + right.count) <= size
