"""The relatives of relu, and distances between vectors."""

import numpy as np

from op_samples.activations import sigmoid, softmax, times_slope_of
from op_samples.arguments import Given, X
from op_samples.table import entry

SOME = ("float16", "float32", "float64")
SPREAD = Given([[-7, -2.5, -0.75, -0.25], [0.125, 0.75, 2, 7]])
KINKS = Given([-3, -1, -0.5, 0, 0.5, 1, 3, 6])


def functional(name, answer, *calls, **fields):
    entry(f"nn.functional.{name}", answer, *calls, dtypes=SOME, **fields)


def elu(x, alpha=1, rate=1):
    return np.where(x > 0, x, alpha * np.expm1(rate * x))


def hardtanh(x, low=-1, high=1):
    return np.clip(x, low, high)


def hardswish(x):
    return x * np.clip(x / 6 + 0.5, 0, 1)


def selu(x):
    return elu(x, 1.6732632423543772) * 1.0507009873554805


def prelu(x, slopes):
    return np.where(x > 0, x, (x.T * slopes[:, None]).T if x.ndim > 1 else x * slopes.item())


def norm(x, p=2, dim=-1, keepdim=False):
    return (np.abs(x) ** p).sum(dim, keepdims=keepdim) ** (1 / p)


def cosine_similarity(a, b, dim=1):
    a, b = np.broadcast_arrays(a, b)
    return (a * b).sum(dim) / norm(a, 2, dim) / norm(b, 2, dim)


def pdist(x, p=2):
    return norm(x[:, None] - x, p)[np.triu_indices(len(x), 1)]


for name, answer, arguments, op in [
    ("elu", elu, [0.5], None),
    ("selu", selu, [], "selu"),
    ("celu", lambda x, alpha: elu(x, alpha, 1 / alpha), [2], "celu"),
    ("hardtanh", hardtanh, [-1, 3], "hardtanh"),
    ("relu6", lambda x: hardtanh(x, 0, 6), [], None),
    ("hardsigmoid", lambda x: np.clip(x / 6 + 0.5, 0, 1), [], "hardsigmoid"),
    ("hardswish", hardswish, [], "hardswish"),
    ("mish", lambda x: x * np.tanh(np.log1p(np.exp(x))), [], "mish"),
    ("rrelu", lambda x, low, high: np.maximum(x, x * (low + high) / 2), [0.25, 0.5], None),
    ("threshold", lambda x, limit, value: np.where(x > limit, x, value), [0.5, 9], "threshold"),
    ("hardshrink", lambda x: x * (np.abs(x) > 0.5), [], None),
    ("softshrink", lambda x: np.sign(x) * np.maximum(np.abs(x) - 0.5, 0), [], None),
    ("softsign", lambda x: x / (1 + np.abs(x)), [], None),
    ("tanhshrink", lambda x: x - np.tanh(x), [], None),
]:
    differs = "PyTorch rounds 1/6 to float32" if name == "hardsigmoid" else None
    functional(name, answer, (SPREAD, *arguments), runs=op, gradient_differs=differs)
    functional(name, answer, (KINKS, *arguments), smooth=False, gradient_differs=differs)

functional("elu_", elu, SPREAD)
functional("glu", lambda x: x[:, :2] * sigmoid(x[:, 2:]), SPREAD)
functional("softmin", lambda x, dim: softmax(-x, dim), (X(2, 3), 0))
functional("prelu", prelu, (X(2, 3, 2), X(3)), (X(3), X(1)), (X(), X()))

for name, answer, call in [
    ("elu", elu, (SPREAD, 0.5, 2)),
    ("elu_backward", times_slope_of(elu), (X(2, 4), SPREAD, 0.5, 2)),
    ("hardtanh_backward", times_slope_of(hardtanh), (X(2, 4), SPREAD, -1, 1)),
    ("hardswish_backward", times_slope_of(hardswish), (X(2, 4), SPREAD)),
    ("leaky_relu_by", lambda x, slopes: np.where(x > 0, x, x * slopes), (SPREAD, X(4))),
]:
    entry(f"ops.rectifiers.{name}", answer, call, dtypes=SOME)

functional(
    "normalize", lambda x, p=2, dim=1: x / norm(x, p, dim, True), X(2, 3), (X(2, 3), 1, 0)
)  # fmt: skip
functional("cosine_similarity", cosine_similarity, (X(2, 3), X(2, 3)), (X(3, 2), X(1, 2), 0))
functional(
    "pairwise_distance", lambda a, b, p=2: norm(a - b + 1e-6, p), (X(2, 3), X(3)), (X(3), X(3), 3)
)  # fmt: skip
POINTS = Given([[0, 1], [2, 4], [-1, 3]])
entry("nn.functional.pdist", pdist, (SPREAD, 3), POINTS, X(1, 2), dtypes=SOME[1:])
entry(
    "nn.functional.bilinear",
    lambda a, b, weight, bias=0: np.einsum("...m,kmn,...n->...k", a, weight, b) + bias,
    (X(2, 3), X(2, 2), X(4, 3, 2), X(4)), (X(3), X(2), X(1, 3, 2)), dtypes=SOME[1:],
)  # fmt: skip
