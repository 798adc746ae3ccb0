"""Layers that standardise each channel across a batch."""

from __future__ import annotations

from typing import Any

from ctensor import dtypes, ops
from ctensor._core import Tensor
from ctensor.devices import Device
from ctensor.dtypes import DType
from ctensor.nn import functional as F
from ctensor.nn.modules import _affine
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter

__all__ = ["BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "SyncBatchNorm"]


class _NormBase(Module):
    """A scale, a shift and running statistics for each channel."""

    _version = 2
    _ranks: tuple[int, ...] = ()
    weight: Parameter | None
    bias: Parameter | None
    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features = num_features
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats
        shape = (num_features,)
        _affine.add_parameters(self, shape, device, dtype, weight=affine, bias=affine and bias)
        buffers = {
            "running_mean": ops.zeros(shape, device=device, dtype=dtype),
            "running_var": ops.ones(shape, device=device, dtype=dtype),
            "num_batches_tracked": ops.zeros((), device=device, dtype=dtypes.int64),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        starts = (self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0)
        for buffer, start in starts:
            if self.track_running_stats and buffer is not None:
                buffer.fill_(start)

    def reset_parameters(self) -> None:
        """Start with a scale of 1, no shift and no batches seen."""
        self.reset_running_stats()
        _affine.reset(self.weight, self.bias)

    def _complete_old_state(self, state_dict: dict[str, Any], prefix: str, version: int) -> None:
        if version < 2 and self.num_batches_tracked is not None:
            state_dict.setdefault(f"{prefix}num_batches_tracked", self.num_batches_tracked)

    def _check_input_dim(self, input: Tensor) -> None:
        if self._ranks and input.ndim not in self._ranks:
            expected = " or ".join(f"{rank}D" for rank in self._ranks)
            raise ValueError(f"expected {expected} input (got {input.ndim}D input)")

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_NormBase):
    """Training uses each batch's statistics, and evaluation the running ones if there are any.

    A `momentum` of None makes those the plain average over all batches.
    """

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, variance, count = self.running_mean, self.running_var, None
        measures = self.training or (mean is None and variance is None)
        if self.training and self.track_running_stats:
            count = self.num_batches_tracked
        elif self.training:
            mean = variance = None
        momentum: float | Tensor | None = self.momentum
        if momentum is None:
            momentum = 0.0 if count is None else (count + 1).double().reciprocal()
        result = self._normalise(input, mean, variance, measures, momentum)
        if count is not None:
            count.add_(1)
        return result

    def _normalise(
        self,
        input: Tensor,
        mean: Tensor | None,
        var: Tensor | None,
        measures: bool,
        momentum: float | Tensor,
    ) -> Tensor:
        return F.batch_norm(input, mean, var, self.weight, self.bias, measures, momentum, self.eps)


class BatchNorm1d(_BatchNorm):
    """Standardises each channel of an (N, C) or (N, C, L) input."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Standardises each channel of an (N, C, H, W) input."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Standardises each channel of an (N, C, D, H, W) input."""

    _ranks = (5,)


class SyncBatchNorm(_BatchNorm):
    """A batch norm for any number of dims, which in training measures all the ranks' batches."""

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float | None = 0.1,
        affine: bool = True, track_running_stats: bool = True, process_group: Any = None,
        device: Device | str | None = None, dtype: DType | None = None, *, bias: bool = True,
    ) -> None:  # fmt: skip
        settings = eps, momentum, affine, track_running_stats
        super().__init__(num_features, *settings, device, dtype, bias=bias)
        self.process_group = process_group

    def _normalise(
        self,
        input: Tensor,
        mean: Tensor | None,
        var: Tensor | None,
        measures: bool,
        momentum: float | Tensor,
    ) -> Tensor:
        from ctensor.distributed import get_world_size, is_initialized

        group = self.process_group
        if not (
            self.training and input.ndim > 1 and is_initialized() and get_world_size(group) > 1
        ):
            return super()._normalise(input, mean, var, measures, momentum)
        from ctensor.nn.parallel._batch_norm import SharedBatchNorm

        settings = self.weight, self.bias, float(momentum), self.eps, group
        result: Tensor = SharedBatchNorm.apply(input, mean, var, *settings)
        return result

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: Any = None) -> Module:
        """`module`, with each batch norm replaced by one of these that has the same tensors."""
        # A subclass with its own forward may do more than normalise.
        if isinstance(module, _BatchNorm) and type(module).forward is _BatchNorm.forward:
            settings = module.eps, module.momentum, module.affine, module.track_running_stats
            shared = cls(module.num_features, *settings, process_group).train(module.training)
            for name in (*module._parameters, *module._buffers):
                setattr(shared, name, getattr(module, name))
            return shared
        for name, child in list(module._modules.items()):
            if child is not None:
                module.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return module
