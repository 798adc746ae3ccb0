"""Convolutions and their transposes, as users call them: the checks, and the size of the result."""

from __future__ import annotations

import functools

from ctensor._core import Tensor
from ctensor.ops._convolve import check_groups, convolve, convolve_transposed
from ctensor.ops._declare import FUNCTION, composite
from ctensor.ops._sliding import Sliding, as_ints, per_dim
from ctensor.ops._types import Ints, Shape

Settings = tuple[Shape, Shape, Shape, Shape]


def _check_shapes(dims: int, input: Shape, weight: Shape, groups: int, transposed: bool) -> None:
    name = f"conv_transpose{dims}d" if transposed else f"conv{dims}d"
    check_groups(groups)
    if len(input) - dims not in (1, 2):
        raise RuntimeError(
            f"Expected {dims + 1}D (unbatched) or {dims + 2}D (batched) input to {name}, "
            f"but got input of size: {list(input)}"
        )
    if len(weight) != dims + 2 or 0 in (weight[0], *weight[2:]):
        raise RuntimeError(
            f"{name} needs a weight of {dims + 2} dims, with at least one filter and a kernel size "
            f"greater than zero, but got weight of size {list(weight)}"
        )
    channels = weight[0] if transposed else weight[1] * groups
    if input[-dims - 1] != channels:
        raise RuntimeError(
            f"Given {'transposed=1' if transposed else f'groups={groups}'}, weight of size "
            f"{list(weight)}, expected input{list(input)} to have {channels} channels, "
            f"but got {input[-dims - 1]} channels instead"
        )
    if 0 in input[-dims:] and 0 not in input[:-dims]:
        raise RuntimeError(
            "Only zero batch or zero channel inputs are supported, "
            f"but got input shape: {list(input)}"
        )


@functools.lru_cache(maxsize=1024)
def _settings(
    dims: int, input: Shape, weight: Shape, stride: Ints, padding: Ints | str, dilation: Ints,
    groups: int,
) -> Settings:  # fmt: skip
    _check_shapes(dims, input, weight, groups, transposed=False)
    sliding = Sliding.of(dims, stride, 0 if isinstance(padding, str) else padding, dilation)
    if padding == "same":
        if max(sliding.stride) > 1:
            raise RuntimeError("padding='same' is not supported for strided convolutions")
        before = tuple((span - 1) // 2 for span in sliding.spans(weight[2:]))
        return input[-dims:], sliding.stride, before, sliding.dilation
    if isinstance(padding, str) and padding != "valid":
        raise RuntimeError(f"Invalid padding string: {padding!r}. Use 'same' or 'valid'")
    return sliding.positions(input[-dims:], weight[2:]), *sliding


@functools.lru_cache(maxsize=1024)
def _transposed_settings(
    dims: int, input: Shape, weight: Shape, stride: Ints, padding: Ints, output_padding: Ints,
    dilation: Ints, groups: int,
) -> Settings:  # fmt: skip
    _check_shapes(dims, input, weight, groups, transposed=True)
    sliding = Sliding.of(dims, stride, padding, dilation)
    extra = per_dim("output_padding", output_padding, dims, 0)
    if any(
        n >= max(steps) for n, *steps in zip(extra, sliding.stride, sliding.dilation, strict=True)
    ):
        raise RuntimeError(
            "output padding must be smaller than either stride or dilation, but got "
            f"output_padding={extra}, stride={sliding.stride} and dilation={sliding.dilation}"
        )
    least = sliding.least_image(input[-dims:], weight[2:])
    size = tuple(n + more for n, more in zip(least, extra, strict=True))
    if min(size) < 1:
        raise RuntimeError(
            f"Given input size per channel: {list(input[-dims:])}. Calculated output size per "
            f"channel: {list(size)}. Output size is too small"
        )
    return size, *sliding


def _convolution(
    dims: int, input: Tensor, weight: Tensor, bias: Tensor | None, stride: Ints,
    padding: Ints | str, dilation: Ints, groups: int,
) -> Tensor:  # fmt: skip
    padding = padding if isinstance(padding, str) else as_ints("padding", padding)
    settings = _settings(dims, input.shape, weight.shape, stride, padding, dilation, groups)
    if input.ndim == weight.ndim:
        return convolve(input, weight, bias, *settings, groups)
    return convolve(input.unsqueeze(0), weight, bias, *settings, groups).squeeze(0)


def _transposed(
    dims: int, input: Tensor, weight: Tensor, bias: Tensor | None, stride: Ints, padding: Ints,
    output_padding: Ints, groups: int, dilation: Ints,
) -> Tensor:  # fmt: skip
    settings = _transposed_settings(
        dims, input.shape, weight.shape, stride, padding, output_padding, dilation, groups
    )
    if input.ndim == weight.ndim:
        return convolve_transposed(input, weight, bias, *settings, groups)
    return convolve_transposed(input.unsqueeze(0), weight, bias, *settings, groups).squeeze(0)


@composite(forms=FUNCTION)
def conv1d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1,
    padding: Ints | str = 0, dilation: Ints = 1, groups: int = 1,
) -> Tensor:  # fmt: skip
    """Slide filters along sequences of shape `([batch,] channels, length)`. See `conv2d`."""
    return _convolution(1, input, weight, bias, stride, padding, dilation, groups)


@composite(forms=FUNCTION)
def conv2d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1,
    padding: Ints | str = 0, dilation: Ints = 1, groups: int = 1,
) -> Tensor:  # fmt: skip
    """Slide filters over images of shape `([batch,] channels, height, width)`.

    `weight` is `(out_channels, channels / groups, height, width)`, and is not flipped. `padding`
    adds zeros on both sides: "valid" means none, and "same" as many as keep the input's size.
    """
    return _convolution(2, input, weight, bias, stride, padding, dilation, groups)


@composite(forms=FUNCTION)
def conv3d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1,
    padding: Ints | str = 0, dilation: Ints = 1, groups: int = 1,
) -> Tensor:  # fmt: skip
    """Slide filters through volumes of shape `([batch,] channels, depth, height, width)`."""
    return _convolution(3, input, weight, bias, stride, padding, dilation, groups)


@composite(forms=FUNCTION)
def conv_transpose1d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1, padding: Ints = 0,
    output_padding: Ints = 0, groups: int = 1, dilation: Ints = 1,
) -> Tensor:  # fmt: skip
    """The transpose of `conv1d`. See `conv_transpose2d`."""
    return _transposed(1, input, weight, bias, stride, padding, output_padding, groups, dilation)


@composite(forms=FUNCTION)
def conv_transpose2d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1, padding: Ints = 0,
    output_padding: Ints = 0, groups: int = 1, dilation: Ints = 1,
) -> Tensor:  # fmt: skip
    """The transpose of `conv2d`: each element adds a scaled filter to the result.

    `weight` is `(channels, out_channels / groups, height, width)`. `padding` is cut off both sides
    of the result, and `output_padding` lengthens its far side.
    """
    return _transposed(2, input, weight, bias, stride, padding, output_padding, groups, dilation)


@composite(forms=FUNCTION)
def conv_transpose3d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1, padding: Ints = 0,
    output_padding: Ints = 0, groups: int = 1, dilation: Ints = 1,
) -> Tensor:  # fmt: skip
    """The transpose of `conv3d`. See `conv_transpose2d`."""
    return _transposed(3, input, weight, bias, stride, padding, output_padding, groups, dilation)
