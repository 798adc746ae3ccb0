"""The host's side of the `Fault` in common.cuh: a bad value that a queued kernel found."""

from __future__ import annotations

import struct

from pycuda import driver

from ctensor._backends import requirements
from ctensor._backends.cuda._context import Context, keep_forever

_RECORD = struct.Struct("3q")
_DIVISION_BY_ZERO, _BROKEN_REQUIREMENT = 1, 4
_WHERE = "An earlier op on the GPU found this: set CUDA_LAUNCH_BLOCKING=1 to raise it at that op."


class Faults:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.address = int(keep_forever(context.call(driver.mem_alloc, _RECORD.size)))
        # Reading the record costs a copy, so it is read only after a kernel that can write it.
        self.are_possible = False
        context.call(driver.memset_d8, self.address, 0, _RECORD.size)

    def check(self) -> None:
        """Raise the first fault since the last check, if there was one."""
        if not self.are_possible:
            return
        status, index, limit = self._context.call(self._take)
        if status == _DIVISION_BY_ZERO:
            raise RuntimeError(f"ZeroDivisionError: an integer was divided by zero. {_WHERE}")
        if status == _BROKEN_REQUIREMENT:
            error, message = requirements.ERRORS[index]
            raise error(f"{message.removesuffix('.')}. {_WHERE}")
        if status:
            raise IndexError(
                f"index {index} is out of bounds for a dimension with size {limit}. {_WHERE}"
            )

    def _take(self) -> tuple[int, ...]:
        self.are_possible = False
        record = bytearray(_RECORD.size)
        driver.memcpy_dtoh(record, self.address)
        if any(record):
            driver.memset_d8(self.address, 0, _RECORD.size)
        return _RECORD.unpack(record)
