"""What a kernel that was tuned to round, contiguous float32 tensors would be slow at."""

from typing import Any

from ctensor.cli.bench.workloads.declare import (
    Function,
    Input,
    expression,
    labels,
    mask,
    normal,
    positive,
    with_backward,
)
from ctensor.cli.bench.workloads.library import F, torch

ODD, ODD_F64 = normal(1001, 999), normal(1001, 999, dtype="float64")
IMAGES = normal(16, 32, 45, 45)


def alike(name: str, function: Function, *inputs: Input) -> None:
    """An expression of two operands that all four libraries spell in the same way."""
    expression(name, function, *inputs, arrays=lambda _, a, b: function(a, b))


def convolution(name: str, weight: Input, stride: int, padding: int, groups: int = 1) -> None:
    def on_jax(jax: Any, x: Any, w: Any) -> Any:
        return jax.lax.conv_general_dilated(
            x, w, [stride] * 2, [(padding, padding)] * 2, feature_group_count=groups
        )

    with_backward(
        name, lambda x, w: F.conv2d(x, w, None, stride, padding, 1, groups), IMAGES, weight,
        jax=on_jax,
    )  # fmt: skip


# fmt: off
alike("shapes/matmul_odd", lambda a, b: a @ b, normal(511, 769), normal(769, 383))
alike("shapes/matmul_nt", lambda a, b: a @ b.T, normal(500, 700), normal(300, 700))
alike("shapes/matmul_tn", lambda a, b: a.T @ b, normal(700, 500), normal(700, 300))
alike("shapes/matmul_tt", lambda a, b: a.T @ b.T, normal(700, 500), normal(300, 700))
alike("shapes/matmul_odd_f64", lambda a, b: a @ b,
      normal(257, 515, dtype="float64"), normal(515, 383, dtype="float64"))
alike("shapes/matmul_few_rows", lambda a, b: a @ b.T, normal(5, 1000), normal(2000, 1000))
alike("shapes/matmul_few_columns", lambda a, b: a @ b, normal(10_000, 100), normal(100, 7))
alike("shapes/matmul_deep", lambda a, b: a.T @ b, normal(50_000, 24), normal(50_000, 20))
alike("shapes/matrix_vector", lambda a, b: a @ b, ODD, normal(999))
alike("shapes/vector_matrix", lambda a, b: a @ b, normal(1001), ODD)
alike("shapes/batched_odd", lambda a, b: a @ b, normal(500, 13, 31), normal(500, 31, 9))
with_backward("shapes/linear_grad", lambda x, w, b: F.linear(x, w, b),
              normal(200, 500), normal(300, 500), normal(300), jax=lambda _, x, w, b: x @ w.T + b)

alike("shapes/add_row", lambda a, b: a + b, ODD, normal(999))
alike("shapes/times_column", lambda a, b: a * b, ODD, normal(1001, 1))
alike("shapes/outer_difference", lambda a, b: a - b, normal(1001, 1), normal(999))
alike("shapes/add_short_rows", lambda a, b: a + b, normal(300_000, 3), normal(3))
alike("shapes/add_transposed", lambda a, b: a + b.T, ODD, normal(999, 1001))
alike("shapes/add_strided", lambda a, b: a[:, ::2] + b[:, ::2], ODD, ODD)
alike("shapes/add_f64", lambda a, b: a + b, ODD_F64, ODD_F64)
expression("shapes/tanh_f64", lambda a: a.tanh(), ODD_F64, arrays=lambda xp, a: xp.tanh(a))
alike("shapes/pow_f64", lambda a, b: a**b, positive(501, 999, dtype="float64"),
      normal(501, 999, dtype="float64"))
expression("shapes/elu_positive", lambda a: F.elu(a), positive(1001, 999),
           jax=lambda jax, a: jax.nn.elu(a))
with_backward("shapes/gelu_grad", lambda a: F.gelu(a), ODD,
              jax=lambda jax, a: jax.nn.gelu(a, approximate=False))
expression("shapes/channels_last", lambda a: a.permute(0, 2, 3, 1).contiguous(), IMAGES,
           arrays=lambda _, a: a.transpose(0, 2, 3, 1).copy())

expression("shapes/sum_middle", lambda a: a.sum(1), normal(100, 101, 99),
           arrays=lambda _, a: a.sum(1))
expression("shapes/sum_short_rows", lambda a: a.sum(1), normal(200_000, 5),
           arrays=lambda _, a: a.sum(1))
expression("shapes/mean_channels", lambda a: a.mean((0, 2, 3)), IMAGES,
           arrays=lambda _, a: a.mean((0, 2, 3)))
expression("shapes/var_f64", lambda a: a.var(0), ODD_F64, arrays=lambda _, a: a.var(0, ddof=1))
expression("shapes/argmax_rows", lambda a: a.argmax(1), ODD, arrays=lambda _, a: a.argmax(1))
expression("shapes/softmax_columns", lambda a: a.softmax(0), ODD,
           jax=lambda jax, a: jax.nn.softmax(a, 0))

alike("shapes/compare", lambda a, b: a < b, ODD, ODD)
expression("shapes/where", lambda m, a, b: torch.where(m, a, b), mask(1001, 999), ODD, ODD,
           arrays=lambda xp, m, a, b: xp.where(m, a, b))
expression("shapes/masked_fill", lambda a, m: a.masked_fill(m, -1.0), ODD, mask(999),
           arrays=lambda xp, a, m: xp.where(m, -1.0, a))
expression("shapes/masked_select", lambda a, m: a[m], ODD, mask(1001, 999),
           numpy=lambda _, a, m: a[m])
expression("shapes/nonzero", lambda m: m.nonzero(), mask(1001, 999),
           numpy=lambda np, m: np.argwhere(m))
expression("shapes/flip", lambda a: a.flip(-1), ODD, arrays=lambda _, a: a[:, ::-1].copy())
expression("shapes/bincount", lambda i: i.bincount(), labels(999, 1_000_001),
           numpy=lambda np, i: np.bincount(i))
expression("shapes/scatter_amax", lambda a, i, b: a.scatter_reduce(0, i, b, "amax"),
           normal(999), labels(999, 1_000_001), normal(1_000_001),
           jax=lambda _, a, i, b: a.at[i].max(b))
alike("shapes/take_rows", lambda a, i: a[i], normal(5000, 100), labels(5000, 10_000))
with_backward("shapes/gather_grad", lambda a, i: a.gather(1, i), ODD, labels(999, 1001, 300),
              jax=lambda jax, a, i: jax.numpy.take_along_axis(a, i, 1))
with_backward("shapes/embedding_grad", lambda i, w: F.embedding(i, w),
              labels(5000, 32, 100), normal(5000, 200), jax=lambda _, i, w: w[i])
expression("shapes/dropout", lambda a: F.dropout(a, 0.1), ODD, random=True)

convolution("shapes/conv_3x3_grad", normal(48, 32, 3, 3), stride=1, padding=1)
convolution("shapes/conv_strided_grad", normal(48, 32, 5, 5), stride=2, padding=2)
convolution("shapes/conv_1x1_grad", normal(96, 32, 1, 1), stride=1, padding=0)
convolution("shapes/conv_depthwise_grad", normal(32, 1, 3, 3), stride=1, padding=1, groups=32)
with_backward("shapes/max_pool_grad", lambda x: F.max_pool2d(x, 3, 2, 1), IMAGES)
expression("shapes/max_pool_1d", lambda x: F.max_pool1d(x, 4), normal(16, 63, 1001))
with_backward("shapes/avg_pool_grad", lambda x: F.avg_pool2d(x, 2), IMAGES)
with_backward("shapes/batch_norm_grad", lambda x, w, b: F.batch_norm(x, None, None, w, b, True),
              IMAGES, normal(32), normal(32))
with_backward("shapes/layer_norm_grad", lambda x, w, b: F.layer_norm(x, (999,), w, b),
              ODD, normal(999), normal(999),
              jax=lambda jax, x, w, b: jax.nn.standardize(x) * w + b)
with_backward("shapes/attention_grad", lambda q, k, v: F.scaled_dot_product_attention(q, k, v),
              normal(3, 5, 197, 48), normal(3, 5, 301, 48), normal(3, 5, 301, 48))
