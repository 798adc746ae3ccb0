"""Convolutions, padding, and the patches of images."""

from ctensor.ops.convolution import (
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from ctensor.ops.padding import pad
from ctensor.ops.patches import col2im as fold
from ctensor.ops.patches import im2col as unfold

__all__ = [
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "fold",
    "pad",
    "unfold",
]
