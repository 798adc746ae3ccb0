"""The speed workloads: ordinary PyTorch code that runs unchanged on PyTorch and on ctensor.

A workload builds its inputs and returns the function to time. Inputs and weights come from
NumPy, so both libraries compute the same numbers and `compare.py` can check that they do.
"""

# A default argument is how a one-line workload builds its inputs once, outside the timing.
# ruff: noqa: B008

from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

GROUPS = {"ops": {}, "composed": {}, "small": {}, "large": {}, "kernels": {}}
rng = np.random.default_rng(0)
device = "cpu"


def expression(group, name, build):
    GROUPS[group][name] = build


def workload(group):
    def register(build):
        expression(group, build.__name__, build)
        return build

    return register


def normal(*shape, scale=1.0, dtype="float32"):
    return torch.from_numpy((rng.standard_normal(shape) * scale).astype(dtype)).to(device)


def labels(classes, *shape):
    return torch.from_numpy(rng.integers(0, classes, shape)).to(device)


def trainer(model, loss_of, optimizer=torch.optim.Adam):
    """One whole training step: zero the gradients, forward, backward, update."""
    model.to(device)
    with torch.no_grad():
        for p in model.parameters():
            if p.dim() > 1:
                p.copy_(normal(*p.shape, scale=(p.numel() / p.shape[0]) ** -0.5))
            else:
                p.copy_(normal(*p.shape, scale=0.3))
    opt = optimizer(model.parameters(), lr=1e-4)

    def step():
        opt.zero_grad()
        loss = loss_of()
        loss.backward()
        opt.step()
        return loss

    step.leaves = list(model.parameters())  # whose gradients compare.py checks
    return step


def mlp(sizes, activation):
    layers = [m for a, b in pairwise(sizes) for m in (nn.Linear(a, b), activation())]
    return nn.Sequential(*layers[:-1])


def classifier_step(model, batch, *input_shape, classes=10):
    x, y = normal(batch, *input_shape), labels(classes, batch)
    return trainer(model, lambda: F.cross_entropy(model(x), y))


def pinn_step(width, points):
    """Fit u'' = -sin x: a loss that holds second derivatives."""
    model, x = mlp([1, width, width, width, 1], nn.Tanh), normal(points, 1).requires_grad_()

    def loss():
        (du,) = torch.autograd.grad(model(x).sum(), x, create_graph=True)
        (ddu,) = torch.autograd.grad(du.sum(), x, create_graph=True)
        return ((ddu + torch.sin(x)) ** 2).mean()

    return trainer(model, loss)


def lstm_step(steps, batch, inputs, hidden):
    """An LSTM written out of elementary ops and unrolled."""
    model = nn.ModuleList([nn.Linear(inputs, 4 * hidden), nn.Linear(hidden, 4 * hidden)])
    xs, start = normal(steps, batch, inputs), normal(batch, hidden)

    def loss():
        h = c = start
        for x in xs:
            i, f, g, o = (model[0](x) + model[1](h)).chunk(4, 1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
        return (h * h).mean()

    return trainer(model, loss)


# The cost of one call, on tensors too small for arithmetic to matter.
expression("ops", "add", lambda: lambda a=normal(8), b=normal(8): a + b)
expression("ops", "times_scalar", lambda: lambda a=normal(8): a * 2.0)
expression("ops", "recorded_mul", lambda: lambda a=normal(8).requires_grad_(), b=normal(8): a * b)
expression("ops", "broadcast", lambda: lambda a=normal(4, 8), b=normal(8): a - b)
expression("ops", "tanh", lambda: lambda a=normal(8): torch.tanh(a))
expression("ops", "row", lambda: lambda a=normal(16, 16): a[3])
expression("ops", "slice", lambda: lambda a=normal(16, 16): a[2:8, ::2])
expression("ops", "view", lambda: lambda a=normal(16, 16): a.view(4, 64))
expression("ops", "sum_dim", lambda: lambda a=normal(16, 16): a.sum(dim=1))
expression("ops", "matmul_16", lambda: lambda a=normal(16, 16): a @ a)


@workload("ops")
def from_nested_list():
    rows = rng.standard_normal((100, 100)).tolist()
    return lambda: torch.tensor(rows, device=device)


@workload("ops")
def chain_backward():
    x, a, b = normal(8).requires_grad_(), 1 + normal(8, scale=1e-3), normal(8)

    def run():
        y = x
        for _ in range(500):
            y = y * a + b
        y.sum().backward()
        return y

    run.leaves = [x]
    return run


# Small calls that are written in Python, as several steps.
expression("composed", "zeros", lambda: lambda: torch.zeros(3, 4, device=device))
expression("composed", "arange", lambda: lambda: torch.arange(10, device=device))
expression("composed", "flatten", lambda: lambda a=normal(4, 4, 16): a.flatten(1))
expression("composed", "layer_norm", lambda: lambda a=normal(4, 32): F.layer_norm(a, (32,)))
expression(
    "composed", "nll_loss", lambda: lambda a=normal(32, 10), y=labels(10, 32): F.nll_loss(a, y)
)

# Whole training steps of the models that a course, a simulation or a controller uses.
expression("small", "mlp", lambda: classifier_step(mlp([64, 128, 10], nn.ReLU), 32, 64))
expression("small", "pinn", lambda: pinn_step(32, 128))
expression("small", "lstm", lambda: lstm_step(32, 8, 16, 32))


@workload("small")
def pendulum():
    """Differentiate through 200 steps of a simulation."""
    model, start = nn.Linear(2, 1), normal(16, 2)

    def loss():
        angle, speed = start[:, 0], start[:, 1]
        for _ in range(200):
            push = model(torch.stack([angle, speed], dim=1)).squeeze(1).tanh()
            speed = speed + 0.01 * (push - 9.8 * torch.sin(angle))
            angle = angle + 0.01 * speed
        return (angle**2 + speed**2).mean()

    return trainer(model, loss, torch.optim.SGD)


# Whole training steps in which arithmetic dominates.
expression("large", "mlp", lambda: classifier_step(mlp([784, 1024, 1024, 10], nn.ReLU), 256, 784))
expression("large", "lstm", lambda: lstm_step(32, 4, 256, 512))

# Single kernels.
M = 1 << 20
expression("kernels", "matmul_1024", lambda: lambda a=normal(1024, 1024): a @ a)
expression("kernels", "matmul_f64", lambda: lambda a=normal(512, 512, dtype="float64"): a @ a.T)
expression("kernels", "batched_matmul", lambda: lambda a=normal(64, 64, 64): a @ a)
expression("kernels", "add_16m", lambda: lambda a=normal(16 * M), b=normal(16 * M): a + b)
expression("kernels", "exp_1m", lambda: lambda a=normal(M): a.exp())
expression("kernels", "gelu_1m", lambda: lambda a=normal(M): F.gelu(a))
expression("kernels", "sum_rows", lambda: lambda a=normal(2048, 2048): a.sum(1))
expression("kernels", "sum_columns", lambda: lambda a=normal(2048, 2048): a.sum(0))
expression("kernels", "transpose_copy", lambda: lambda a=normal(2048, 2048): a.T.contiguous())
expression("kernels", "softmax", lambda: lambda a=normal(1024, 1024): a.softmax(-1))
