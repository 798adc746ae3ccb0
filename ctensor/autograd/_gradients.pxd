from ctensor._node cimport Node


cdef bint is_exclusive(list holder, int place) noexcept
cdef object conform(grad, Node node, int edge)
cdef int add_gradient(list sums, int place, list results, Node node, int edge, bint is_last) except -1
