"""Losses."""

import numpy as np

from op_samples.activations import functional, log_softmax, sigmoid, softmax
from op_samples.arguments import FLOATS, Index, Positive, Probability, X
from op_samples.table import entry

REDUCTIONS = ("none", "mean", "sum")


def reduced(losses, reduction, count=None):
    if reduction == "none":
        return losses
    return losses.sum() / (1 if reduction == "sum" else losses.size if count is None else count)


def each_reduction(*calls):
    split = [(call[:-1], call[-1]) if isinstance(call[-1], dict) else (call, {}) for call in calls]
    return [(*args, options | {"reduction": r}) for args, options in split for r in REDUCTIONS]


def binary_cross_entropy(x, target, weight=1, *, reduction, pos_weight=1):
    likelihood = pos_weight * target * np.log(sigmoid(x)) + (1 - target) * np.log(sigmoid(-x))
    return reduced(-weight * likelihood, reduction)


def nll_loss(x, target, weight=None, *, reduction, ignore_index=-100, label_smoothing=0):
    scores = np.moveaxis(x, min(1, x.ndim - 1), -1)
    classes = scores.shape[-1]
    weight = np.ones(classes) if weight is None else weight
    if target.dtype.kind == "f":
        wanted, counted, count = np.moveaxis(target, min(1, x.ndim - 1), -1), 1, None
    else:
        counted = target != ignore_index
        wanted = target[..., None] == np.arange(classes)
        count = ((wanted @ weight) * counted).sum()
    smoothed = wanted * (1 - label_smoothing) + label_smoothing / classes
    return reduced(-(smoothed * scores * weight).sum(-1) * counted, reduction, count)


def cross_entropy(x, *args, **options):
    return nll_loss(log_softmax(x, min(1, x.ndim - 1)), *args, **options)


def by_position(loss):
    return lambda x, target, weight, reduction, ignore_index: loss(
        x, target, weight, reduction=reduction, ignore_index=ignore_index
    )


def shares_and_one_hot(upstream, classes, target, weight, reduction, ignore_index):
    wanted = target[:, None] == np.arange(classes)
    shares = (wanted.sum(1) if weight is None else wanted @ weight) * (target != ignore_index)
    shares = shares / shares.sum() if reduction == "mean" else shares
    return (upstream * shares)[:, None], wanted


def cross_entropy_backward(upstream, x, *rest):
    shares, wanted = shares_and_one_hot(upstream, x.shape[1], *rest)
    return shares * (softmax(x, 1) - wanted)


PAIRS = each_reduction((X(3, 4), X(3, 4)), (X(), X()))
functional("mse_loss", lambda a, b, reduction: reduced((a - b) ** 2, reduction), *PAIRS)
functional(
    "mse_loss", lambda a, b: ((a - b) ** 2).mean(), (X(3, 4), X(3, 4)), (X(3, 1), X(4)),
    runs="mean_squared_error",
)  # fmt: skip
functional("l1_loss", lambda a, b, reduction: reduced(np.abs(a - b), reduction), *PAIRS)

WEIGHT, TARGET, LOGITS = Positive(4, constant=True), Index([2, 0, 3, 2, 1]), X(5, 4)
SOFT = X(3, 4), Probability(3, 4)
functional(
    "binary_cross_entropy_with_logits", binary_cross_entropy,
    *each_reduction(SOFT, (*SOFT, WEIGHT), (*SOFT, {"pos_weight": WEIGHT}), (X(), Probability())),
)  # fmt: skip

BY_CLASS = each_reduction(
    (LOGITS, TARGET),
    (LOGITS, TARGET, WEIGHT),
    (LOGITS, TARGET, WEIGHT, {"ignore_index": 2}),
    (X(3, 4), Index([1, -100, 0])),
    (X(4), Index(2), WEIGHT),
    (X(2, 4, 3), Index([[0, 1, 3], [2, 2, 1]]), WEIGHT, {"ignore_index": 1}),
)
SMOOTHED = [(*call[:-1], call[-1] | {"label_smoothing": 0.25}) for call in BY_CLASS]
BY_PROBABILITY = each_reduction(
    SOFT, (*SOFT, WEIGHT, {"label_smoothing": 0.25}), (X(2, 4, 3), Probability(2, 4, 3), WEIGHT),
    (X(4), Probability(4)),
)  # fmt: skip
NO_TARGETS = each_reduction((X(0, 4), Index([])), (X(2, 4), Index([-100, -100])))
functional("nll_loss", nll_loss, *BY_CLASS)
functional("nll_loss", nll_loss, *NO_TARGETS, smooth=False)
functional("cross_entropy", cross_entropy, *BY_CLASS, *SMOOTHED)
functional("cross_entropy", cross_entropy, *BY_PROBABILITY, runs="general_cross_entropy")
functional("cross_entropy", cross_entropy, *NO_TARGETS, smooth=False)

FUSED = [(LOGITS, TARGET, weight, r, 2) for weight in (None, WEIGHT) for r in REDUCTIONS]
entry("ops.classification.cross_entropy", by_position(cross_entropy), *FUSED, dtypes=FLOATS)
entry(
    "ops.classification.cross_entropy_backward", cross_entropy_backward,
    *[(X(5) if "none" in call else X(), *call) for call in FUSED], dtypes=FLOATS,
)  # fmt: skip
entry("ops.likelihoods.nll_loss", by_position(nll_loss), *FUSED, dtypes=FLOATS)
entry(
    "ops.likelihoods.nll_loss_backward", lambda *args: -np.multiply(*shares_and_one_hot(*args)),
    *[(X(5) if "none" in call else X(), 4, *call[1:]) for call in FUSED], dtypes=FLOATS,
)  # fmt: skip
