"""Whole training steps: zero the gradients, forward, backward, update."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from ctensor.cli.bench.workloads.declare import Case, Function, Source, jax_step, workload
from ctensor.cli.bench.workloads.library import F, nn, torch

CLASSES, VOCABULARY, LEARNING_RATE = 10, 65, 1e-4


def trainer(
    source: Source, model: nn.Module, loss_of: Callable[[], Any], optimizer_name: str = "Adam"
) -> Case:
    model.to(source.device)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_(source.weight(*parameter.shape))
    optimizer = getattr(torch.optim, optimizer_name)(model.parameters(), lr=LEARNING_RATE)

    def step() -> Any:
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        optimizer.step()
        return loss

    return Case(step, lambda: [x * 0 if x.grad is None else x.grad for x in model.parameters()])


def dense_layers(sizes: list[int], activation: Callable[[], nn.Module]) -> nn.Module:
    layers = [layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), activation())]
    return nn.Sequential(*layers[:-1])


def classifier(source: Source, model: nn.Module, batch: int, *input_shape: int) -> Case:
    x, y = source.normal(batch, *input_shape), source.labels(CLASSES, batch)
    model = source.wrap(model)
    return trainer(source, model, lambda: F.cross_entropy(model(x), y))


def mlp(source: Source, batch: int, sizes: list[int]) -> Case:
    return classifier(source, dense_layers([*sizes, CLASSES], nn.ReLU), batch, sizes[0])


def convnet(source: Source, batch: int, side: int, width: int) -> Case:
    model = nn.Sequential(
        nn.Conv2d(1, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(width, 2 * width, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(2 * width * (side // 4) ** 2, CLASSES),
    )  # fmt: skip
    return classifier(source, model, batch, 1, side, side)


def pinn(source: Source, points: int, width: int) -> Case:
    """Fit u'' = -sin x: a loss that holds second derivatives."""
    model = dense_layers([1, width, width, width, 1], nn.Tanh)
    x = source.normal(points, 1).requires_grad_()

    def loss() -> Any:
        (du,) = torch.autograd.grad(model(x).sum(), x, create_graph=True)
        (ddu,) = torch.autograd.grad(du.sum(), x, create_graph=True)
        return ((ddu + torch.sin(x)) ** 2).mean()

    return trainer(source, model, loss)


def lstm(source: Source, batch: int, steps: int, inputs: int, hidden: int) -> Case:
    """An LSTM written out of elementary ops and unrolled."""
    model = nn.ModuleList([nn.Linear(inputs, 4 * hidden), nn.Linear(hidden, 4 * hidden)])
    xs, start = source.normal(steps, batch, inputs), source.normal(batch, hidden)

    def loss() -> Any:
        h = c = start
        for x in xs:
            i, f, g, o = (model[0](x) + model[1](h)).chunk(4, 1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
        return (h * h).mean()

    return trainer(source, model, loss)


def pendulum(source: Source, batch: int, steps: int) -> Case:
    """Differentiate through a simulation."""
    model, start = nn.Linear(2, 1), source.normal(batch, 2)

    def loss() -> Any:
        angle, speed = start[:, 0], start[:, 1]
        for _ in range(steps):
            push = model(torch.stack([angle, speed], dim=1)).squeeze(1).tanh()
            speed = speed + 0.01 * (push - 9.8 * torch.sin(angle))
            angle = angle + 0.01 * speed
        return (angle**2 + speed**2).mean()

    return trainer(source, model, loss, "SGD")


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = dense_layers([width, 4 * width, width], nn.GELU)

    def forward(self, x: Any) -> Any:
        batch, length, width = x.shape
        q, k, v = (
            t.view(batch, length, self.heads, -1).transpose(1, 2)
            for t in self.qkv(self.norm1(x)).split(width, dim=2)
        )
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(self.norm2(x))


def transformer(
    source: Source, batch: int, length: int, layers: int, width: int, heads: int
) -> Case:
    blocks = [Block(width, heads) for _ in range(layers)]
    model = nn.Sequential(
        nn.Embedding(VOCABULARY, width), *blocks, nn.LayerNorm(width), nn.Linear(width, VOCABULARY)
    )
    model = source.wrap(model)
    x, y = source.labels(VOCABULARY, batch, length), source.labels(VOCABULARY, batch * length)
    return trainer(
        source, model, lambda: F.cross_entropy(model(x).view(-1, VOCABULARY), y), "AdamW"
    )


def step(name: str, model: Function, **sizes: Any) -> None:
    workload(name, lambda source: model(source, **sizes), jax=jax_step(model.__name__, sizes))


# The models that a course, a simulation or a controller uses.
step("small/mlp", mlp, batch=32, sizes=[64, 128])
step("small/pinn", pinn, points=128, width=32)
step("small/lstm", lstm, batch=8, steps=32, inputs=16, hidden=32)
step("small/transformer", transformer, batch=8, length=16, layers=2, width=32, heads=4)
step("small/pendulum", pendulum, batch=16, steps=200)

# Models in which arithmetic dominates.
step("large/mlp", mlp, batch=256, sizes=[784, 1024, 1024])
step("large/convnet", convnet, batch=64, side=28, width=32)
step("large/lstm", lstm, batch=4, steps=32, inputs=256, hidden=512)
step("large/transformer", transformer, batch=12, length=64, layers=4, width=128, heads=4)
