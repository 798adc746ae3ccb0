"""Turns the launches of a running step into a tape. It keeps none of the step's tensors alive."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor
from ctensor._interop import is_borrowed
from ctensor._storage import Backend
from ctensor.dtypes import DType
from ctensor.jit._compiler._memory import locate, memory_of
from ctensor.jit._compiler.tape import Buffer, HostCall, Launch, Number, Region, Role

_COPY = Kernel("copy", is_elementwise=True)


class Recorder:
    """Memory with a serial number up to `latest_memory` was there before the step."""

    def __init__(self, latest_memory: int) -> None:
        self.latest_memory = latest_memory
        self.steps: list[Launch | HostCall] = []
        self.buffers: dict[int, Buffer] = {}
        # Memory that the step obtained, but that NumPy or another thread filled.
        self.adopted: set[Buffer] = set()
        self.generators: dict[Buffer, Any] = {}

    def region_of(self, tensor: Tensor) -> Region:
        serial, offset, dtype, sizes, strides = locate(tensor)
        buffer = self.buffers.get(serial)
        if buffer is None:
            storage, backend, nbytes = memory_of(tensor)
            is_new = serial > self.latest_memory
            # A serial number is odd if it was this thread, the capturing one, that got the memory.
            if is_new and serial & 1 and not is_borrowed(tensor):
                buffer = Buffer(backend, nbytes, Role.TEMPORARY)
            else:
                buffer = Buffer(backend, nbytes, Role.HELD, storage)
                if is_new:
                    buffer.varies = False
                    self.adopted.add(buffer)
            self.buffers[serial] = buffer
        return Region(buffer, offset, dtype, sizes, strides)

    def declare(self, tensor: Tensor, role: Role) -> Region:
        """Give the memory of `tensor` a new buffer, whatever it would have been taken for."""
        _, backend, nbytes = memory_of(tensor)
        self.buffers[locate(tensor)[0]] = Buffer(backend, nbytes, role)
        return self.region_of(tensor)

    def add_launch(
        self, kernel: Kernel, backend: Backend, dtype: DType, given: list[Any], params: list[float]
    ) -> None:
        operands = [
            Number(*each) if type(each) is tuple else self._described(each) for each in given
        ]
        launch = Launch(kernel, backend, dtype, operands, params, kernel.writes)
        buffers = [region.buffer for region in launch.regions]
        if not self.generators.keys().isdisjoint(buffers):
            launch.writes = 2  # a random kernel also advances its second operand, the state
        if True in [buffer.varies for buffer in buffers]:
            for region in launch.written:
                region.buffer.varies = True
        self.steps.append(launch)

    def add_host_call(
        self,
        function: Callable[..., Any],
        given: Sequence[Any],
        writes: int = 0,
        returned: Sequence[Tensor] = (),
        barrier: bool = False,
    ) -> None:
        operands = [self._described(each) for each in given]
        results = [self.declare(tensor, Role.TEMPORARY) for tensor in returned]
        call = HostCall(function, operands, writes, results, barrier)
        self.steps.append(call)
        for region in call.written:
            region.buffer.varies = True

    def add_literal(self, tensor: Tensor, snapshot: Tensor) -> None:
        """`tensor` starts as a copy of `snapshot`, before any kernel that has filled part of it."""
        is_started = locate(tensor)[0] in self.buffers
        target, source = self.region_of(tensor), self.declare(snapshot, Role.CONSTANT)
        source.buffer.storage = memory_of(snapshot)[0]
        place = len(self.steps)
        if is_started:
            uses = ([region.buffer for region in step.regions] for step in self.steps)
            place = next(place for place, used in enumerate(uses) if target.buffer in used)
        copy = Launch(_COPY, target.buffer.backend, target.dtype, [target, source], [], 1)
        self.steps.insert(place, copy)

    def _described(self, value: Any) -> Any:
        return self.region_of(value) if isinstance(value, Tensor) else value
