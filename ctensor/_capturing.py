"""What the lower layers tell `jit.compile` while it captures a step.

A capture hears of every kernel that its thread launches, and a replay launches them again. Code that
reaches a tensor's elements in any other way has to say so: by `opaque` if it can simply be called
again, and otherwise by `refuse_capture`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from ctensor._mode import BitScope, Mode, current_capture, refuse_capture

__all__ = ["Listener", "current_capture", "opaque", "refuse_capture", "unheard"]

Result = TypeVar("Result")


class Listener(Protocol):
    """Implemented in jit/_compiler/capture.py. Tensors are above this layer, and so are `Any` here."""

    def launched(
        self, kernel: Any, backend: Any, dtype: Any, operands: list[Any], params: list[float]
    ) -> None:
        """Each operand is a tensor, None, or a number as its dtype and its bytes."""

    def opaque(
        self,
        function: Callable[..., Result],
        args: Sequence[Any],
        writes: int,
        barrier: bool = False,
    ) -> Result:
        """See `opaque` below."""

    def refuse(self, reason: str) -> None:
        """The step goes on, but will not be replayed."""

    def meet(self, tensor: Any) -> None:
        """`tensor` is about to be used or changed."""

    def gradient_holder(self, tensor: Any, is_assigned: bool) -> Any:
        """`tensor.grad` is about to be read or assigned. Return the tensor that keeps it."""

    def assigns(self, module: Any, name: str) -> None:
        """An attribute of `module` is about to be assigned."""

    def read_out(self, tensor: Any) -> None:
        """Its elements are about to become Python numbers."""

    def filled(self, tensor: Any) -> None:
        """It is new, and Python numbers have just been stored in it."""

    def draws_from(self, generator: Any, state: Any) -> None:
        """A random kernel is about to advance `state`, the tensor that `generator` keeps."""


def opaque(
    function: Callable[..., Result], *args: Any, writes: int = 0, barrier: bool = False
) -> Result:
    """Call `function(*args)`, as a replay will too, whatever it does with its tensors' elements.

    It writes its first `writes` arguments. It returns None, or a list of new tensors whose shapes
    depend on those of its arguments alone. A `barrier` may also use tensors that outlast the step.
    """
    capture = current_capture()
    return function(*args) if capture is None else capture.opaque(function, args, writes, barrier)


def unheard() -> BitScope:
    """What is done within is no part of the step."""
    return BitScope(Mode.CAPTURE, False)
