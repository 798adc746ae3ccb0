cdef class Context:
    cdef readonly object primary
    cdef void* handle
    cdef object lock
    cpdef require_usable(self)
    cdef int launch(self, launch_kernel, tuple grid, tuple block, bytes arguments) except -1
