"""The writes of one `load_state_dict`, which happen all together or not at all."""

from __future__ import annotations

from typing import NamedTuple, Self

from ctensor._core import Tensor
from ctensor.grad_mode import no_grad
from ctensor.nn.modules._members import Members
from ctensor.nn.parameter import Parameter


class _Write(NamedTuple):
    owner: Members
    name: str
    tensor: Tensor
    value: Tensor


class Writes:
    """Writes wait until the `with` block has found no fault, so they need no memory for undoing.

    Only those that a hook or a subclass has to see earlier keep a copy of what they replace.
    """

    def __init__(self, assign: bool) -> None:
        self.assign = assign
        self._waiting: list[_Write] = []
        self._undo: list[_Write] = []

    def add(self, owner: Members, name: str, tensor: Tensor, value: Tensor) -> None:
        if self.assign:
            is_parameter = name in owner._parameters
            value = Parameter(value, tensor.requires_grad) if is_parameter else value.detach()
        self._waiting.append(_Write(owner, name, tensor, value))

    def flush(self) -> None:
        """Do the waiting writes now, in such a way that they can be undone."""
        undo = [write._replace(value=self._old_value(write)) for write in self._waiting]
        self._finish()
        self._undo += undo

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        try:
            if failure is None:
                self._finish()
                self._undo.clear()
        finally:
            for write in reversed(self._undo):
                self._do(write)

    def _old_value(self, write: _Write) -> Tensor:
        return write.tensor if self.assign else write.tensor.detach().to("cpu", copy=True)

    def _finish(self) -> None:
        waiting, self._waiting = self._waiting, []
        # Writing a tensor's own values back finds one that cannot be written while nothing is lost.
        for write in () if self.assign else waiting:
            self._do(write._replace(value=write.tensor.detach().clone()))
        for write in waiting:
            self._do(write)

    def _do(self, write: _Write) -> None:
        if self.assign:
            setattr(write.owner, write.name, write.value)
        else:
            with no_grad():
                write.tensor.copy_(write.value)
