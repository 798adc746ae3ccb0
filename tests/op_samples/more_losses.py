"""The losses beyond the commonest, and the elementwise ops that they run."""

import itertools

import numpy as np

from op_samples.activations import sigmoid, times_slope_of
from op_samples.arguments import Index, Positive, Probability, X
from op_samples.losses import binary_cross_entropy, reduced
from op_samples.rectifiers import cosine_similarity, norm
from op_samples.table import entry

WIDE = ("float32", "float64")
SIGNS, WEIGHT = Index([1, -1, -1]), Positive(3, constant=True)


def loss(name, losses, *calls, **fields):
    """`losses` is the answer before any reduction."""

    def answer(*args, reduction, **options):
        return reduced(losses(*args, **options), reduction)

    split = [(call[:-1], call[-1]) if isinstance(call[-1], dict) else (call, {}) for call in calls]
    reductions = itertools.cycle(["none", "sum"])
    calls = [(*args, {"reduction": next(reductions)} | options) for args, options in split]
    entry(f"nn.functional.{name}", answer, *calls, dtypes=WIDE, **fields)


def hinge(x):
    return np.maximum(x, 0)


def huber(x, target, delta=1, scale=1):
    size = np.abs(x - target)
    return scale * np.where(size < delta, size**2 / 2, delta * (size - delta / 2))


def log_loss(p, target, weight=1):
    return -weight * (target * np.log(p) + (1 - target) * np.log(1 - p))


def logistic_loss(x, target, boost):
    return binary_cross_entropy(x, target, reduction="none", pos_weight=boost)


def kl_div(x, target, log_target=False):
    return np.exp(target) * (target - x) if log_target else target * (np.log(target) - x)


def poisson(x, count, log_input=True, full=False):
    stirling = count * np.log(count) - count + np.log(2 * np.pi * count) / 2
    losses = np.exp(x) - count * x if log_input else x - count * np.log(x + 1e-8)
    return losses + full * (count > 1) * stirling


def gaussian(x, target, var, full=False):
    var = var[..., None] if np.ndim(var) == 1 else var
    return (np.log(var * (2 * np.pi if full else 1)) + (x - target) ** 2 / var) / 2


def cosine_embedding(a, b, target, margin=0):
    cosine = cosine_similarity(a, b, -1)
    return np.where(target == 1, 1 - cosine, hinge(cosine - margin))


def multi_margin(x, target, p=1, margin=1, weight=None):
    is_right = target[..., None] == np.arange(x.shape[-1])
    shortfalls = hinge(margin - (x * is_right).sum(-1, keepdims=True) + x) * ~is_right
    return (shortfalls**p).mean(-1) * (1 if weight is None else weight[target])


def multilabel_margin(x, target):
    def of_row(scores, labels):
        right = list(itertools.takewhile(lambda label: label >= 0, labels))
        return hinge(1 - scores[right, None] + np.delete(scores, right)).sum() / len(scores)

    return np.array(list(map(of_row, x, target)))


def triplet(anchor, positive, negative, margin=1, p=2, swap=False):
    far = norm(anchor - negative + 1e-6, p)
    far = np.minimum(far, norm(positive - negative + 1e-6, p)) if swap else far
    return hinge(margin + norm(anchor - positive + 1e-6, p) - far)


def ctc(log_probs, targets, durations, lengths):
    """By trying every path."""

    def of_sequence(i):
        steps, total = np.arange(durations[i]), 0
        for path in itertools.product(range(log_probs.shape[2]), repeat=durations[i]):
            spelled = [label for label, _ in itertools.groupby(path) if label]
            if spelled == list(targets[i, : lengths[i]]):
                total += np.exp(log_probs[steps, i, path].sum())
        return -np.log(total)

    return np.array([of_sequence(i) for i in range(len(targets))])


PAIR, SOFT, TRIPLE = (X(2, 3), X(2, 3)), (Probability(3), Probability(3)), [X(3, 2)] * 3
MEAN = {"reduction": "mean"}
loss("huber_loss", huber, PAIR, (*PAIR, MEAN | {"delta": 2}))
loss(
    "smooth_l1_loss", lambda a, b, beta: huber(a, b, beta, 1 / beta) if beta else np.abs(a - b),
    (*PAIR, {"beta": 2}), (*PAIR, {"beta": 0}),
)  # fmt: skip
loss("binary_cross_entropy", log_loss, SOFT, (*SOFT, WEIGHT, MEAN))
loss("kl_div", kl_div, (X(3), Probability(3)), (*PAIR, {"log_target": True}))
loss("poisson_nll_loss", poisson, (X(3), Positive(3)), (Positive(4), Positive(4), False, True))
loss("gaussian_nll_loss", gaussian, (*PAIR, Positive(2)), (*PAIR, 2.0, True))
loss(
    "ctc_loss", ctc, (X(3, 3, 3), Index([[1, 1], [2, 1], [1, 2]]), [3, 2, 3], [2, 1, 0]),
    gradient_differs="PyTorch's is right only after passing through a log_softmax",
)  # fmt: skip
loss("margin_ranking_loss", lambda a, b, y, m: hinge(m - y * (a - b)), (X(3), X(3), SIGNS, 0.5))
loss("hinge_embedding_loss", lambda x, y: np.where(y == 1, x, hinge(1 - x)), (X(2, 3), SIGNS))
loss("cosine_embedding_loss", cosine_embedding, (X(3, 4), X(3, 4), SIGNS, -0.5))
loss("soft_margin_loss", lambda x, y: np.log1p(np.exp(-x * y)), (X(3), X(3, constant=True)))
loss(
    "multilabel_soft_margin_loss", lambda x, y, weight: log_loss(sigmoid(x), y, weight).mean(-1),
    (X(2, 3), Probability(2, 3), WEIGHT),
)  # fmt: skip
loss("multi_margin_loss", multi_margin, (X(2, 3), Index([2, 0]), 2, 3, WEIGHT), (X(3), Index(1)))
loss("multilabel_margin_loss", multilabel_margin, (X(2, 4), Index([[3, 0, -1, 1], [-1, 1, 2, 3]])))
loss("triplet_margin_loss", triplet, (*TRIPLE, 2, 3), (*TRIPLE, {"swap": True}))
loss("triplet_margin_with_distance_loss", triplet, (*TRIPLE, {"margin": 2}))

SCORED = X(2, 3), Probability(2, 3), Positive(3)
for name, answer, call in [
    ("regression.huber", huber, (*PAIR, 2, 0.5)),
    ("likelihoods.log_loss", log_loss, SOFT),
    (
        "likelihoods.log_loss_backward",
        lambda up, p, y: up * ((1 - y) / (1 - p) - y / p),
        (X(3), *SOFT),
    ),
    ("likelihoods.logistic_loss", logistic_loss, SCORED),
    ("likelihoods.logistic_loss_backward", times_slope_of(logistic_loss), (X(2, 3), *SCORED)),
]:
    entry(f"ops.{name}", answer, call, dtypes=["float16", *WIDE])
