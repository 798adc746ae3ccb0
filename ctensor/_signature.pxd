from cpython.object cimport PyObject, PyTypeObject

from ctensor._core cimport TensorBase
from ctensor._support cimport MAX_PARAMETERS, Arguments


cdef inline bint is_tensor(PyObject* value) noexcept:
    """`isinstance`, which would search the bases even of a plain Tensor."""
    return value.ob_type.tp_base == <PyTypeObject*>TensorBase or isinstance(<object>value, TensorBase)


cdef enum Kind:
    TENSOR, MASK, OPERAND, TENSORS, INDICES, NUMBER, INT, FLOAT, FLAG, INTS, SHAPE, ANYTHING


cdef class Signature:
    cdef readonly str name
    cdef readonly tuple parameters
    cdef readonly tuple keyword_only
    cdef tuple annotations, defaults
    cdef dict positions
    cdef int count, positional
    cdef Kind kinds[MAX_PARAMETERS]
    cdef bint optional[MAX_PARAMETERS]

    cdef object bind(
        self, PyObject** given, Py_ssize_t count, PyObject* keywords, Arguments* args, PyObject** out,
        bint explain,
    )
