"""Moving a module's tensors to another device, dtype or kind of memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.devices import Device, cuda_device
from ctensor.dtypes import DType
from ctensor.grad_mode import no_grad
from ctensor.layouts import MemoryFormat, preserve_format
from ctensor.nn.modules._tree import Tree


class Conversions(Tree):
    """The part of `Module` that converts its tensors, in place."""

    def to(self, *args: Any, memory_format: MemoryFormat = preserve_format, **kwargs: Any) -> Self:
        """Move the tensors to a device, cast the floating-point ones, or both.

        Each parameter stays the same object, so an optimizer that holds it follows.
        `memory_format` applies to tensors of 4 or 5 dims, such as the weights of convolutions.
        """
        device, dtype = ops.parse_to(*args, **kwargs)
        if dtype is not None and not dtype.is_floating_point:
            raise TypeError(f"Module.to only accepts floating point dtypes, but got {dtype}")
        return self._apply(
            lambda tensor: tensor.to(
                device=device,
                dtype=dtype if tensor.is_floating_point() else None,
                memory_format=memory_format if tensor.ndim in (4, 5) else preserve_format,
            )
        )

    def cpu(self) -> Self:
        """The same as `to("cpu")`."""
        return self.to("cpu")

    def cuda(self, device: Device | str | int | None = None) -> Self:
        """Move the tensors to a GPU, by default the current one."""
        return self.to(cuda_device(device))

    def float(self) -> Self:
        """The same as `to(float32)`."""
        return self.to(dtypes.float32)

    def double(self) -> Self:
        """The same as `to(float64)`."""
        return self.to(dtypes.float64)

    def half(self) -> Self:
        """The same as `to(float16)`."""
        return self.to(dtypes.float16)

    def bfloat16(self) -> Self:
        """The same as `to(bfloat16)`."""
        return self.to(dtypes.bfloat16)

    def type(self, dst_type: DType | str) -> Self:
        """Cast every tensor, where `to` leaves those of integers alone."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    def to_empty(self, *, device: Device | str | int | None, recurse: bool = True) -> Self:
        """Give the tensors new memory on `device`, without their values."""
        return self._apply(lambda tensor: ops.empty_like(tensor, device=device), recurse=recurse)

    def share_memory(self) -> Self:
        """Move the tensors to memory that processes forked from now on share."""
        return self._apply(Tensor.share_memory_)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        for child in self.children() if recurse else ():
            child._apply(fn)
        with no_grad():
            for parameter in self._parameters.in_order:
                if parameter is not None and (converted := fn(parameter)) is not parameter:
                    grad = parameter.grad
                    parameter.grad = None
                    parameter.data = converted
                    parameter.grad = None if grad is None else fn(grad)
        for name, buffer in self._buffers.items():
            if buffer is not None:
                self._buffers[name] = fn(buffer)
        return self
