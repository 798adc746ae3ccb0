"""Whether everything that a capture took for granted still holds."""

cimport cython
from cpython.dict cimport PyDict_GetItem, PyDict_Next
from cpython.object cimport PyObject
from libc.math cimport signbit
from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from ctensor._core cimport TensorBase as Tensor, item_size
from ctensor._geometry cimport extent
from ctensor._storage cimport Storage
from ctensor.jit._type_check cimport TensorCheck, matches, read_type

from ctensor.jit.types import TensorType


cdef extern from "Python.h":
    bint PyCell_Check(object)
    PyObject* PyCell_GET(object)


MISSING = object()
cdef object missing = MISSING


@cython.final
@cython.binding(False)
cdef class Expectation:
    """A tensor as it is now: the `type` that a `prim::TypeCheck` compares, and a few facts more."""

    cdef readonly object type
    cdef readonly bint has_hooks, is_leaf
    cdef TensorCheck check
    cdef bint read_only, is_inference
    cdef uint64_t memory
    cdef int64_t offset

    def __init__(self, tensor: Tensor) -> None:
        self.type = TensorType.of(tensor)
        read_type(&self.check, self.type)
        self.is_leaf, self.has_hooks = tensor.node is None, has_hooks(tensor)
        self.read_only, self.is_inference = tensor.storage.read_only, tensor.storage.is_inference
        self.memory, self.offset = tensor.storage.serial, tensor.offset

    cdef inline bint fits(self, Tensor tensor) except -1:
        return (
            matches(&self.check, tensor)
            and self.is_leaf == (tensor.node is None)
            and self.has_hooks == has_hooks(tensor)
            and self.read_only == tensor.storage.read_only
            and self.is_inference == tensor.storage.is_inference
        )

    cpdef bint is_in_place(self, Tensor tensor) except -1:
        return tensor is not None and self.memory == tensor.storage.serial and self.offset == tensor.offset


cdef inline bint has_hooks(Tensor tensor) except -1:
    return tensor._hooks is not None and tensor._hooks.has_functions()


cpdef bint is_same(a, b) except -1:
    if a is b:
        return True
    if type(a) is float and type(b) is float:
        return a == b and signbit(a) == signbit(b)
    return type(a) is type(b) and type(a) in (int, str) and a == b


def contents_of(container) -> tuple:
    """For a `Guards` to compare. The keys and values of a dict alternate."""
    if isinstance(container, dict):
        return tuple([each for pair in dict.items(container) for each in pair])
    return tuple(container)


cpdef bint still_has(container, tuple contents) except -1:
    cdef PyObject* key
    cdef PyObject* value
    cdef Py_ssize_t position = 0, i = 0
    cdef list items
    if not isinstance(container, dict):
        items = container if type(container) is list else list(container)
        if len(items) != len(contents):
            return False
        for i in range(len(contents)):
            if not is_same(items[i], contents[i]):
                return False
        return True
    if 2 * len(<dict>container) != len(contents):
        return False
    while PyDict_Next(container, &position, &key, &value):
        if not (is_same(<object>key, contents[i]) and is_same(<object>value, contents[i + 1])):
            return False
        i += 2
    return True


cpdef bint still_maps(table, key, expected) except -1:
    """`table` is a dict, or the cell of a closure."""
    cdef PyObject* found = PyCell_GET(table) if PyCell_Check(table) else PyDict_GetItem(table, key)
    return is_same(<object>found if found else missing, expected)


cdef struct Span:
    char* start
    char* end
    bint is_written


cdef inline bint clashes(Span span, const vector[Span]& others) noexcept:
    for i in range(others.size()):
        if (span.is_written or others[i].is_written) and span.start < others[i].end and others[i].start < span.end:
            return True
    return False


@cython.final
@cython.binding(False)
cdef class Guards:
    """Made from the `Assumptions` of assumptions.py."""

    cdef list arguments, unshared, fixed, slots, tensors, entries, contents, conditions, inputs
    cdef vector[Span] held
    cdef bint held_memory_clashes

    def __init__(self, assumed) -> None:
        cdef Storage storage
        cdef Span span
        self.arguments, self.fixed, self.slots = assumed.arguments, assumed.fixed, assumed.slots
        self.tensors, self.entries, self.contents = assumed.tensors, assumed.entries, assumed.contents
        self.conditions, self.inputs, self.unshared = assumed.conditions, assumed.inputs, assumed.unshared
        for storage, is_written in assumed.held:
            span = Span(storage.data, storage.data + storage.nbytes, is_written)
            self.held_memory_clashes |= clashes(span, self.held)
            self.held.push_back(span)

    def admit(self, list tensors):
        """The values that a replay starts from, or None if the capture does not hold for this call."""
        for i in range(len(tensors)):
            if not (<Expectation>self.arguments[i]).fits(tensors[i]):
                return None
        for table, key, expected in self.entries:
            if not still_maps(table, key, expected):
                return None
        for container, contents in self.contents:
            if not still_has(container, contents):
                return None
        cdef list values = list(tensors)
        for reference, expected in self.tensors:
            tensor = reference()
            if not ((<Expectation>expected).is_in_place(tensor) and (<Expectation>expected).fits(tensor)):
                return None
            for place in self.unshared:
                if tensors[place] is tensor:
                    return None
            values.append(tensor)
        for condition in self.conditions:
            if not condition():
                return None
        values += self.fixed
        for holder, name, expected in self.slots:
            found = getattr(values[holder], name, missing)
            if type(expected) is not Expectation:
                if not is_same(found, expected):
                    return None
            elif not (isinstance(found, Tensor) and (<Expectation>expected).fits(found)):
                return None
            values.append(found)
        return values if self.is_memory_apart(values) else None

    cpdef bint is_memory_apart(self, list values) except -1:
        """The passes took different buffers to be different memory, which matters where one is written."""
        cdef vector[Span] spans
        cdef Span span
        cdef Tensor tensor
        for place, is_written in self.inputs:
            tensor = values[place]
            span.start, span.is_written = tensor.start, is_written
            span.end = span.start + extent(tensor.rank, tensor.sizes, tensor.strides) * item_size(tensor)
            if clashes(span, self.held) or clashes(span, spans):
                return False
            spans.push_back(span)
        return not self.held_memory_clashes
