"""Single kernels, on tensors large enough for the cost of the call not to matter."""

from typing import Any

from ctensor.cli.bench.workloads.declare import expression, normal
from ctensor.cli.bench.workloads.library import F

M = 1 << 20
SQUARE = normal(2048, 2048)


def numpy_softmax(np: Any, a: Any) -> Any:
    powers = np.exp(a - a.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def numpy_layer_norm(np: Any, a: Any) -> Any:
    return (a - a.mean(-1, keepdims=True)) / np.sqrt(a.var(-1, keepdims=True) + 1e-5)


def jax_attention(jax: Any, q: Any, k: Any) -> Any:
    q, k = q.swapaxes(1, 2), k.swapaxes(1, 2)
    return jax.nn.dot_product_attention(q, k, k, is_causal=True).swapaxes(1, 2)


# fmt: off
expression("kernels/matmul_1024", lambda a: a @ a, normal(1024, 1024), arrays=lambda _, a: a @ a)
expression("kernels/matmul_f64", lambda a: a @ a.T, normal(512, 512, dtype="float64"),
           arrays=lambda _, a: a @ a.T)
expression("kernels/batched_matmul", lambda a: a @ a, normal(64, 64, 64), arrays=lambda _, a: a @ a)
expression("kernels/add_16m", lambda a, b: a + b, normal(16 * M), normal(16 * M),
           arrays=lambda _, a, b: a + b)
expression("kernels/exp_1m", lambda a: a.exp(), normal(M), arrays=lambda xp, a: xp.exp(a))
expression("kernels/gelu_1m", lambda a: F.gelu(a), normal(M),
           jax=lambda jax, a: jax.nn.gelu(a, approximate=False))
expression("kernels/sum_rows", lambda a: a.sum(1), SQUARE, arrays=lambda _, a: a.sum(1))
expression("kernels/sum_columns", lambda a: a.sum(0), SQUARE, arrays=lambda _, a: a.sum(0))
expression("kernels/transpose_copy", lambda a: a.T.contiguous(), SQUARE,
           arrays=lambda _, a: a.T.copy())
expression("kernels/softmax", lambda a: a.softmax(-1), normal(1024, 1024),
           numpy=numpy_softmax, jax=lambda jax, a: jax.nn.softmax(a))
expression("kernels/layer_norm", lambda a: F.layer_norm(a, (768,)), normal(2048, 768),
           numpy=numpy_layer_norm, jax=lambda jax, a: jax.nn.standardize(a))
expression("kernels/conv_3x3", lambda x, w: F.conv2d(x, w, padding=1),
           normal(16, 64, 56, 56), normal(64, 64, 3, 3),
           jax=lambda jax, x, w: jax.lax.conv(x, w, (1, 1), "SAME"))
expression("kernels/attention",
           lambda q, k: F.scaled_dot_product_attention(q, k, k, is_causal=True),
           normal(4, 8, 512, 64), normal(4, 8, 512, 64), jax=jax_attention)
