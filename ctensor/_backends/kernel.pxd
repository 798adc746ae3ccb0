from cpython.object cimport PyObject

from ctensor._abi cimport Call, Operand, Param
from ctensor._core cimport CONTIGUOUS, TensorBase as Tensor
from ctensor._storage cimport Backend


cdef class Kernel:
    cdef readonly str name
    cdef int number
    cdef readonly int writes
    cdef readonly bint is_elementwise
    cdef bint needs_contiguous
    cdef int run(self, Backend backend, int code, Call* call, PyObject** tensors, int param_count) except -1
    cdef int refuse(self, int status, Call* call) except -1
    cdef int launch(self, int code, tuple tensors, tuple params) except -1
    cdef int launch_array(self, int code, PyObject** tensors, int count, Param* params, int param_count) except -1
    cdef int launch_on_copies(self, int code, PyObject** tensors, int count, Param* params, int param_count) except -1


cdef int kernel_number(str name) except -1
cdef int copy_elements(Tensor target, Tensor source) except -1
cdef int fill_elements(Tensor target, number) except -1
cdef Tensor row_major_copy(Tensor source, int code)


cdef inline Operand describe(Tensor tensor) noexcept:
    return Operand(
        tensor.start, tensor.sizes, tensor.strides, tensor.count, tensor.rank, tensor.code,
        tensor.flags & CONTIGUOUS != 0,
    )


cdef inline Operand describe_scalar(void* element, int code) noexcept:
    return Operand(<char*>element, NULL, NULL, 1, 0, code, True)
