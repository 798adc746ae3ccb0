"""The forward halves of the reductions."""

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t

from ctensor._abi cimport BOOL, INT64, UINT8, is_floating
from ctensor._backends.kernel cimport Kernel, fill_elements, row_major_copy
from ctensor._core cimport Geometry, TensorBase as Tensor, code_of, new_tensor, set_geometry, shape_list
from ctensor._geometry cimport read_geometry, read_shape, remove_dim
from ctensor.ops._dims cimport reduced_dims

cdef Kernel SUM = Kernel("sum"), PROD = Kernel("prod"), VAR = Kernel("var"), NORM2 = Kernel("norm2")
cdef Kernel AMAX = Kernel("amax"), AMIN = Kernel("amin"), ARGMAX = Kernel("argmax"), ARGMIN = Kernel("argmin")


cdef Tensor reduce(Kernel kernel, Tensor input, uint64_t dims, bint keepdim, int code, if_empty, tuple params=()):
    """`if_empty` is the reduction of no elements, or None if there is no such thing."""
    cdef Geometry shape
    read_geometry(&shape, input)
    for dim in range(input.rank):
        if dims >> dim & 1:
            if input.sizes[dim] == 0 and if_empty is None:
                error = RuntimeError if dims == ~0ULL else IndexError
                raise error(f"{kernel.name}(): Expected reduction dim {dim} to have non-zero size.")
            shape.sizes[dim] = 1
    cdef Tensor result = new_tensor(input.storage.backend, code, shape.rank, shape.sizes)
    if input.count:
        kernel.launch(input.code, (result, input), params)
    elif result.count:
        fill_elements(result, if_empty)
    if not keepdim:
        for dim in range(input.rank - 1, -1, -1):
            if dims >> dim & 1:
                remove_dim(&shape, dim)
        set_geometry(result, shape.rank, shape.sizes, NULL, 0)
    return result


cdef int64_t reduced_count(Tensor input, uint64_t dims) noexcept:
    cdef int64_t count = 1
    for dim in range(input.rank):
        if dims >> dim & 1:
            count *= input.sizes[dim]
    return count


cdef inline Tensor converted(Tensor input, int code):
    return input if code == input.code else row_major_copy(input, code)


cdef Tensor floating(Tensor input, dtype, str op):
    if dtype is not None:
        input = converted(input, code_of(dtype))
    if not is_floating(input.code):
        raise RuntimeError(f"{op}() needs a floating point dtype, but got {input.dtype}: convert it with float()")
    return input


cdef Tensor accumulate(Kernel kernel, Tensor input, tuple dims, bint keepdim, dtype, identity):
    """Integers add up, and multiply, in 64 bits."""
    if dtype is not None:
        input = converted(input, code_of(dtype))
    cdef int code = input.code if is_floating(input.code) else INT64
    result = reduce(kernel, input, reduced_dims(dims, input.rank), keepdim, code, identity, (1,))
    return result if dtype is None else converted(result, input.code)


def sum(input: Tensor, tuple dim, bint keepdim, *, dtype) -> Tensor:
    return accumulate(SUM, input, dim, keepdim, dtype, 0)


def prod(input: Tensor, tuple dim, bint keepdim, *, dtype) -> Tensor:
    return accumulate(PROD, input, dim, keepdim, dtype, 1)


def mean(input: Tensor, tuple dim, bint keepdim, *, dtype) -> Tensor:
    cdef uint64_t dims = reduced_dims(dim, input.rank)
    input = floating(input, dtype, "mean")
    return reduce(SUM, input, dims, keepdim, input.code, NAN, (reduced_count(input, dims),))


def sum_to(input: Tensor, size: tuple) -> Tensor:
    cdef Geometry shape
    cdef uint64_t dims = 0
    read_shape(&shape, size)
    cdef int extra = input.rank - shape.rank
    cdef bint fits = extra >= 0
    for dim in range(input.rank if fits else 0):
        if dim < extra or shape.sizes[dim - extra] != input.sizes[dim]:
            fits &= dim < extra or shape.sizes[dim - extra] == 1
            dims |= 1ULL << dim
    if not fits:
        raise RuntimeError(f"size {list(size)} is not expandable to size {shape_list(input)}")
    result = reduce(SUM, input, dims, True, input.code if is_floating(input.code) else INT64, 0, (1,))
    set_geometry(result, shape.rank, shape.sizes, NULL, 0)
    return result


def amax(input: Tensor, tuple dim=None, bint keepdim=False) -> Tensor:
    return reduce(AMAX, input, reduced_dims(dim, input.rank), keepdim, input.code, None)


def amin(input: Tensor, tuple dim=None, bint keepdim=False) -> Tensor:
    return reduce(AMIN, input, reduced_dims(dim, input.rank), keepdim, input.code, None)


def argmax(input: Tensor, dim, bint keepdim) -> Tensor:
    return reduce(ARGMAX, input, reduced_dims(None if dim is None else (dim,), input.rank), keepdim, INT64, None)


def argmin(input: Tensor, dim, bint keepdim) -> Tensor:
    return reduce(ARGMIN, input, reduced_dims(None if dim is None else (dim,), input.rank), keepdim, INT64, None)


cdef Tensor truth(Kernel kernel, Tensor input, tuple dims, bint keepdim, if_empty):
    cdef uint64_t mask = 0 if dims == () else reduced_dims(dims, input.rank)
    result = reduce(kernel, converted(input, BOOL), mask, keepdim, BOOL, if_empty)
    return converted(result, UINT8 if input.code == UINT8 else BOOL)


def any(input: Tensor, tuple dim, bint keepdim) -> Tensor:
    return truth(AMAX, input, dim, keepdim, False)


def all(input: Tensor, tuple dim, bint keepdim) -> Tensor:
    return truth(AMIN, input, dim, keepdim, True)


cdef Tensor deviation(Tensor input, tuple dim, double correction, bint keepdim, bint take_root):
    cdef uint64_t dims = reduced_dims(dim, input.rank)
    cdef double freedom = max(reduced_count(input, dims) - correction, 0)
    floating(input, None, "std" if take_root else "var")
    return reduce(VAR, input, dims, keepdim, input.code, NAN, (freedom, take_root))


def var(input: Tensor, tuple dim, double correction, bint keepdim) -> Tensor:
    return deviation(input, dim, correction, keepdim, False)


def std(input: Tensor, tuple dim, double correction, bint keepdim) -> Tensor:
    return deviation(input, dim, correction, keepdim, True)


def norm2(input: Tensor, tuple dim, bint keepdim) -> Tensor:
    return reduce(NORM2, floating(input, None, "norm"), reduced_dims(dim, input.rank), keepdim, input.code, 0)


def count(shape: tuple, tuple dim) -> int:
    """How many elements of a tensor of this shape go into each element of a reduction."""
    cdef uint64_t dims = reduced_dims(dim, len(shape))
    total = 1
    for i in range(len(shape)):
        if dims >> i & 1:
            total *= shape[i]
    return total
