"""The scale and shift that follow a norm."""

from __future__ import annotations

from collections.abc import Sequence

from ctensor import ops
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.nn import init
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter


def add_parameters(
    layer: Module, shape: Sequence[int], device: Device | str | None, dtype: DType | None,
    **wanted: bool,
) -> None:  # fmt: skip
    """A parameter that is not wanted is registered as None."""
    for name, is_wanted in wanted.items():
        parameter = Parameter(ops.empty(shape, device=device, dtype=dtype)) if is_wanted else None
        layer.register_parameter(name, parameter)


def reset(weight: Parameter | None, bias: Parameter | None = None) -> None:
    if weight is not None:
        init.ones_(weight)
    if bias is not None:
        init.zeros_(bias)
