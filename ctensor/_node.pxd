from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from ctensor._support cimport Few, Several


# Where the gradient of one of the forward op's inputs goes.
cdef struct Edge:
    PyObject* node  # NULL if that input needs no gradient
    int output


# What the gradient of one of the forward op's outputs must look like.
cdef struct Metadata:
    PyObject* backend  # NULL for an output that is not a tensor
    int code
    int rank
    int first_size  # an index into Node.sizes


cdef enum SavedKind:
    CONSTANT, INPUT, INPUT_LIST, OUTPUT, PACKED, RELEASED


cdef struct Saved:
    PyObject* value
    int64_t version
    SavedKind kind
    int output


cdef class Node:
    cdef Several[Edge] edges
    cdef Several[Saved] saved
    cdef Few[Metadata] outputs
    cdef Several[int64_t] sizes
    cdef uint64_t sequence
    cdef bint is_spent  # a backward pass has run it, and did not retain the graph
    cdef public object _hooks
    cdef dict notes

    # The engine's bookmark, valid only while a backward pass is finding its nodes.
    cdef uint64_t seen_by
    cdef int task

    cdef int add_edge(self, Node node, int output) except -1
    cdef int add_output(self, backend, int code, int rank, const int64_t* sizes) except -1
    cdef int add_saved(self, value, SavedKind kind, int64_t version, int output) except -1
    cdef int backward(self, grad, bint owned, const char* wanted, list results) except -1
    cdef int release_saved(self) except -1
    cdef tuple output_shape(self, int output)
