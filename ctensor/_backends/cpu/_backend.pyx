"""The CPU as a back end: its allocator, its thread pool and its table of kernels."""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from ctensor._abi cimport DTYPE_COUNT, OUT_OF_MEMORY, Call, KernelFunction
from ctensor._backends.kernel cimport kernel_number
from ctensor._storage cimport Backend

from ctensor._storage import OutOfMemoryError


cdef extern from "_backends/cpu/allocator.hpp" namespace "ctensor":
    cdef cppclass Allocator:
        char* allocate(int64_t)
        void free(char*, int64_t)
        void empty_cache()


cdef extern from "_backends/cpu/runtime.hpp" namespace "ctensor" nogil:
    cdef cppclass Runtime:
        int thread_count()

    const Runtime* shared_runtime()
    void set_thread_count(int)


cdef extern from *:
    """
    #ifdef __x86_64__
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma"))
    #define HAS_AVX512 (HAS("avx512f") && HAS("avx512dq") && HAS("avx512bw") && HAS("avx512vl") && HAS("avx512cd"))
    """
    bint HAS_AVX2, HAS_AVX512


def available_instruction_sets() -> list:
    """Those that this processor can run, best last."""
    runs = {"baseline": True, "avx2": HAS_AVX2, "avx512": HAS_AVX512}
    return [name for name in runs if runs[name]]


@cython.final
@cython.binding(False)
cdef class CpuBackend(Backend):
    cdef Allocator allocator
    cdef vector[KernelFunction] kernels

    def add_kernels(self, module) -> None:
        """Take the kernels of one instruction set's module, in place of any with the same names."""
        cdef size_t place
        for name, code, function in module.kernels(PyCapsule_New(<void*>shared_runtime(), "runtime", NULL)):
            place = kernel_number(name) * DTYPE_COUNT + code
            self.kernels.resize(max(self.kernels.size(), place + 1))
            self.kernels[place] = <KernelFunction>PyCapsule_GetPointer(function, "kernel")

    @property
    def threads(self) -> int:
        return (<Runtime*>shared_runtime()).thread_count()

    @threads.setter
    def threads(self, int count):
        with nogil:
            set_thread_count(count)

    def empty_cache(self) -> None:
        """For when a kernel has found no working memory. It cannot do this, having no GIL."""
        self.allocator.empty_cache()

    cdef char* allocate(self, int64_t nbytes) except NULL:
        cdef char* data = self.allocator.allocate(nbytes)
        if data == NULL:
            raise OutOfMemoryError(f"not enough memory: you tried to allocate {nbytes} bytes")
        return data

    cdef void free(self, char* data, int64_t nbytes) noexcept:
        self.allocator.free(data, nbytes)

    cdef bint has_kernel(self, int kernel, int code) noexcept:
        cdef size_t place = kernel * DTYPE_COUNT + code
        return place < self.kernels.size() and self.kernels[place] != NULL

    cdef KernelFunction host_function(self, int kernel, int code) noexcept:
        return self.kernels[kernel * DTYPE_COUNT + code]

    cdef int launch(self, int kernel, int code, Call* call, bint release_gil) except -1:
        cdef KernelFunction function = self.kernels[kernel * DTYPE_COUNT + code]
        cdef int status
        if release_gil:
            with nogil:
                status = function(call[0])
        else:
            status = function(call[0])
        if status == OUT_OF_MEMORY:
            self.empty_cache()
        return status
