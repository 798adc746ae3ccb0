"""One run of a step, which really computes it, while the layers below report what it does."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from ctensor import _mode
from ctensor._backends.kernel import Kernel, report_launches_to
from ctensor._capturing import unheard
from ctensor._core import Tensor
from ctensor._dispatch import Op, interceptors
from ctensor._mode import Mode, current_capture, switch
from ctensor._source_lines import users_line
from ctensor._storage import Backend
from ctensor.dtypes import DType
from ctensor.jit._compiler import _lookups, _memory
from ctensor.jit._compiler.assumptions import Assumptions
from ctensor.jit._compiler.modules import ModuleWatch
from ctensor.jit._compiler.optimizers import OptimizerWatch
from ctensor.jit._compiler.recorder import Recorder
from ctensor.jit._compiler.state import Met, State
from ctensor.jit._compiler.tape import Role
from ctensor.nn.modules._members import Members
from ctensor.optim.lr_scheduler import LRScheduler
from ctensor.optim.optimizer import Optimizer

Result = TypeVar("Result")

# The layers below have room for one listener.
ONE_AT_A_TIME = threading.Lock()


class Refusal(NamedTuple):
    reason: str
    line: str | None


class Argument:
    """A tensor that the step was given, and the stand-in that it sees."""

    def __init__(self, original: Tensor, recorder: Recorder) -> None:
        self.original, self.stand_in = original, _memory.stand_in_for(original)
        self.accumulator = _memory.share_accumulator(self.stand_in, original)
        self.met = Met.now(self.stand_in)
        region = recorder.declare(self.stand_in, Role.INPUT)
        self.buffer = region.buffer
        self.buffer.origin = region.offset * region.dtype.itemsize


class Capture:
    """The `Listener` of _capturing.py."""

    def __init__(self) -> None:
        latest_tensor, latest_memory, self.latest_node = _memory.latest_serials()
        self.recorder, self.state = Recorder(latest_memory), State(latest_tensor)
        self.assumed = Assumptions()
        self.modules, self.optimizers = ModuleWatch(), OptimizerWatch(self)
        self.arguments: dict[int, Argument] = {}  # by the id of the stand-in
        self.refusal: Refusal | None = None

    def add_argument(self, tensor: Tensor) -> Tensor:
        argument = Argument(tensor, self.recorder)
        self.arguments[id(argument.stand_in)] = argument
        return argument.stand_in

    @contextmanager
    def listening(self) -> Iterator[None]:
        _mode.capture = self
        report_launches_to(self)
        try:
            _lookups.watch(Members, self._if_recording(self.modules.look_up))
            _lookups.watch(Optimizer, self._if_recording(self.optimizers.look_up))
            _lookups.watch(LRScheduler, self._if_recording(self.optimizers.look_up_in_scheduler))
            switch(Mode.CAPTURE, True)
            yield
        finally:
            switch(Mode.CAPTURE, False)
            _lookups.stop_watching()
            report_launches_to(None)
            _mode.capture = None

    def _if_recording(self, look_up: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
        def listener(instance: Any, name: str) -> Any:
            return look_up(instance, name) if current_capture() and not self.refusal else None

        return listener

    def refuse(self, reason: str) -> None:
        self.refusal = self.refusal or Refusal(reason, str(users_line()))

    def launched(
        self,
        kernel: Kernel,
        backend: Backend,
        dtype: DType,
        operands: list[Any],
        params: list[float],
    ) -> None:
        if not self.refusal:
            self.recorder.add_launch(kernel, backend, dtype, operands, params)

    def opaque(
        self,
        function: Callable[..., Result],
        args: Sequence[Any],
        writes: int = 0,
        barrier: bool = False,
    ) -> Result:
        self.meet_all(args)
        try:
            with unheard():
                returned: Any = function(*args)
        except Exception:
            self.refuse("catches an error")
            raise
        if not self.refusal:
            self.recorder.add_host_call(function, args, writes, returned or (), barrier)
        return returned  # type: ignore[no-any-return]

    def meet(self, tensor: Tensor) -> None:
        if tensor.is_sparse:
            self.refuse("uses a sparse tensor")
        elif not self.refusal:
            self.state.meet(tensor)

    def meet_all(self, args: Sequence[Any]) -> None:
        for arg in args:
            if isinstance(arg, Tensor):
                self.meet(arg)
            elif type(arg) is tuple:
                self.meet_all(arg)

    def gradient_holder(self, tensor: Tensor, is_assigned: bool) -> Tensor:
        self.meet(tensor)
        argument = self.arguments.get(id(tensor))
        holder = tensor if argument is None else argument.original
        if not self.refusal and self.state.is_old(holder):
            gradient = self.state.use_gradient(holder, is_assigned)
            if gradient is not None:
                self.meet(gradient)
        return holder

    def assigns(self, module: Members, name: str) -> None:
        if not self.refusal:
            self.modules.assign(module, name)

    def read_out(self, tensor: Tensor) -> None:
        if not self.refusal and tensor.numel() and self.recorder.region_of(tensor).buffer.varies:
            self.refuse("needs the values of a tensor in Python, or a shape that depends on them")

    def filled(self, tensor: Tensor) -> None:
        if not self.refusal and tensor.numel():
            with unheard():
                snapshot = tensor.clone()
            self.recorder.add_literal(tensor, snapshot)

    def draws_from(self, generator: Any, state: Tensor) -> None:
        if not self.state.is_old(state):
            self.refuse("makes a random generator")
        self.recorder.generators[self.recorder.region_of(state).buffer] = generator


def _intercept(op: Op, args: tuple[Any, ...], in_place: bool) -> Any:
    """Kernels see only views and copies. The tensors to guard are those that ops are given."""
    capture: Any = current_capture()
    capture.meet_all(args)
    # The same offset means other elements once the argument is another slice of its storage.
    has_offset = op.name == "as_strided" and args[3] is not None and not capture.refusal
    if has_offset and capture.recorder.region_of(args[0]).buffer.role is Role.INPUT:
        capture.refuse("gives as_strided an offset into the memory of an argument")
    return op.call(args, in_place)


interceptors[Mode.CAPTURE] = _intercept
