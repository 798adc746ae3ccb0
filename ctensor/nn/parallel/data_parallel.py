"""`DataParallel` without the splitting: the whole batch goes to the device that holds the model."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

from ctensor._trees import map_tensors
from ctensor.devices import Device
from ctensor.nn.modules.module import Module

__all__ = ["DataParallel", "data_parallel"]


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Sequence[Device | str | int] | None = None,
    output_device: Device | str | int | None = None,
    dim: int = 0,
    module_kwargs: dict[str, Any] | None = None,
) -> Any:
    """Call `module` where its weights are. `device_ids` and `dim` only describe the splitting."""
    args = inputs if isinstance(inputs, tuple) else () if inputs is None else (inputs,)
    kwargs = module_kwargs or {}
    weight = next(chain(module.parameters(), module.buffers()), None)
    if weight is None or weight.device.type == "cpu":
        return module(*args, **kwargs)
    args, kwargs = map_tensors(lambda tensor: tensor.to(weight.device), (args, kwargs))
    output = module(*args, **kwargs)
    if output_device is None:
        return output
    return map_tensors(lambda tensor: tensor.to(Device(output_device)), output)


class DataParallel(Module):
    """Wraps a module for `data_parallel`. Its state dict's keys begin with `module.`."""

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Device | str | int] | None = None,
        output_device: Device | str | int | None = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        self.module = module
        self.device_ids, self.output_device, self.dim = list(device_ids or ()), output_device, dim

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        output_device = getattr(self, "output_device", None)  # PyTorch's files can lack it.
        return data_parallel(self.module, inputs, None, output_device, module_kwargs=kwargs)
