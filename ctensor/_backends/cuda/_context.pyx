"""Calling the driver from any thread, and at any point in the life of the process.

Note [Never abort]
PyCUDA aborts the process if a thread ends with a context pushed, and crashes it if Python exits while
a daemon thread waits in the driver. So a context is pushed only for the length of one call, in compiled
code that Ctrl-C cannot interrupt, and under a lock that the exiting thread takes and keeps. Nothing of
PyCUDA's is left to a destructor, since that may run in any thread, or in a forked child.
"""

cimport cython
from cpython.ref cimport Py_INCREF

import atexit
import ctypes
import os
import threading

from pycuda import driver

from ctensor._storage import OutOfMemoryError

ctypedef int (*PushFunction)(void*) noexcept
ctypedef int (*PopFunction)(void**) noexcept

# PyCUDA's own push and pop cost as much as the rest of a launch, which does not need its bookkeeping.
cdef object library = ctypes.CDLL("libcuda.so.1")
cdef PushFunction push = <PushFunction><size_t>ctypes.cast(library.cuCtxPushCurrent_v2, ctypes.c_void_p).value
cdef PopFunction pop = <PopFunction><size_t>ctypes.cast(library.cuCtxPopCurrent_v2, ctypes.c_void_p).value

cdef int DEVICE_ORDINAL = 9, NOT_READY = 600

cdef bint forked = False


def start_driver() -> None:
    driver.init()
    os.register_at_fork(after_in_child=note_fork)


def note_fork() -> None:
    global forked
    forked = True


def is_forked() -> bool:
    return forked


def keep_forever(resource):
    Py_INCREF(resource)
    return resource


cdef object translated(error):
    kind = OutOfMemoryError if isinstance(error, driver.MemoryError) else RuntimeError
    return kind(f"CUDA error: {error}")


@cython.final
@cython.binding(False)
cdef class Context:
    """A device's primary context, which PyTorch and CuPy use too."""

    def __init__(self, int index) -> None:
        self.require_usable()
        try:
            self.primary = keep_forever(driver.Device(index).retain_primary_context())
        except driver.Error as error:
            raise translated(error) from None
        self.handle, self.lock = <void*><size_t>self.primary.handle, threading.RLock()
        atexit.register(self.shut_out_other_threads)

    def shut_out_other_threads(self) -> None:
        if not forked:
            self.lock.acquire()

    cpdef require_usable(self):
        if forked:
            raise RuntimeError(
                "Cannot re-initialize CUDA in forked subprocess. "
                "To use CUDA with multiprocessing, you must use the 'spawn' start method"
            )

    def call(self, function, *args):
        """`function(*args)`, with this device current."""
        self.require_usable()
        with self.lock:
            try:
                self.primary.push()
                try:
                    return function(*args)
                finally:
                    driver.Context.pop()
            except driver.Error as error:
                raise translated(error) from None

    def is_idle(self) -> bool:
        """Whether the default stream has done all its work. PyCUDA can ask only about its own streams."""
        status = self.call(library.cuStreamQuery, None)
        if status not in (0, NOT_READY):
            raise RuntimeError(f"CUDA error: the queued work failed with status {status}")
        return status == 0

    def index_of_device_at(self, size_t address) -> int:
        index = ctypes.c_int()
        if self.call(library.cuPointerGetAttribute, ctypes.byref(index), DEVICE_ORDINAL, ctypes.c_size_t(address)):
            raise ValueError(f"the address {address:#x} is not in the memory of a GPU")
        return index.value

    def copy_from(self, Context holder not None, size_t target, size_t source, size_t nbytes) -> None:
        # PyCUDA's memcpy_peer ignores the contexts that it is given.
        words = map(ctypes.c_size_t, (target, <size_t>self.handle, source, <size_t>holder.handle, nbytes))
        status = self.call(library.cuMemcpyPeer, *words)
        if status:
            raise RuntimeError(f"CUDA error: a copy between two GPUs failed with status {status}")

    cdef int launch(self, launch_kernel, tuple grid, tuple block, bytes arguments) except -1:
        """Queue a kernel on the default stream. This keeps the GIL, so it needs no lock."""
        cdef void* popped
        self.require_usable()
        if push(self.handle):
            raise RuntimeError("CUDA error: the device's context could not be made current")
        try:
            launch_kernel(grid, block, arguments, 0, None)
        except driver.Error as error:
            raise translated(error) from None
        finally:
            pop(&popped)
        return 0
