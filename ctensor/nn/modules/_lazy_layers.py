"""Convolutions and batch norms that learn their number of input channels. See also `LazyLinear`."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.nn.modules import batchnorm, conv
from ctensor.nn.modules._deferred import Deferred
from ctensor.ops._types import Ints

__all__ = [
    "LazyBatchNorm1d", "LazyBatchNorm2d", "LazyBatchNorm3d", "LazyConv1d", "LazyConv2d",
    "LazyConv3d",
]  # fmt: skip


class _LazyConv(Deferred, conv._ConvForwardNd):
    _size_name = "in_channels"

    def __init__(
        self, out_channels: int, kernel_size: Ints, stride: Ints = 1, padding: Ints | str = 0,
        dilation: Ints = 1, groups: int = 1, bias: bool = True, padding_mode: str = "zeros",
        device: Device | str | None = None, dtype: DType | None = None,
    ) -> None:  # fmt: skip
        super().__init__(
            0, out_channels, kernel_size, stride, padding, dilation, groups, bias, padding_mode,
            device, dtype,
        )  # fmt: skip
        if self.bias is not None:
            self.bias.data = self.bias.new_empty(0)

    def reset_parameters(self) -> None:
        if not self.has_uninitialized_params():
            super().reset_parameters()

    def _size_in_input(self, input: Tensor) -> int:
        if input.ndim - self._dims not in (1, 2):
            raise RuntimeError(
                f"Expected {self._dims + 1}D (unbatched) or {self._dims + 2}D (batched) input to "
                f"{type(self).__name__}, but got input of size: {list(input.shape)}"
            )
        return input.size(-self._dims - 1)

    def _size_in_state(self, name: str, tensor: Tensor) -> int:
        return tensor.size(1) * self.groups if name == "weight" else 0

    def _shapes(self, size: int) -> dict[str, tuple[int, ...]]:
        if size % self.groups:
            raise ValueError("in_channels must be divisible by groups")
        weight = self.out_channels, size // self.groups, *self.kernel_size
        return {"weight": weight, "bias": (self.out_channels,)}


class _LazyBatchNorm(Deferred, batchnorm._BatchNorm):
    _size_name = "num_features"

    def __init__(
        self, eps: float = 1e-5, momentum: float | None = 0.1, affine: bool = True,
        track_running_stats: bool = True, device: Device | str | None = None,
        dtype: DType | None = None, *, bias: bool = True,
    ) -> None:  # fmt: skip
        super().__init__(0, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def _size_in_input(self, input: Tensor) -> int:
        self._check_input_dim(input)
        return input.size(1)

    def _size_in_state(self, name: str, tensor: Tensor) -> int:
        return tensor.numel()

    def _shapes(self, size: int) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(["weight", "bias", "running_mean", "running_var"], (size,))


class LazyConv1d(_LazyConv, conv.Conv1d):
    """A `Conv1d` without `in_channels`."""


class LazyConv2d(_LazyConv, conv.Conv2d):
    """A `Conv2d` without `in_channels`."""


class LazyConv3d(_LazyConv, conv.Conv3d):
    """A `Conv3d` without `in_channels`."""


class LazyBatchNorm1d(_LazyBatchNorm, batchnorm.BatchNorm1d):
    """A `BatchNorm1d` without `num_features`."""


class LazyBatchNorm2d(_LazyBatchNorm, batchnorm.BatchNorm2d):
    """A `BatchNorm2d` without `num_features`."""


class LazyBatchNorm3d(_LazyBatchNorm, batchnorm.BatchNorm3d):
    """A `BatchNorm3d` without `num_features`."""
