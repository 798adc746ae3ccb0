"""The workloads as a user of JAX would write them: each call or step is one compiled function.

A model draws its inputs and weights in the order in which its namesake in `steps` does.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from ctensor.cli.bench.workloads.declare import Case, Function, Source
from ctensor.cli.bench.workloads.steps import CLASSES, LEARNING_RATE, VOCABULARY

jax: Any = importlib.import_module("jax")
jnp = jax.numpy

Shapes = list[tuple[int, ...]]
Weights = Iterator[Any]


def expression(function: Function, inputs: list[Any]) -> Case:
    compiled = jax.jit(partial(function, jax))
    return Case(lambda: compiled(*inputs).block_until_ready())


def with_backward(function: Function, inputs: list[Any], source: Source) -> Case:
    upstream = source.normal(*function(jax, *inputs).shape)
    gradients: list[Any] = []

    @jax.jit  # type: ignore[untyped-decorator]
    def both(inputs: list[Any], upstream: Any) -> Any:
        result, pull_back = jax.vjp(partial(function, jax), *inputs)
        return result, [x for x in pull_back(upstream) if x.dtype != jax.dtypes.float0]

    def run() -> Any:
        result, gradients[:] = jax.block_until_ready(both(inputs, upstream))
        return result

    return Case(run, lambda: gradients)


def sgd(weight: Any, grad: Any, moments: Any, count: Any) -> Any:
    return weight - LEARNING_RATE * grad, moments


def adam(weight: Any, grad: Any, moments: Any, count: Any, decay: float = 0.0) -> Any:
    mean, square = 0.9 * moments[0] + 0.1 * grad, 0.999 * moments[1] + 0.001 * grad * grad
    direction = mean / (1 - 0.9**count) / (jnp.sqrt(square / (1 - 0.999**count)) + 1e-8)
    return weight - LEARNING_RATE * (direction + decay * weight), (mean, square)


def trainer(
    source: Source, shapes: Shapes, loss_of: Function, data: list[Any], update: Function = adam
) -> Case:
    """`loss_of` takes an iterator over the weights, and then `data`."""
    weights = [source.weight(*shape) for shape in shapes]
    moments = [(source.convert(0 * x), source.convert(0 * x)) for x in weights]
    state = weights, moments, source.convert(jnp.float32(1))
    first = jax.jit(jax.grad(lambda weights: loss_of(iter(weights), *data)))(weights)

    def step(state: Any, data: list[Any]) -> Any:
        weights, moments, count = state
        loss, grads = jax.value_and_grad(lambda weights: loss_of(iter(weights), *data))(weights)
        updated = [update(*each, count) for each in zip(weights, grads, moments, strict=True)]
        return loss, ([x for x, _ in updated], [x for _, x in updated], count + 1)

    compiled = jax.jit(step, donate_argnums=0)

    def run() -> Any:
        nonlocal state
        loss, state = compiled(state, data)
        return loss.block_until_ready()

    # The timed step keeps no gradients, so that the compiler is free to fuse them away.
    return Case(run, lambda: first)


def dense_shapes(*sizes: int) -> Shapes:
    return [shape for a, b in pairwise(sizes) for shape in ((b, a), (b,))]


def dense(weights: Weights, x: Any) -> Any:
    return x @ next(weights).T + next(weights)


def cross_entropy(scores: Any, y: Any) -> Any:
    return -jnp.take_along_axis(jax.nn.log_softmax(scores), y[:, None], 1).mean()


def mlp(source: Source, batch: int, sizes: list[int]) -> Case:
    def loss(weights: Weights, x: Any, y: Any) -> Any:
        for _ in sizes[1:]:
            x = jax.nn.relu(dense(weights, x))
        return cross_entropy(dense(weights, x), y)

    data = [source.normal(batch, sizes[0]), source.labels(CLASSES, batch)]
    return trainer(source, dense_shapes(*sizes, CLASSES), loss, data)


def convnet(source: Source, batch: int, side: int, width: int) -> Case:
    def convolve(weights: Weights, x: Any) -> Any:
        return jax.lax.conv(x, next(weights), (1, 1), "SAME") + next(weights)[:, None, None]

    def pool(x: Any) -> Any:
        window = (1, 1, 2, 2)
        return jax.lax.reduce_window(jax.nn.relu(x), -jnp.inf, jax.lax.max, window, window, "VALID")

    def loss(weights: Weights, x: Any, y: Any) -> Any:
        x = jax.nn.standardize(convolve(weights, x), (0, 2, 3))
        x = pool(x * next(weights)[:, None, None] + next(weights)[:, None, None])
        return cross_entropy(dense(weights, pool(convolve(weights, x)).reshape(batch, -1)), y)

    shapes: Shapes = [(width, 1, 3, 3), *[(width,)] * 3, (2 * width, width, 3, 3), (2 * width,)]
    shapes += dense_shapes(2 * width * (side // 4) ** 2, CLASSES)
    data = [source.normal(batch, 1, side, side), source.labels(CLASSES, batch)]
    return trainer(source, shapes, loss, data)


def pinn(source: Source, points: int, width: int) -> Case:
    def loss(weights: Weights, x: Any) -> Any:
        kept = list(weights)

        def u(x: Any) -> Any:
            layers = iter(kept)
            for _ in range(3):
                x = jnp.tanh(dense(layers, x))
            return dense(layers, x).sum()

        ddu = jax.grad(lambda x: jax.grad(u)(x).sum())(x)
        return ((ddu + jnp.sin(x)) ** 2).mean()

    shapes = dense_shapes(1, width, width, width, 1)
    return trainer(source, shapes, loss, [source.normal(points, 1)])


def lstm(source: Source, batch: int, steps: int, inputs: int, hidden: int) -> Case:
    def loss(weights: Weights, xs: Any, start: Any) -> Any:
        kept, sigmoid = list(weights), jax.nn.sigmoid

        def cell(state: Any, x: Any) -> Any:
            layers, (h, c) = iter(kept), state
            i, f, g, o = jnp.split(dense(layers, x) + dense(layers, h), 4, 1)
            c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(g)
            return (sigmoid(o) * jnp.tanh(c), c), None

        (h, _), _ = jax.lax.scan(cell, (start, start), xs)
        return (h * h).mean()

    shapes = dense_shapes(inputs, 4 * hidden) + dense_shapes(hidden, 4 * hidden)
    data = [source.normal(steps, batch, inputs), source.normal(batch, hidden)]
    return trainer(source, shapes, loss, data)


def pendulum(source: Source, batch: int, steps: int) -> Case:
    def loss(weights: Weights, start: Any) -> Any:
        kept = list(weights)

        def advance(_: Any, state: Any) -> Any:
            angle, speed = state
            push = jnp.tanh(dense(iter(kept), jnp.stack(state, 1))[:, 0])
            speed = speed + 0.01 * (push - 9.8 * jnp.sin(angle))
            return angle + 0.01 * speed, speed

        angle, speed = jax.lax.fori_loop(0, steps, advance, (start[:, 0], start[:, 1]))
        return (angle**2 + speed**2).mean()

    return trainer(source, dense_shapes(2, 1), loss, [source.normal(batch, 2)], sgd)


def transformer(
    source: Source, batch: int, length: int, layers: int, width: int, heads: int
) -> Case:
    def norm(x: Any, scale: Any, shift: Any) -> Any:
        return jax.nn.standardize(x) * scale + shift

    def loss(weights: Weights, tokens: Any, y: Any) -> Any:
        x = next(weights)[tokens]
        for _ in range(layers):
            norms = [next(weights) for _ in range(4)]
            qkv = dense(weights, norm(x, *norms[:2])).reshape(batch, length, 3 * heads, -1)
            mixed = jax.nn.dot_product_attention(*jnp.split(qkv, 3, 2), is_causal=True)
            x = x + dense(weights, mixed.reshape(x.shape))
            hidden = jax.nn.gelu(dense(weights, norm(x, *norms[2:])), approximate=False)
            x = x + dense(weights, hidden)
        scores = dense(weights, norm(x, next(weights), next(weights)))
        return cross_entropy(scores.reshape(-1, VOCABULARY), y)

    one_norm: Shapes = [(width,), (width,)]
    block = 2 * one_norm + dense_shapes(width, 3 * width)
    block += dense_shapes(width, width, 4 * width, width)
    shapes = [(VOCABULARY, width), *layers * block, *one_norm, *dense_shapes(width, VOCABULARY)]
    data = [source.labels(VOCABULARY, batch, length), source.labels(VOCABULARY, batch * length)]
    return trainer(source, shapes, loss, data, partial(adam, decay=0.01))
