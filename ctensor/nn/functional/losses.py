"""The common losses, for regression and for classes. `reduction` is "mean", "sum" or "none"."""

from __future__ import annotations

import warnings

from ctensor import dtypes
from ctensor._core import Tensor
from ctensor.nn.functional._reduction import chosen, loss, reduced, weighted
from ctensor.ops import classification, likelihoods
from ctensor.ops._requirements import may_be_any, require_now
from ctensor.ops.copies import narrowed, roomy
from ctensor.ops.regression import huber, mean_squared_error

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "huber_loss",
    "l1_loss", "mse_loss", "nll_loss", "smooth_l1_loss",
]  # fmt: skip


def _warn_of_broadcasting(input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        warnings.warn(
            f"Using a target size ({target.shape}) that is different to the input size ({input.shape}). "
            "They are broadcast together, which is rarely what is meant.",
            stacklevel=3,
        )


def _require_one_shape(input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        raise ValueError(
            f"Target size ({target.shape}) must be the same as input size ({input.shape})"
        )


@loss
def mse_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean", weight: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The squared differences. With a `weight`, their mean is a weighted one."""
    _warn_of_broadcasting(input, target)
    reduction = chosen(size_average, reduce, reduction)
    if reduction == "mean" and weight is None:
        return mean_squared_error(input, target)
    losses = weighted((roomy(input) - roomy(target)).square(), weight)
    return narrowed(
        reduced(losses, reduction, weight), input, target, input if weight is None else weight
    )


@loss
def l1_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean", weight: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The absolute differences. With a `weight`, their mean is a weighted one."""
    _warn_of_broadcasting(input, target)
    errors = (input if input.is_floating_point() else roomy(input)) - target
    losses = weighted(errors.abs(), weight)
    return reduced(losses, chosen(size_average, reduce, reduction), weight)


@loss
def smooth_l1_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean", beta: float = 1.0,
) -> Tensor:  # fmt: skip
    """The absolute differences less `beta / 2`, with a parabola for those under `beta`."""
    if not beta >= 0:
        raise RuntimeError(f"beta must be at least zero, but is {beta}")
    _warn_of_broadcasting(input, target)
    losses = huber(input, target, beta, 1 / beta) if beta else (input - target).abs()
    return reduced(losses, chosen(size_average, reduce, reduction))


@loss
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """Half the squared differences, going on as a straight line beyond `delta`."""
    if not delta > 0:
        raise RuntimeError(f"delta must be positive, but is {delta}")
    _warn_of_broadcasting(input, target)
    return reduced(weighted(huber(input, target, delta, 1), weight), reduction)


@loss
def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None,
    reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """The cross-entropy between the probabilities `target` and `input`.

    One outside [0, 1] is refused on the CPU. A GPU is not waited for, so there the loss is NaN.
    """
    _require_one_shape(input, target)
    losses = weighted(likelihoods.log_loss(input, target), weight)
    result = reduced(losses, chosen(size_average, reduce, reduction))
    if result.is_cpu and may_be_any(result.isnan()):
        for name, values in ("input", input), ("target", target):
            message = f"all elements of {name} should be between 0 and 1"
            require_now((values >= 0) & (values <= 1), message)
    return result


@loss
def binary_cross_entropy_with_logits(
    input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None,
    reduce: bool | None = None, reduction: str = "mean", pos_weight: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The cross-entropy between the probabilities `target` and `sigmoid(input)`."""
    _require_one_shape(input, target)
    losses = likelihoods.logistic_loss(input, target, 1 if pos_weight is None else pos_weight)
    return reduced(weighted(losses, weight), chosen(size_average, reduce, reduction))


def _classes_last(input: Tensor, weight: Tensor | None) -> Tensor:
    """The classes are dim 1, unless there is no batch."""
    scores = input.movedim(1, -1) if input.ndim > 2 else input
    if weight is not None and weight.shape != (scores.size(-1),):
        raise RuntimeError(
            f"weight must hold one number for each of the {scores.size(-1)} classes, "
            f"but has shape {list(weight.shape)}"
        )
    return scores


def _as_rows(scores: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    if target.shape != scores.shape[:-1]:
        raise ValueError(
            f"Expected target size {list(scores.shape[:-1])}, got {list(target.shape)}"
        )
    target = target.long() if target.dtype is dtypes.uint8 else target
    return scores.reshape(target.numel(), scores.size(-1)), target.reshape(-1)


def nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None,
    ignore_index: int = -100, reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """Minus the log-probability in `input` of each target class."""
    reduction = chosen(size_average, reduce, reduction)
    if input.ndim == 2 and target.dtype is dtypes.int64 and weight is None:
        return likelihoods.nll_loss(input, target, None, reduction, ignore_index)
    rows, flat = _as_rows(_classes_last(input, weight), target)
    if weight is None or (weight.dtype is input.dtype and not weight.requires_grad):
        result = likelihoods.nll_loss(rows, flat, weight, reduction, ignore_index)
    else:
        losses = likelihoods.nll_loss(rows, flat, None, "none", ignore_index)
        weights = classification.target_weights(input, flat, weight, ignore_index)
        result = reduced(losses * weights, reduction, weights)
    return result.view(target.shape) if reduction == "none" else result


def cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None,
    ignore_index: int = -100, reduce: bool | None = None, reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:  # fmt: skip
    """The cross-entropy between `softmax(input)` and class indices, or class probabilities."""
    reduction = chosen(size_average, reduce, reduction)
    if input.ndim == 2 and target.dtype is dtypes.int64 and not label_smoothing:
        return classification.cross_entropy(input, target, weight, reduction, ignore_index)
    return general_cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing)


@loss
def general_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, ignore_index: int = -100,
    reduction: str = "mean", label_smoothing: float = 0.0,
) -> Tensor:  # fmt: skip
    """`cross_entropy` of any rank, with smoothing or with probabilities for targets."""
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"label_smoothing must be between 0.0 and 1.0. Got: {label_smoothing}")
    scores = _classes_last(input, weight)
    classes = scores.size(-1)
    if classes == 0:
        raise IndexError("cross_entropy() needs at least one class")

    def weighted_surprise() -> Tensor:
        return scores.log_softmax(-1) * (-1 if weight is None else -weight)

    if target.is_floating_point() and target.shape == input.shape:
        if ignore_index >= 0:
            raise RuntimeError("ignore_index is not supported for floating point target")
        wanted = _classes_last(target, None) * (1 - label_smoothing) + label_smoothing / classes
        return reduced((wanted * weighted_surprise()).sum(-1), reduction)
    rows, flat = _as_rows(scores, target)
    hard = classification.cross_entropy(rows, flat, weight, reduction, ignore_index)
    hard = hard.view(target.shape) if reduction == "none" else hard
    if not label_smoothing:
        return hard
    target = flat.view(target.shape)
    uniform = weighted_surprise().mean(-1).masked_fill(target == ignore_index, 0)
    weights = classification.target_weights(input, target, weight, ignore_index)
    return (1 - label_smoothing) * hard + label_smoothing * reduced(uniform, reduction, weights)
