"""One GPU as a back end: its memory, its table of planners, and the plans that they have made."""

cimport cython
from cpython.buffer cimport PyBUF_READ, PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport int64_t

from ctensor._abi cimport DTYPE_COUNT, OK, Call
from ctensor._backends.cuda._allocator cimport Allocator
from ctensor._backends.cuda._context cimport Context
from ctensor._backends.cuda._plans cimport LoadedPlan, plan_key
from ctensor._backends.kernel cimport kernel_number
from ctensor._storage cimport Backend

import os

from pycuda import driver

from ctensor._backends.cuda import planners  # noqa: F401  # no-cython-lint
from ctensor._backends.cuda._context import keep_forever
from ctensor._backends.cuda.faults import Faults
from ctensor._backends.cuda.loading import Loader, hardware_of
from ctensor._backends.cuda.plan import PLANNERS
from ctensor.devices import Device

# A program whose shapes never repeat must not fill the memory with plans.
cdef Py_ssize_t MAX_PLANS = 1 << 14


@cython.final
@cython.binding(False)
cdef class CudaBackend(Backend):
    cdef readonly Context context
    cdef readonly Allocator allocator
    cdef readonly object hardware, faults
    cdef readonly list spare_events
    cdef object loader
    cdef list table  # for each kernel and dtype, a planner and the parameters that it reads, or None
    cdef readonly dict plans
    cdef bint blocking

    def __init__(self, int index) -> None:
        super().__init__(Device("cuda", index))
        self.context = Context(index)
        self.allocator, self.faults = Allocator(self.context, self.device), Faults(self.context)
        self.hardware, self.spare_events = hardware_of(index), []
        self.loader = Loader(self.context, self.hardware, self.faults.address)
        self.plans, self.blocking = {}, os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"
        entries = {kernel_number(name) * DTYPE_COUNT + dtype.code: PLANNERS[name, dtype] for name, dtype in PLANNERS}
        self.table = [entries.get(entry) for entry in range(max(entries) + 1)]

    cdef char* allocate(self, int64_t nbytes) except NULL:
        return self.allocator.allocate(nbytes)

    cdef void free(self, char* data, int64_t nbytes) noexcept:
        self.allocator.free(data, nbytes)

    cdef bint has_kernel(self, int kernel, int code) noexcept:
        cdef int entry = kernel * DTYPE_COUNT + code
        return entry < len(self.table) and self.table[entry] is not None

    cdef int launch(self, int kernel, int code, Call* call, bint release_gil) except -1:
        cdef int entry = kernel * DTYPE_COUNT + code
        planner, reads = <tuple>self.table[entry]
        cdef bytes key = plan_key(entry, reads, call)
        cdef LoadedPlan plan = self.plans.get(key)
        if plan is None:
            # A kernel's code takes device memory too.
            plan = self.allocator.with_room(self.loader.load, planner, code, len(reads), key)
            if len(self.plans) >= MAX_PLANS:
                self.plans.clear()
            self.plans[key] = plan
        plan.run(call, self.context, self.allocator)
        if plan.may_fault:
            self.faults.are_possible = True
        if self.blocking:
            self.synchronize()
        return OK

    def synchronize(self) -> None:
        """Wait for every queued kernel, and raise any fault that one found."""
        self.context.call(driver.Context.synchronize)
        self.faults.check()

    def new_event(self):
        """It is never destroyed: put it in `spare_events` when done with it."""
        return self.spare_events.pop() if self.spare_events else keep_forever(self.context.call(driver.Event))

    def upload(self, size_t target, size_t source, Py_ssize_t nbytes) -> None:
        self.context.call(driver.memcpy_htod, target, PyMemoryView_FromMemory(<char*>source, nbytes, PyBUF_READ))

    def download(self, size_t target, size_t source, Py_ssize_t nbytes) -> None:
        self.context.call(driver.memcpy_dtoh, PyMemoryView_FromMemory(<char*>target, nbytes, PyBUF_WRITE), source)
        self.faults.check()

    def fetch(self, size_t target, CudaBackend holder not None, size_t source, Py_ssize_t nbytes) -> None:
        """Copy from another GPU. The driver orders this after and before the work of both."""
        holder.faults.check()
        self.context.copy_from(holder.context, target, source, nbytes)
