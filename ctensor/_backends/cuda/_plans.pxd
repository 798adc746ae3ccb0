from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from ctensor._abi cimport Call
from ctensor._backends.cuda._allocator cimport Allocator
from ctensor._backends.cuda._context cimport Context


cdef class LoadedPlan:
    cdef list steps
    cdef vector[int64_t] scratch_sizes
    cdef bint may_fault
    cdef int run(self, Call* call, Context context, Allocator allocator) except -1


cdef bytes plan_key(int entry, tuple reads, Call* call)
