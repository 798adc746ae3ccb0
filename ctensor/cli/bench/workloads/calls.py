"""The cost of a call, on tensors too small for arithmetic to matter."""

from typing import Any

import numpy as np

from ctensor.cli.bench.workloads.declare import Case, Source, expression, labels, normal, workload
from ctensor.cli.bench.workloads.library import F, torch

VECTOR, SQUARE = normal(8), normal(16, 16)


def from_nested_list(source: Source) -> Case:
    rows, device = source.rng.standard_normal((100, 100)).tolist(), source.device
    return Case(lambda: torch.tensor(rows, device=device))


def array_from_nested_list(source: Source) -> Case:
    rows = source.rng.standard_normal((100, 100)).tolist()
    return Case(lambda: np.array(rows, np.float32))


def chain_backward(source: Source, length: int = 500) -> Case:
    x = source.normal(8).requires_grad_()
    a, b = 1 + source.normal(8, scale=0.5 / length), source.normal(8)

    def run() -> Any:
        y = x
        for _ in range(length):
            y = y * a + b
        y.sum().backward()
        return y

    return Case(run, lambda: [x.grad])


def learned(source: Source) -> Any:
    return VECTOR(source).requires_grad_()


def device(source: Source) -> str:
    return source.device


expression("ops/add", lambda a, b: a + b, VECTOR, VECTOR, arrays=lambda _, a, b: a + b)
expression("ops/times_scalar", lambda a: a * 2.0, VECTOR, arrays=lambda _, a: a * 2.0)
expression("ops/recorded_mul", lambda a, b: a * b, learned, VECTOR)
expression("ops/broadcast", lambda a, b: a - b, normal(4, 8), VECTOR, arrays=lambda _, a, b: a - b)
expression("ops/tanh", lambda a: torch.tanh(a), VECTOR, arrays=lambda xp, a: xp.tanh(a))
expression("ops/row", lambda a: a[3], SQUARE, arrays=lambda _, a: a[3])
expression("ops/slice", lambda a: a[2:8, ::2], SQUARE, arrays=lambda _, a: a[2:8, ::2])
expression("ops/view", lambda a: a.view(4, 64), SQUARE, arrays=lambda _, a: a.reshape(4, 64))
expression("ops/sum_dim", lambda a: a.sum(dim=1), SQUARE, arrays=lambda _, a: a.sum(axis=1))
expression("ops/matmul_16", lambda a: a @ a, SQUARE, arrays=lambda _, a: a @ a)
workload("ops/from_nested_list", from_nested_list, numpy=array_from_nested_list)
workload("ops/chain_backward", chain_backward)

expression(
    "composed/zeros", lambda on: torch.zeros(3, 4, device=on), device,
    numpy=lambda np, _: np.zeros((3, 4), np.float32),
)  # fmt: skip
expression(
    "composed/arange", lambda on: torch.arange(10, device=on), device,
    numpy=lambda np, _: np.arange(10),
)  # fmt: skip
expression(
    "composed/flatten", lambda a: a.flatten(1), normal(4, 4, 16),
    arrays=lambda _, a: a.reshape(4, -1),
)  # fmt: skip
expression(
    "composed/layer_norm", lambda a: F.layer_norm(a, (32,)), normal(4, 32),
    jax=lambda jax, a: jax.nn.standardize(a),
)  # fmt: skip
expression("composed/nll_loss", lambda a, y: F.nll_loss(a, y), normal(32, 10), labels(10, 32))
