"""Comparing a tensor with a TensorType, for `prim::TypeCheck` and for the guards of compiled steps."""

from cpython.object cimport PyObject
from libc.stdint cimport INT64_MIN, int64_t
from libcpp.vector cimport vector

from ctensor._core cimport REQUIRES_GRAD, TensorBase, flags_of
from ctensor._mode cimport SPARSE


cdef enum:
    UNSTATED = -1


cdef cppclass TensorCheck:
    int code
    int rank
    unsigned stated_flags, flags
    # Borrowed, since back ends are never freed. "cuda" with no index is any back end but the CPU's.
    PyObject* backend
    bint must_be_on_backend
    # A size and a stride for each dim. INT64_MIN is one that is not stated.
    vector[int64_t] extents


cdef inline int read_type(TensorCheck* check, object tensor_type) except -1:
    sizes, strides = tensor_type.sizes, tensor_type.strides
    check.code = UNSTATED if tensor_type.dtype is None else tensor_type.dtype.code
    check.rank = UNSTATED if sizes is None else len(sizes)
    check.extents.clear()
    for dim in range(check.rank):
        check.extents.push_back(INT64_MIN if sizes[dim] is None else sizes[dim])
        check.extents.push_back(INT64_MIN if strides is None or strides[dim] is None else strides[dim])
    # A sparse tensor has no strides to compare.
    check.stated_flags = SPARSE if strides else 0
    if tensor_type.requires_grad is not None:
        check.stated_flags |= REQUIRES_GRAD
    check.flags = REQUIRES_GRAD if tensor_type.requires_grad else 0
    return read_device(check, tensor_type.device)


cdef inline int read_device(TensorCheck* check, object device) except -1:
    from ctensor._backends import backend_for, cpu, cuda

    check.backend, check.must_be_on_backend = <PyObject*>NULL, device is not None
    if device is None:
        return 0
    if device.type == "cuda" and device.index is None:
        backend = cpu.backend
        check.backend, check.must_be_on_backend = <PyObject*>backend, False
    elif device.type == "cpu" or device.type == "cuda" and device.index < cuda.device_count():
        backend = backend_for(device)
        check.backend = <PyObject*>backend
    return 0


cdef inline bint matches(const TensorCheck* check, TensorBase tensor) noexcept:
    cdef const int64_t* extents = check.extents.const_data()
    cdef int dim
    if check.code != UNSTATED and check.code != tensor.code:
        return False
    if check.rank != UNSTATED and check.rank != tensor.rank:
        return False
    if flags_of(tensor) & check.stated_flags != check.flags:
        return False
    if (check.backend == <PyObject*>tensor.storage.backend) != check.must_be_on_backend:
        return False
    for dim in range(check.rank):
        if extents[2 * dim] != tensor.sizes[dim] and extents[2 * dim] != INT64_MIN:
            return False
        if extents[2 * dim + 1] != tensor.strides[dim] and extents[2 * dim + 1] != INT64_MIN:
            return False
    return True
