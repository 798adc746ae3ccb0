"""Layers that standardise each channel of each sample by itself."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.nn import functional as F
from ctensor.nn.modules.batchnorm import _NormBase

__all__ = ["InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d"]


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Device | str | None = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        is_batch = input.ndim == self._ranks[-1]
        batch = input if is_batch else input.unsqueeze(0)
        if self.affine and batch.shape[1] != self.num_features:
            raise ValueError(
                f"expected input's size at dim={int(is_batch)} to match num_features "
                f"({self.num_features}), but got: {batch.shape[1]}."
            )
        measures = self.training or not self.track_running_stats
        result = F.instance_norm(
            batch, self.running_mean, self.running_var, self.weight, self.bias, measures,
            self.momentum or 0.0, self.eps,
        )  # fmt: skip
        return result if is_batch else result.squeeze(0)


class InstanceNorm1d(_InstanceNorm):
    """Standardises each row of an (N, C, L) or (C, L) input."""

    _ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Standardises each plane of an (N, C, H, W) or (C, H, W) input."""

    _ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Standardises each volume of an (N, C, D, H, W) or (C, D, H, W) input."""

    _ranks = (4, 5)
