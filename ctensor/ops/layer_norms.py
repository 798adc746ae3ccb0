"""Norms over the last dims: layer norm and RMS norm."""

from __future__ import annotations

import math

from ctensor import dtypes
from ctensor._backends.kernel import Kernel
from ctensor._core import Tensor
from ctensor.ops._copies import require_alike
from ctensor.ops._declare import INTERNAL, fused, primitive
from ctensor.ops._norms import (
    check_parameter,
    checked_wide,
    new_wide,
    scaled_and_shifted,
    standardised,
    wide_dtype,
)
from ctensor.ops._types import Shape
from ctensor.ops.factories import new_like

_FORWARD = Kernel("layer_norm", writes=2, needs_contiguous=True)
_BACKWARD = Kernel("layer_norm_backward", writes=3, needs_contiguous=True)


def _count_rows(input: Tensor, shape: Shape, weight: Tensor | None, bias: Tensor | None) -> int:
    """Checks the arguments too."""
    sizes = tuple(input.shape)
    if not shape or sizes[-len(shape) :] != shape:
        raise RuntimeError(
            f"Given normalized_shape={list(shape)}, expected an input whose shape ends with it, "
            f"but got input of size {list(sizes)}"
        )
    check_parameter("weight", weight, shape, input)
    check_parameter("bias", bias, shape, input)
    return math.prod(sizes[: -len(shape)])


def _normalise(
    input: Tensor, shape: Shape, weight: Tensor | None, bias: Tensor | None, eps: float,
    centred: bool = True,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    statistics = new_wide(input, (2, _count_rows(input, shape, weight, bias)))
    if weight is not None and bias is not None and weight.dtype is not bias.dtype:
        weight, bias = weight.float(), bias.float()
    result = new_like(input)
    _FORWARD(input.dtype, (result, statistics, input, weight, bias), (centred, eps))
    return result, statistics


@primitive(forms=INTERNAL)
def layer_norm_backward(
    upstream: Tensor, input: Tensor, normalized_shape: Shape, weight: Tensor | None,
    statistics: Tensor, centred: bool, of_parameters: bool,
) -> tuple[Tensor, ...]:  # fmt: skip
    """The gradient of the input, and with `of_parameters` those of the weight and the bias.

    `statistics` stacks the rows' means and the reciprocals of their deviations.
    """
    require_alike("layer_norm_backward", input, (upstream,))
    rows = _count_rows(input, normalized_shape, weight, None)
    checked = checked_wide("statistics", statistics, (2, rows), input)
    by_input, by_weight, by_bias = new_like(input), None, None
    if of_parameters:
        by_weight, by_bias = new_wide(input, normalized_shape), new_wide(input, normalized_shape)
    operands = (by_input, by_weight, by_bias, upstream, input, checked, weight)
    _BACKWARD(input.dtype, operands, (centred,))
    if by_weight is None or by_bias is None:
        return (by_input,)
    if rows == 0:
        return by_input, by_weight.zero_(), by_bias.zero_()
    return by_input, by_weight, by_bias


@fused(
    _normalise,
    lambda grad, wanted, input, normalized_shape, weight, memo: layer_norm_backward(
        grad, input, normalized_shape, weight, memo, True, wanted[1] or wanted[2]
    ),
    of=("input", "weight", "bias"),
    node="NativeLayerNormBackward0",
)
def layer_norm(
    input: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the last dims mean 0 and variance 1, then scale by `weight` and shift by `bias`."""
    _count_rows(input, normalized_shape, weight, bias)
    standard = standardised(input, tuple(range(-len(normalized_shape), 0)), eps)
    return scaled_and_shifted(standard, weight, bias).to(input.dtype)


def _eps_or_least(eps: float | None, input: Tensor) -> float:
    if eps is not None:
        return eps
    return 2.0**-52 if input.dtype is dtypes.float64 else 2.0**-23


@fused(
    lambda input, shape, weight, eps: _normalise(
        input, shape, weight, None, _eps_or_least(eps, input), centred=False
    ),
    lambda grad, wanted, input, normalized_shape, weight, memo: layer_norm_backward(
        grad, input, normalized_shape, weight, memo, False, wanted[1]
    ),
    of=("input", "weight"),
)
def rms_norm(
    input: Tensor, normalized_shape: Shape, weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    """Divide the last dims by their root mean square, then scale by `weight`.

    Unless it is given, `eps` is that of float64 for a float64 input, and else that of float32.
    """
    _count_rows(input, normalized_shape, weight, None)
    wide = input.to(wide_dtype(input))
    mean_square = (wide * wide).mean(tuple(range(-len(normalized_shape), 0)), True)
    unit = wide * (mean_square + _eps_or_least(eps, input)).rsqrt()
    return scaled_and_shifted(unit, weight, None).to(input.dtype)
