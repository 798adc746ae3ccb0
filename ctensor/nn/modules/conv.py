"""Convolutional layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

from ctensor import ops
from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.nn import functional as F
from ctensor.nn.modules.linear import draw_by_fan_in
from ctensor.nn.modules.module import Module
from ctensor.nn.modules.utils import _ntuple
from ctensor.nn.parameter import Parameter
from ctensor.ops._sliding import Sliding
from ctensor.ops._types import Ints

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Module):
    """The weight, the bias and the settings that every convolutional layer has."""

    _dims: int
    _function: Callable[..., Tensor]
    bias: Parameter | None

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Ints, stride: Ints,
        padding: Ints | str, dilation: Ints, transposed: bool, output_padding: Ints, groups: int,
        bias: bool, padding_mode: str, device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = self._per_dim(kernel_size)
        self.stride = self._per_dim(stride)
        self.padding = padding if isinstance(padding, str) else self._per_dim(padding)
        self.dilation = self._per_dim(dilation)
        self.transposed = transposed
        self.output_padding = self._per_dim(output_padding)
        self.groups = groups
        self.padding_mode = padding_mode
        self._check_settings()
        self._reversed_padding_repeated_twice = self._borders()

        first, second = (in_channels, out_channels) if transposed else (out_channels, in_channels)
        shape = (first, second // groups, *self.kernel_size)
        self.weight = Parameter(ops.empty(shape, device=device, dtype=dtype))
        self.register_parameter("bias", None)
        if bias:
            self.bias = Parameter(ops.empty(out_channels, device=device, dtype=dtype))
        self.reset_parameters()

    def _per_dim(self, value: Ints) -> tuple[int, ...]:
        return _ntuple(self._dims)(value)

    def _check_settings(self) -> None:
        if self.groups <= 0:
            raise ValueError("groups must be a positive integer")
        for name in "in_channels", "out_channels":
            if getattr(self, name) % self.groups:
                raise ValueError(f"{name} must be divisible by groups")
        if isinstance(self.padding, str) and self.padding not in ("same", "valid"):
            raise ValueError(f"Invalid padding string {self.padding!r}: use 'same' or 'valid'")
        if self.padding == "same" and max(self.stride) > 1:
            raise ValueError("padding='same' is not supported for strided convolutions")
        if self.padding_mode not in _PADDING_MODES:
            raise ValueError(
                f"padding_mode must be one of {_PADDING_MODES}, "
                f"but got padding_mode={self.padding_mode!r}"
            )

    def _borders(self) -> list[int]:
        """The padding as `F.pad` takes it."""
        if self.padding == "same":
            spans = Sliding.of(len(self.kernel_size), 1, 0, self.dilation).spans(self.kernel_size)
            return [n for span in reversed(spans) for n in ((span - 1) // 2, span // 2)]
        padding = self._per_dim(0) if isinstance(self.padding, str) else self.padding
        return [n for amount in reversed(padding) for n in (amount, amount)]

    def reset_parameters(self) -> None:
        """Draw the weight and the bias evenly within `1 / sqrt(weight[0].numel())` of zero."""
        draw_by_fan_in(self.weight, self.bias)

    def extra_repr(self) -> str:
        shown: dict[str, Any] = {"kernel_size": self.kernel_size, "stride": self.stride}
        for name, default in ("padding", 0), ("dilation", 1), ("output_padding", 0):
            if set(getattr(self, name)) != {default}:
                shown[name] = getattr(self, name)
        if self.groups != 1:
            shown["groups"] = self.groups
        if self.bias is None:
            shown["bias"] = False
        if self.padding_mode != "zeros":
            shown["padding_mode"] = self.padding_mode
        settings = ", ".join(f"{name}={value}" for name, value in shown.items())
        return f"{self.in_channels}, {self.out_channels}, {settings}"


class _ConvForwardNd(_ConvNd):
    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Ints, stride: Ints = 1,
        padding: Ints | str = 0, dilation: Ints = 1, groups: int = 1, bias: bool = True,
        padding_mode: str = "zeros", device: Device | str | None = None, dtype: DType | None = None,
    ) -> None:  # fmt: skip
        super().__init__(
            in_channels, out_channels, kernel_size, stride, padding, dilation, False, 0, groups,
            bias, padding_mode, device, dtype,
        )  # fmt: skip

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
            padding = "valid"
        return self._function(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTransposeNd(_ConvNd):
    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Ints, stride: Ints = 1,
        padding: Ints = 0, output_padding: Ints = 0, groups: int = 1, bias: bool = True,
        dilation: Ints = 1, padding_mode: str = "zeros", device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:  # fmt: skip
        name = type(self).__name__
        if padding_mode != "zeros":
            raise ValueError(f'Only "zeros" padding mode is supported for {name}')
        if isinstance(padding, str):
            raise ValueError(f"{name} takes its padding as numbers, not as {padding!r}")
        super().__init__(
            in_channels, out_channels, kernel_size, stride, padding, dilation, True, output_padding,
            groups, bias, padding_mode, device, dtype,
        )  # fmt: skip

    def _padding_to_reach(self, input: Tensor, output_size: Sequence[int]) -> list[int]:
        dims = self._dims
        if len(output_size) not in (dims, input.ndim):
            raise ValueError(
                f"for {input.ndim}D input, output_size must have {dims} or {input.ndim} elements "
                f"(got {len(output_size)})"
            )
        sliding = Sliding.of(dims, self.stride, cast(Ints, self.padding), self.dilation)
        least = sliding.least_image(input.shape[-dims:], self.kernel_size)
        most = [n + step - 1 for n, step in zip(least, sliding.stride, strict=True)]
        wanted = list(output_size[-dims:])
        if not all(low <= n <= high for low, n, high in zip(least, wanted, most, strict=True)):
            raise ValueError(
                f"requested an output size of {wanted}, but valid sizes range from {least} to "
                f"{most} (for an input of {list(input.shape[-dims:])})"
            )
        return [n - low for n, low in zip(wanted, least, strict=True)]

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """A stride leaves a choice of sizes. `output_size` picks one for this call."""
        extra: Sequence[int] = self.output_padding
        if output_size is not None:
            extra = self._padding_to_reach(input, output_size)
        return self._function(
            input, self.weight, self.bias, self.stride, self.padding, extra, self.groups,
            self.dilation,
        )  # fmt: skip


class Conv1d(_ConvForwardNd):
    """Slides learned filters along sequences of shape `([batch,] in_channels, length)`."""

    _dims, _function = 1, staticmethod(F.conv1d)


class Conv2d(_ConvForwardNd):
    """Slides learned filters over images of shape `([batch,] in_channels, height, width)`."""

    _dims, _function = 2, staticmethod(F.conv2d)


class Conv3d(_ConvForwardNd):
    """Slides learned filters through volumes: `([batch,] in_channels, depth, height, width)`."""

    _dims, _function = 3, staticmethod(F.conv3d)


class ConvTranspose1d(_ConvTransposeNd):
    """The transpose of `Conv1d`, which lengthens sequences by its stride."""

    _dims, _function = 1, staticmethod(F.conv_transpose1d)


class ConvTranspose2d(_ConvTransposeNd):
    """The transpose of `Conv2d`, which enlarges images by its stride."""

    _dims, _function = 2, staticmethod(F.conv_transpose2d)


class ConvTranspose3d(_ConvTransposeNd):
    """The transpose of `Conv3d`, which enlarges volumes by its stride."""

    _dims, _function = 3, staticmethod(F.conv_transpose3d)
