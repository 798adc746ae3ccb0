from libc.stdint cimport int64_t, uint64_t

from ctensor._abi cimport Call, KernelFunction


cdef class Backend:
    cdef readonly object device
    cdef char* allocate(self, int64_t nbytes) except NULL
    cdef void free(self, char* data, int64_t nbytes) noexcept
    cdef bint has_kernel(self, int kernel, int code) noexcept
    cdef KernelFunction host_function(self, int kernel, int code) noexcept
    cdef int launch(self, int kernel, int code, Call* call, bint release_gil) except -1


cdef class Storage:
    cdef char* data
    cdef int64_t nbytes
    cdef Backend backend
    cdef object owner  # whose memory this is; None if it came from the back end's allocator
    cdef uint64_t serial  # counts up as memory is obtained, and is shared by storages over the same memory
    cdef int64_t version
    cdef object last_writer
    cdef bint read_only
    cdef bint is_inference


cdef Storage new_storage(Backend backend, int64_t nbytes)
cdef Storage borrowed_storage(Backend backend, char* data, int64_t nbytes, owner, bint read_only)
cdef Storage with_own_version(Storage storage)
