"""What the norms share: their checks, and the dtype in which they compute."""

from __future__ import annotations

from ctensor import dtypes
from ctensor._construct import allocate, backend_of
from ctensor._core import Tensor
from ctensor.dtypes import DType
from ctensor.ops._types import Shape

_WIDE = {
    dtypes.float16: dtypes.float32,
    dtypes.bfloat16: dtypes.float32,
    dtypes.float32: dtypes.float32,
    dtypes.float64: dtypes.float64,
}


def wide_dtype(input: Tensor) -> DType:
    """The dtype of a norm's statistics and arithmetic."""
    try:
        return _WIDE[input.dtype]
    except KeyError:
        raise RuntimeError(f"a norm needs a floating-point input, but got {input.dtype}") from None


def new_wide(input: Tensor, shape: Shape) -> Tensor:
    return allocate(shape, wide_dtype(input), backend_of(input))


def check_parameter(name: str, parameter: Tensor | None, shape: Shape, input: Tensor) -> None:
    """A 16-bit input may have parameters in float32."""
    if parameter is None:
        return
    dtype = parameter.dtype
    if parameter.shape != shape or (dtype is not input.dtype and dtype is not wide_dtype(input)):
        raise RuntimeError(
            f"Expected {name} to be of shape {list(shape)} and of the input's {input.dtype}, "
            f"but got {list(parameter.shape)} and {dtype}"
        )


def checked_wide(name: str, parameter: Tensor | None, shape: Shape, input: Tensor) -> Tensor | None:
    """A parameter or a statistic in `wide_dtype(input)`, after `check_parameter`."""
    if parameter is None or (
        parameter.dtype is _WIDE.get(input.dtype) and parameter.shape == shape
    ):
        return parameter
    check_parameter(name, parameter, shape, input)
    return parameter.to(wide_dtype(input))


def standardised(input: Tensor, dims: tuple[int, ...], eps: float) -> Tensor:
    wide = input.to(wide_dtype(input))
    distances = wide - wide.mean(dims, True)
    return distances * ((distances * distances).mean(dims, True) + eps).rsqrt()


def scaled_and_shifted(input: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    scaled = input if weight is None else input * weight
    return scaled if bias is None else scaled + bias
