"""Dropping random elements, or whole channels, during training."""

from __future__ import annotations

from ctensor import ops
from ctensor._core import Tensor

__all__ = [
    "alpha_dropout",
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "feature_alpha_dropout",
]

_SELU_FLOOR = -1.7580993408473766


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability `p`, and scale the others to keep the mean."""
    return _drop(input, p, training, inplace, None)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of an input of shape `(N, C, L)` or `(C, L)`."""
    if input.ndim not in (2, 3):
        raise RuntimeError(
            f"dropout1d: Expected 2D or 3D input, but received a {input.ndim}D input."
        )
    return _drop(input, p, training, inplace, input.ndim - 1)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels. The first two dims are always the batch and the channels."""
    return _drop(input, p, training, inplace, 2)


def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of an input of shape `(N, C, D, H, W)` or `(C, D, H, W)`."""
    return _drop(input, p, training, inplace, 2 if input.ndim == 5 else 1)


def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Drop elements to `selu`'s lowest value, then restore a mean of 0 and a variance of 1."""
    return _drop_to_floor(input, p, training, inplace, None)


def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """`alpha_dropout` of whole channels."""
    return _drop_to_floor(input, p, training, inplace, 2)


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")


def _kept(input: Tensor, p: float, leading_dims: int | None) -> Tensor:
    """Ones and zeros, drawn for each element or else for each position in the leading dims."""
    if leading_dims is None:
        return ops.empty_like(input).bernoulli_(1 - p)
    if input.ndim < leading_dims:
        raise RuntimeError("Feature dropout requires at least 2 dimensions in the input")
    shape = *input.shape[:leading_dims], *[1] * (input.ndim - leading_dims)
    return input.new_empty(shape).bernoulli_(1 - p)


def _drop(
    input: Tensor, p: float, training: bool, inplace: bool, leading_dims: int | None
) -> Tensor:
    check_probability(p)
    if not training or p == 0:
        return input
    scale = input.new_zeros(()) if p == 1 else _kept(input, p, leading_dims).div_(1 - p)
    return input.mul_(scale) if inplace else input * scale


def _drop_to_floor(
    input: Tensor, p: float, training: bool, inplace: bool, leading_dims: int | None
) -> Tensor:
    if not training or not 0 < p < 1:
        return _drop(input, p, training, inplace, leading_dims)
    kept = _kept(input, p, leading_dims)
    gain = ((1 - p) * (1 + p * _SELU_FLOOR**2)) ** -0.5
    shift = (1 - p - kept) * (_SELU_FLOOR * gain)
    return (input.mul_(kept * gain) if inplace else input * (kept * gain)).add_(shift)
