from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from ctensor._abi cimport ITEM_SIZES, MAX_DIMS
from ctensor._mode cimport DUAL, SPARSE
from ctensor._node cimport Node
from ctensor._storage cimport Backend, Storage
from ctensor._support cimport Many


# A tensor's flags are these, and the features of _mode.pxd.
cdef enum:
    REQUIRES_GRAD = 0x1
    CONTIGUOUS = 0x2
    RETAINS_GRAD = 0x4


cdef class TensorBase:
    # Element [i, j] is at data + (i * strides[0] + j * strides[1]) * itemsize.
    cdef Storage storage
    cdef char* start
    cdef int64_t* sizes
    cdef int64_t* strides
    cdef int64_t offset  # from the storage's first element to `start`
    cdef int64_t count
    cdef int rank
    cdef int code  # of the dtype
    cdef unsigned flags
    cdef uint64_t serial  # counts up as tensors are made

    # The tensor is output number `output` of the op that `node` differentiates.
    cdef int output
    cdef Node node
    cdef TensorBase gradient
    cdef PyObject* accumulator  # a leaf's AccumulateGrad node, while a graph keeps that alive
    cdef public object _hooks
    cdef dict tangents  # see Note [Tangents and views] in autograd/_tangents.py

    # See Note [Views and writes] in _history.pyx.
    cdef TensorBase base
    cdef int64_t node_version
    cdef int creation_meta

    cdef Many[int64_t] dims
    cdef object __weakref__


# Sizes and strides on the stack, from which a view is made.
cdef struct Geometry:
    int rank
    int64_t offset
    int64_t sizes[MAX_DIMS]
    int64_t strides[MAX_DIMS]


cdef TensorBase new_tensor(Backend backend, int code, int rank, const int64_t* sizes)
cdef TensorBase wrap(Storage storage, int code, Geometry* geometry)
cdef TensorBase alias(TensorBase tensor)
cdef int show_to_capture(TensorBase tensor) except -1
cdef int adopt(TensorBase tensor, TensorBase source) except -1
cdef int set_geometry(
    TensorBase tensor, int rank, const int64_t* sizes, const int64_t* strides, int64_t offset
) except -1
cdef int64_t element_count(int rank, const int64_t* sizes) except -1
cdef tuple as_tuple(int length, const int64_t* values)
cdef int refuse_dim(int64_t dim, int rank) except -1
cdef object dtype_of(int code)
cdef int code_of(dtype) except -1


cdef inline int wrap_dim(int64_t dim, int rank) except -1:
    """Count a negative dim from the end. A 0-d tensor is taken to have one dim."""
    rank = max(rank, 1)
    if not -rank <= dim < rank:
        refuse_dim(dim, rank)
    return dim + rank if dim < 0 else dim


cdef inline unsigned flags_of(TensorBase tensor) noexcept:
    """A view requires grad, or has a tangent, whenever its base does."""
    if tensor.base is None:
        return tensor.flags
    return tensor.flags | tensor.base.flags & (REQUIRES_GRAD | DUAL)


cdef inline bint has_shape(TensorBase tensor, int rank, const int64_t* sizes) noexcept:
    if tensor.rank != rank:
        return False
    for dim in range(rank):
        if tensor.sizes[dim] != sizes[dim]:
            return False
    return True


cdef inline list shape_list(TensorBase tensor):
    return list(as_tuple(tensor.rank, tensor.sizes))


cdef inline int64_t item_size(TensorBase tensor) noexcept:
    return ITEM_SIZES[tensor.code]


cdef inline int require_strided(TensorBase tensor, str what) except -1:
    if tensor.flags & SPARSE:
        raise RuntimeError(f"{what} has no sparse form: call to_dense() first")
    return 0
