"""Device memory. Freed blocks are kept for reuse, since the driver's own free waits for the device.

A block can be reused at once, though kernels that use it may still be queued: all work goes to one
stream, so whatever writes the block next runs after them.
"""

cimport cython

import gc
import os

from pycuda import driver

from ctensor._backends.cuda._context import is_forked, keep_forever
from ctensor._storage import OutOfMemoryError

cdef enum:
    SMALLEST_STEP = 512
    LARGEST_STEP = 1 << 24  # or else rounding could refuse a tensor that nearly fills the device
    NOWHERE = 256  # the address of an empty tensor


cdef inline int64_t size_class(int64_t nbytes) noexcept:
    """Eight sizes to each doubling, so that nearly equal requests share blocks and little is wasted."""
    cdef int64_t step = SMALLEST_STEP
    while step < min(nbytes >> 4, <int64_t>LARGEST_STEP):
        step <<= 1
    return nbytes if nbytes > 1LL << 62 else (nbytes + step - 1) & -step


@cython.final
@cython.binding(False)
cdef class Allocator:
    def __init__(self, Context context not None, device) -> None:
        policy = os.environ.get("CTENSOR_CUDA_ALLOCATOR") or "caching"
        if policy not in ("caching", "exact"):
            raise ValueError(f"CTENSOR_CUDA_ALLOCATOR must be caching or exact, not {policy!r}")
        self.context, self.device, self.exact = context, device, policy == "exact"
        self.allocations = keep_forever({})

    cdef char* allocate(self, int64_t nbytes) except NULL:
        self.context.require_usable()
        if nbytes == 0:
            return <char*><size_t>NOWHERE
        cdef int64_t size = nbytes if self.exact else size_class(nbytes)
        cdef vector[size_t]* blocks = &self.spare[size]
        cdef size_t address
        if blocks.empty():
            address = self.reserve(size)
        else:
            address = blocks.back()
            blocks.pop_back()
        self.allocated += size
        self.peak_allocated = max(self.peak_allocated, self.allocated)
        return <char*>address

    cdef void free(self, char* data, int64_t nbytes) noexcept:
        if nbytes == 0:
            return
        cdef int64_t size = nbytes if self.exact else size_class(nbytes)
        self.allocated -= size
        if not self.exact:
            self.spare[size].push_back(<size_t>data)
        elif not is_forked():
            self.release(<size_t>data, size)

    cdef size_t reserve(self, int64_t size) except 0:
        try:
            allocation = self.with_room(self.context.call, driver.mem_alloc, size)
        except OutOfMemoryError:
            raise OutOfMemoryError(self.shortage(size)) from None
        address = int(allocation)
        self.allocations[address] = allocation
        self.reserved += size
        self.peak_reserved = max(self.peak_reserved, self.reserved)
        return address

    cdef int release(self, size_t address, int64_t size) except -1:
        self.context.call(self.allocations.pop(address).free)
        self.reserved -= size
        return 0

    def with_room(self, function, *args):
        """`function(*args)`, and once more if it ran out of memory that garbage or spare blocks may hold."""
        try:
            return function(*args)
        except OutOfMemoryError:
            gc.collect()
            self.empty_cache()
        return function(*args)

    def empty_cache(self) -> None:
        """Give every spare block back to the driver."""
        cdef unordered_map[int64_t, vector[size_t]] taken
        self.context.require_usable()
        # Other threads run while the driver frees, and may add spare blocks.
        taken.swap(self.spare)
        for entry in taken:
            for address in entry.second:
                self.release(address, entry.first)

    def free_and_total(self) -> tuple:
        return self.context.call(driver.mem_get_info)

    def shortage(self, size) -> str:
        size, held, free, total = [f"{n / 2**20:,.1f} MiB" for n in (size, self.allocated, *self.free_and_total())]
        return (
            f"CUDA out of memory. Tried to allocate {size} on {self.device}, which has {free} free "
            f"of {total}. ctensor's tensors hold {held}."
        )
