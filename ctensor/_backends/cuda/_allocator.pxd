from libc.stdint cimport int64_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from ctensor._backends.cuda._context cimport Context


cdef class Allocator:
    cdef Context context
    cdef object device
    cdef bint exact
    cdef unordered_map[int64_t, vector[size_t]] spare
    cdef dict allocations
    cdef readonly int64_t allocated, reserved
    cdef public int64_t peak_allocated, peak_reserved

    cdef char* allocate(self, int64_t nbytes) except NULL
    cdef void free(self, char* data, int64_t nbytes) noexcept
    cdef size_t reserve(self, int64_t size) except 0
    cdef int release(self, size_t address, int64_t size) except -1
