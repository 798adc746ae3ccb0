"""Losses that ask a right answer to beat a wrong one by a margin."""

from __future__ import annotations

from collections.abc import Callable

from ctensor._core import Tensor
from ctensor.nn.functional._reduction import chosen, loss, reduced, weighted
from ctensor.ops import minimum, pairwise_distance
from ctensor.ops.activations import log_sigmoid
from ctensor.ops.copies import floating, narrowed, roomy, widened
from ctensor.ops.likelihoods import logistic_loss
from ctensor.ops.ranges import positions

__all__ = [
    "cosine_embedding_loss", "hinge_embedding_loss", "margin_ranking_loss", "multi_margin_loss",
    "multilabel_margin_loss", "multilabel_soft_margin_loss", "soft_margin_loss",
    "triplet_margin_loss", "triplet_margin_with_distance_loss",
]  # fmt: skip


def _require(fits: bool, needed: str, *tensors: Tensor) -> None:
    if not fits:
        raise RuntimeError(
            f"expected {needed}, but got the shapes {[list(x.shape) for x in tensors]}"
        )


def _require_one_rank(*tensors: Tensor) -> None:
    _require(len({x.ndim for x in tensors}) == 1, "the same number of dims in each", *tensors)


@loss
def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0,
    size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """By how much `input1` fails to lead by `margin` where `target` is 1, or to trail where it is -1."""
    _require_one_rank(input1, input2, target)
    losses = (float(margin) - target * (roomy(input1) - roomy(input2))).clamp_min(0)
    return narrowed(
        reduced(losses, chosen(size_average, reduce, reduction)), input1, input2, target
    )


@loss
def hinge_embedding_loss(
    input: Tensor, target: Tensor, margin: float = 1.0, size_average: bool | None = None,
    reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """A distance itself where `target` is 1, and its shortfall from `margin` where `target` is -1."""
    losses = input.where(target != -1, 0) + (margin - input).clamp_min(0).where(target != 1, 0)
    return reduced(losses, chosen(size_average, reduce, reduction))


@loss
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0,
    size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """One minus the cosine where `target` is 1, and the cosine's excess over `margin` where it is -1."""
    fits = target.ndim < 2 and input1.ndim == input2.ndim == target.ndim + 1
    _require(fits, "two vectors and a number, or a batch of each", input1, input2, target)
    a, b = widened(floating(input1)), widened(floating(input2))
    lengths = (((a * a).sum(-1) + 1e-12) * ((b * b).sum(-1) + 1e-12)).sqrt()
    cosine = (a * b).sum(-1) / lengths
    losses = (1 - cosine).where(target == 1, (cosine - margin).clamp_min(0).where(target == -1, 0))
    return narrowed(reduced(losses, chosen(size_average, reduce, reduction)), input1, input2)


@loss
def soft_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """`log(1 + exp(-target * input))`, for targets of 1 and -1."""
    return reduced(-log_sigmoid(target * input), chosen(size_average, reduce, reduction))


@loss
def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None,
    reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """The binary cross-entropy of scores, averaged over the classes in the last dim."""
    losses = weighted(logistic_loss(input, target, 1), weight).mean(-1)
    return reduced(losses, chosen(size_average, reduce, reduction))


@loss
def multi_margin_loss(
    input: Tensor, target: Tensor, p: int = 1, margin: float = 1.0, weight: Tensor | None = None,
    size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """By how much the target class fails to lead each other by `margin`, to the power `p`."""
    if p not in (1, 2):
        raise ValueError(f"p must be 1 or 2, not {p}")
    fits = input.ndim <= 2 and target.ndim < 2 and target.numel() == input.shape[:-1].numel()
    _require(fits, "one target for each row of scores", input, target)
    scores, right = input.reshape(target.numel(), input.shape[-1:].numel()), target.reshape(-1, 1)
    shortfalls = (margin - widened(scores.gather(1, right)) + scores).relu()
    losses = (shortfalls.masked_fill(right == positions(scores.size(1), right), 0) ** p).mean(1)
    if weight is not None:
        _require(weight.shape == scores.shape[1:], "one weight for each class", input, weight)
        losses = losses * weight[right[:, 0]]
    result = reduced(losses.view(target.shape), chosen(size_average, reduce, reduction))
    return narrowed(result, input, input if weight is None else weight)


@loss
def multilabel_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """By how much each target class fails to lead each other by 1. A row of targets ends at a -1."""
    _require(
        input.ndim <= 2 and target.shape == input.shape, "a target like the input", input, target
    )
    if input.ndim == 0:
        input, target = input.view(1), target.view(1)
    is_listed = (target == -1).cumsum(-1) == 0
    labels = target.where(is_listed, 0)
    is_wrong = labels.new_zeros(labels.shape).scatter_add_(-1, labels, is_listed.long()) == 0
    shortfalls = (1 - input.gather(-1, labels).unsqueeze(-1) + input.unsqueeze(-2)).relu()
    losses = shortfalls.where(is_listed.unsqueeze(-1) & is_wrong.unsqueeze(-2), 0).mean(-1).sum(-1)
    return reduced(losses, chosen(size_average, reduce, reduction))


def triplet_margin_with_distance_loss(
    anchor: Tensor, positive: Tensor, negative: Tensor, *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None, margin: float = 1.0,
    swap: bool = False, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """By how much `positive` fails to be `margin` nearer to `anchor` than `negative` is.

    With `swap`, the distance of `negative` is from the nearer of the other two.
    """
    if not margin > 0:
        raise ValueError(f"margin must be positive, but is {margin}")
    _require_one_rank(anchor, positive, negative)
    distance = pairwise_distance if distance_function is None else distance_function
    near, far = distance(anchor, positive), distance(anchor, negative)
    far = minimum(far, distance(positive, negative)) if swap else far
    return reduced((margin + near - far).clamp_min(0), reduction)


@loss
def triplet_margin_loss(
    anchor: Tensor, positive: Tensor, negative: Tensor, margin: float = 1.0, p: float = 2,
    eps: float = 1e-6, swap: bool = False, size_average: bool | None = None,
    reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """`triplet_margin_with_distance_loss`, by `pairwise_distance` with this `p` and `eps`."""
    return triplet_margin_with_distance_loss(
        anchor, positive, negative, distance_function=lambda a, b: pairwise_distance(a, b, p, eps),
        margin=margin, swap=swap, reduction=chosen(size_average, reduce, reduction),
    )  # fmt: skip
