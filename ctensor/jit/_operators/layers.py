"""The kinds that PyTorch's layers and losses become, where no declared op has their inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ctensor._core import Tensor
from ctensor.jit._operators.declared import PUBLIC
from ctensor.jit._operators.enumerations import GRID_PADDINGS, INTERPOLATIONS
from ctensor.jit._operators.forms import adapt, adapter
from ctensor.nn import functional as F
from ctensor.ops import rectifiers
from ctensor.ops._types import Ints

_RANKS = (1, 2, 3)

for _name in (
    "celu", "hardsigmoid", "hardswish", "hardtanh", "leaky_relu", "mish", "relu6", "selu", "silu",
    "threshold",
):  # fmt: skip
    if f"aten::{_name}" not in PUBLIC:
        adapt(_name, getattr(F, _name), inplace=False)
    adapt(f"{_name}_", getattr(F, _name), inplace=True)
for _name in (
    "channel_shuffle", "gelu", "glu", "one_hot", "pixel_shuffle", "pixel_unshuffle", "softplus",
    "softshrink",
):  # fmt: skip
    adapt(_name, getattr(F, _name))
adapt("log_sigmoid", F.logsigmoid)
adapt("im2col", F.unfold)
adapt("col2im", F.fold)
adapt("affine_grid_generator", F.affine_grid)

for _name in ("dropout", "alpha_dropout", "feature_alpha_dropout"):
    adapt(_name, getattr(F, _name), "input p training")
    adapt(f"{_name}_", getattr(F, _name), "input p training", inplace=True)


@adapter("feature_dropout", inplace=False)
@adapter("feature_dropout_", inplace=True)
def feature_dropout(input: Tensor, p: float, train: bool, inplace: bool) -> Tensor:
    by_rank = {3: F.dropout1d, 4: F.dropout2d, 5: F.dropout3d}
    return by_rank.get(input.ndim, F.dropout2d)(input, p, train, inplace)


@adapter("elu")
def elu(input: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    result = rectifiers.elu(input, alpha, input_scale)
    return result if scale == 1 else result * scale


@adapter("elu_")
def elu_(input: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    if scale == input_scale == 1:
        return F.elu(input, alpha, inplace=True)
    return input.copy_(elu(input.clone(), alpha, scale, input_scale))


@adapter("rrelu", inplace=False)
@adapter("rrelu_", inplace=True)
def rrelu(
    input: Tensor, lower: float, upper: float, training: bool, generator: None, inplace: bool
) -> Tensor:
    return F.rrelu(input, lower, upper, training, inplace)


@adapter("embedding")
def embedding(
    weight: Tensor, indices: Tensor, padding_idx: int, scale_grad_by_freq: bool, sparse: bool
) -> Tensor:
    padding = None if padding_idx < 0 else padding_idx
    return F.embedding(indices, weight, padding, None, 2.0, scale_grad_by_freq, sparse)


@adapter("embedding_renorm_")
def embedding_renorm_(weight: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    F.embedding(indices, weight, None, max_norm, norm_type)
    return weight


_STATISTICS = "input weight bias running_mean running_var"
adapt("batch_norm", F.batch_norm, f"{_STATISTICS} training momentum eps cudnn_enabled")
adapt("instance_norm", F.instance_norm, f"{_STATISTICS} use_input_stats momentum eps cudnn_enabled")
adapt("group_norm", F.group_norm, "input num_groups weight bias eps cudnn_enabled")
adapt("layer_norm", F.layer_norm, "input normalized_shape weight bias eps cudnn_enabled")

_CLASSES = "input target weight reduction ignore_index"
adapt("cross_entropy_loss", F.cross_entropy, f"{_CLASSES} label_smoothing")
adapt("nll_loss nll_loss2d nll_loss_nd", F.nll_loss, _CLASSES)
adapt(
    "binary_cross_entropy_with_logits",
    F.binary_cross_entropy_with_logits,
    "input target weight pos_weight reduction",
)

for _rank in _RANKS:
    for _name in (f"max_pool{_rank}d", f"adaptive_max_pool{_rank}d"):
        adapt(_name, getattr(F, _name), return_indices=_name.startswith("adaptive"))
    adapt(f"max_pool{_rank}d_with_indices", getattr(F, f"max_pool{_rank}d"), return_indices=True)
    for _name in (f"avg_pool{_rank}d", f"adaptive_avg_pool{_rank}d"):
        adapt(_name, getattr(F, _name))

_CONVOLUTION = "input weight bias stride padding dilation transposed output_padding groups"


@adapter("convolution", _CONVOLUTION)
@adapter("_convolution", f"{_CONVOLUTION} benchmark deterministic cudnn_enabled allow_tf32")
@adapter("_convolution_mode", transposed=False, output_padding=0)
def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Tensor:
    rank = weight.ndim - 2
    if rank not in _RANKS:
        raise RuntimeError(f"a convolution's weight has 3, 4 or 5 dims, not {weight.ndim}")
    convolve: Any = getattr(F, f"conv{'_transpose' * transposed}{rank}d")
    settings = (output_padding, groups, dilation) if transposed else (dilation, groups)
    return convolve(input, weight, bias, stride, padding, *settings)  # type: ignore[no-any-return]


def upsample(
    input: Tensor,
    output_size: Sequence[int] | None,
    mode: str,
    scale_factors: Sequence[float] | None = None,
    align_corners: bool | None = None,
    antialias: bool = False,
    scales_d: float | None = None,
    scales_h: float | None = None,
    scales_w: float | None = None,
) -> Tensor:
    """The tracer gives the size together with the scales that it came from, if it came from any."""
    stated = [scale for scale in (scales_d, scales_h, scales_w) if scale is not None]
    if not stated:
        return F.interpolate(
            input, output_size, scale_factors, mode, align_corners, None, antialias
        )
    result = F.interpolate(input, None, stated, mode, align_corners, None, antialias)
    if list(result.shape[2:]) != output_size:
        raise RuntimeError(f"the scales {stated} do not give the output size {output_size}")
    return result


def _adapt_upsampling(kind: str, mode: str, rank: int, **fixed: Any) -> None:
    leading = (
        "input output_size" if mode.startswith("nearest") else "input output_size align_corners"
    )
    scales = " ".join(("scales_d", "scales_h", "scales_w")[-rank:])
    adapt(kind, upsample, f"{leading} scale_factors", f"{leading} {scales}", mode=mode, **fixed)


for _rank, _mode in zip(_RANKS, ("linear", "bilinear", "trilinear"), strict=True):
    _adapt_upsampling(f"upsample_{_mode}{_rank}d", _mode, _rank)
    _adapt_upsampling(f"upsample_nearest{_rank}d", "nearest", _rank)
    _adapt_upsampling(f"_upsample_nearest_exact{_rank}d", "nearest-exact", _rank)
_adapt_upsampling("upsample_bicubic2d", "bicubic", 2)
for _mode in ("bilinear", "bicubic"):
    _adapt_upsampling(f"_upsample_{_mode}2d_aa", _mode, 2, antialias=True)


@adapter("grid_sampler")
def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    mode, padding = INTERPOLATIONS(interpolation_mode), GRID_PADDINGS(padding_mode)
    return F.grid_sample(input, grid, mode, padding, align_corners)
