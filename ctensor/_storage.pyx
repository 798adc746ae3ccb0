"""A block of memory on a device, and the counter that tells autograd when it was written."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.ref cimport Py_DECREF

from ctensor._mode cimport CAPTURE, INFERENCE, mode_word

from ctensor.devices import CPU


class OutOfMemoryError(RuntimeError, MemoryError):
    """A device had no room for a tensor."""


cdef class Backend:
    """What a device provides: an allocator, and kernels by number and dtype."""

    def __init__(self, device=CPU) -> None:
        self.device = device

    cdef char* allocate(self, int64_t nbytes) except NULL:
        raise RuntimeError("this tensor was never initialised")

    cdef void free(self, char* data, int64_t nbytes) noexcept:
        pass

    cdef bint has_kernel(self, int kernel, int code) noexcept:
        return False

    cdef KernelFunction host_function(self, int kernel, int code) noexcept:
        """The kernel itself, if it can be called without `launch` and without the GIL."""
        return NULL

    cdef int launch(self, int kernel, int code, Call* call, bint release_gil) except -1:
        """Run a kernel that `has_kernel` vouches for, and return its Status."""
        raise RuntimeError("this tensor was never initialised")


cdef struct Meter:
    bint is_on
    int64_t allocated  # every byte so far
    int64_t held  # less those that were freed
    int64_t peak  # the most held since the last reading


cdef Meter meter = Meter(False, 0, 0, 0)


def switch_meter(bint on) -> bool:
    """The profiler's count of the memory of tensors, on all devices. Returns whether it was on."""
    was_on, meter.is_on = meter.is_on, on
    return was_on


def read_meter() -> tuple:
    """The bytes allocated so far, those held now, and the most held since the last reading."""
    peak, meter.peak = meter.peak, meter.held
    return meter.allocated, meter.held, peak


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class Storage:
    """Shared by a tensor, its views and its detached aliases, which so share one version."""

    def __dealloc__(self):
        if self.owner is None and self.data:
            self.backend.free(self.data, self.nbytes)
            if meter.is_on:
                meter.held -= self.nbytes

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        if self.backend.device is not CPU:
            raise BufferError(f"the memory of {self.backend.device} cannot be read from the host")
        PyBuffer_FillInfo(buffer, self, self.data, self.nbytes, self.read_only, flags)
        Py_DECREF(None)  # which Cython had put in the field that now holds `self`


cdef uint64_t storages_made = 0


cdef inline Storage blank(Backend backend):
    global storages_made
    cdef Storage storage = Storage.__new__(Storage)
    storages_made += 1
    cdef unsigned mode = mode_word()[0]
    # The last bit tells what a captured step obtained from what other threads did meanwhile.
    storage.serial = storages_made << 1 | (mode & CAPTURE != 0)
    storage.backend, storage.is_inference = backend, mode & INFERENCE
    return storage


cdef Storage new_storage(Backend backend, int64_t nbytes):
    cdef Storage storage = blank(backend)
    storage.data = backend.allocate(nbytes)
    storage.nbytes = nbytes
    if meter.is_on:
        meter.allocated += nbytes
        meter.held += nbytes
        meter.peak = max(meter.peak, meter.held)
    return storage


cdef Storage borrowed_storage(Backend backend, char* data, int64_t nbytes, owner, bint read_only):
    """Memory that stays valid for as long as `owner` lives."""
    cdef Storage storage = blank(backend)
    storage.owner, storage.data, storage.nbytes, storage.read_only = owner, data, nbytes, read_only
    return storage


cdef Storage with_own_version(Storage storage):
    """The same memory under a new version counter, which is what `Tensor.data` gives."""
    owner = storage if storage.owner is None else storage.owner
    cdef Storage alias = borrowed_storage(
        storage.backend, storage.data, storage.nbytes, owner, storage.read_only
    )
    alias.is_inference, alias.serial = storage.is_inference, storage.serial
    return alias
