"""Functions and modules for PyTorch to script and to trace, each with its arguments."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SCRIPTED, TRACED = [], []


def randn(*shape):
    seeded = torch.Generator().manual_seed(len(SCRIPTED) + len(TRACED) + sum(shape))
    return torch.randn(shape, generator=seeded).requires_grad_()


def scripted(*calls):
    def register(function):
        SCRIPTED.extend((function, call) for call in calls)
        return function

    return register


def both(*arguments):
    def register(function):
        SCRIPTED.append((function, arguments))
        TRACED.append((function, arguments))
        return function

    return register


@scripted((randn(3), 5), (randn(3), 0))
def counted_loop(x: Tensor, n: int):
    total, other = x, x * 2
    for i in range(n):
        total, other = other, total * 0.5 + i
    for i in range(n, -3, -2):
        total = total + other * i
    return total, other


@scripted((randn(4), 20), (randn(4), 3))
def break_and_continue(x: Tensor, limit: int):
    steps = 0
    while steps < limit:
        steps += 1
        if steps % 3 == 0:
            continue
        for j in range(4):
            if j > steps:
                break
            x = x * 0.9 + j
        if bool(x.sum() > 30):
            break
    return x, steps


@scripted((randn(2, 3), None, True), (randn(2, 3), randn(3), False), (randn(3), None, False))
def early_return(x: Tensor, bias: Tensor | None, flag: bool):
    if x.dim() != 2:
        return -x
    if bias is not None and not flag:
        return x + bias
    assert x.size(0) > 0, "empty"
    return x.exp() if flag or x.numel() > 9 else x.sin()


@scripted(([randn(2), randn(2), randn(2)],))
def lists(xs: list[Tensor]):
    sizes = [1]
    kept = [x * (i + 1) for i, x in enumerate(xs)]
    for a, b in zip(kept, xs[::-1]):  # noqa: B905
        sizes.append(len(sizes) + a.size(0))
        kept[0] = kept[0] + a * b
    kept += xs[1:]
    kept.insert(1, kept.pop())
    kept.reverse()
    parts = list(xs[0].chunk(2))
    parts.append(kept[-1])
    return torch.stack(kept), torch.cat(parts), sizes, 3 in sizes, max(sizes), sum(sizes)


@scripted(((randn(2), 3), {"a": randn(2), "b": randn(2)}))
def tuples_and_dicts(pair: tuple[Tensor, int], table: dict[str, Tensor]):
    x, n = pair
    made = {"x": x * n}
    for key, value in table.items():
        made[key + "2"] = value + pair[0]
    triple = (x, n, made["a2"])
    return made, triple[1:], "c" in table, f"{n} of {len(made)}".upper(), made.get("z", x)


@scripted((7, 2, 2.5), (-7, 2, -0.5), (7, -3, 0.0), (2**62, 5, 1e300))
def numbers(a: int, b: int, x: float):
    whole = [
        a + b,
        a * b,
        a - b,
        a // b,
        a % b,
        -a,
        abs(a),
        min(a, b),
        a & b,
        a ^ b,
        a >> 1,
        b << 2,
    ]
    real = [a / b, a / x, x * a, x // 2.0, x % 2.0, x % -2.0, x**2, b**2, max(b, x), float(a)]
    real += [math.sqrt(x), math.exp(x), math.log(x), round(x), math.tanh(x)]
    return whole, [str(a), str(a < x), str(a == b)], real, torch.tensor(whole[3:5])


@scripted((randn(2, 3),))
def properties(x: Tensor):
    rows, columns = x.shape
    like = torch.ones([columns, rows], dtype=x.dtype, device=x.device)
    if isinstance(x, Tensor) and x.dtype == torch.float32 and x.device.type == "cpu":
        like = like * float(x.max().item()) + int(x.argmax())
    return x @ like, x.is_floating_point(), x.requires_grad, x.size()[1:], x.stride(0), len(x)


@both(randn(4, 8), randn(4, 2))
def gates(x: Tensor, cell: Tensor):
    i, f, g, o = x.chunk(4, 1)
    cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
    first, rest = x.split([3, 5], 1)
    return o.sigmoid() * cell.tanh(), first.sum(1) - rest.mean(1), x.unbind(0)[2]


@both(randn(4, 5), torch.tensor([2, 0]))
def indexing(x: Tensor, rows: Tensor):
    y = x.clone()
    y[0] = 3
    y[1:, ::2] = x[:-1, 2:] * 2
    y[rows] = y[rows] + 1
    y[y < -0.5] = 0.25
    return y, x[..., None, -1], x[:, rows], x[rows, rows], x[x > 0]


@both(randn(3, 3), randn(3))
def in_place(x: Tensor, y: Tensor):
    z = x * 1
    z += y
    z.mul_(2).sub_(y, alpha=3).clamp_(-2, 2)
    z.t().addcmul_(x, x, value=0.5)
    z.masked_fill_(x > 1, 0.5).unsqueeze_(0)
    mask = x > 0
    mask &= y < 1
    return F.leaky_relu(z, 0.25, inplace=True), mask | (x < -1)


@both(randn(2, 3), torch.tensor([1, 2, 3]), randn())
def promotion(x: Tensor, counts: Tensor, scalar: Tensor):
    mixed = counts * 1.5, counts / 2, counts // 2, scalar * 0.5, 1 - x, 2 / x, x**2, counts % 2
    return mixed, x.double(), counts.to(x), x.to(torch.int32), counts.type_as(x), x.to("cpu")


@both(randn(2, 3))
def factories(x: Tensor):
    n = x.size(1)
    counting = torch.arange(n), torch.arange(1, 7, 2), torch.linspace(0, 1, 3), torch.eye(n)
    filled = torch.zeros(n + 1), torch.full([2, n], 1.5), torch.ones(2, dtype=torch.int16)
    like = torch.zeros_like(x), torch.full_like(x, 2), x.new_ones([n]), x.new_full([1], 4.0)
    return counting, filled, like, x.view(x.size(0) * n, -1), torch.tril_indices(3, 3, -1)


@both(randn(2, 3))
def random_numbers(x: Tensor):
    drawn = torch.rand(3), torch.randn(2, 2), torch.randint(2, 9, [4]), torch.randperm(5)
    more = torch.rand_like(x), torch.randn_like(x), torch.empty(4).uniform_(-1.0, 1.0)
    return drawn, more, torch.empty_like(x).normal_(1.0, 2.0), F.dropout(x, 0.25)


@both(randn(3, 4))
def reductions(x: Tensor):
    values, places = x.max(1)
    spread = x.var(0), x.std(1, unbiased=False), x.var(1, correction=0, keepdim=True), x.std()
    whole = x.sum(dtype=torch.float64), x.mean(), x.prod(), x.norm(), x.cumsum(1), x.logsumexp(0)
    return values, places, spread, whole, x.sort(stable=True, descending=True)[0], x.topk(2)[1]


@both(randn(2, 4, 4), randn(2, 4, 4), randn(2, 4, 4))
def attention(q: Tensor, k: Tensor, v: Tensor):
    scores = q @ k.transpose(-2, -1) / q.size(-1) ** 0.5
    future = torch.ones(4, 4).triu(1).to(torch.bool)
    weights = scores.masked_fill(future, float("-inf")).softmax(-1)
    by_hand = torch.einsum("bij,bjk->bik", weights, v)
    return by_hand, F.scaled_dot_product_attention(q, k, v, is_causal=True)


@both(randn(4, 3), torch.tensor([0, 2, 1, 2]), randn(4, 3).detach().sigmoid())
def losses(x: Tensor, classes: Tensor, target: Tensor):
    return (
        F.cross_entropy(x, classes, label_smoothing=0.125, ignore_index=1),
        F.nll_loss(F.log_softmax(x, 1), classes, target[0], reduction="sum"),
        F.mse_loss(x, target, reduction="none"),
        F.binary_cross_entropy_with_logits(x, target, pos_weight=target[1]),
        F.smooth_l1_loss(x, target, beta=0.5),
        F.kl_div(x, target, reduction="batchmean"),
        F.one_hot(classes, 3),
    )


def mlp(nn):
    return nn.Sequential(
        nn.Linear(3, 8), nn.GELU("tanh"), nn.LayerNorm(8), nn.Dropout(0.25), nn.Linear(8, 4),
        nn.BatchNorm1d(4), nn.ELU(), nn.SiLU(inplace=True), nn.Softplus(), nn.LogSoftmax(1),
    )  # fmt: skip


def convnet():
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1, padding_mode="reflect"), nn.BatchNorm2d(4), nn.ReLU(True),
        nn.MaxPool2d(2), nn.ConvTranspose2d(4, 4, 2, 2, groups=2), nn.GroupNorm(2, 4), nn.ReLU6(),
        nn.AvgPool2d(2), nn.Upsample(scale_factor=1.5), nn.Conv2d(4, 4, 3, padding="same"),
        nn.Upsample(7, mode="bilinear"), nn.Dropout2d(0.25), nn.PixelShuffle(2),
        nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(4, 3),
    )  # fmt: skip


class CellLoop(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.lstm, self.gru = nn.Embedding(5, 3, 1), nn.LSTMCell(3, 4), nn.GRUCell(4, 4)
        self.scale = 0.5

    def forward(self, tokens: Tensor):
        h = c = g = torch.zeros(tokens.size(1), 4)
        for x in self.embed(tokens).unbind(0):
            h, c = self.lstm(x, (h, c))
            g = self.gru(h * self.scale, g)
        return g


def modules():
    """For each name: a module, its arguments, and whether to script it as well as trace it."""
    torch.manual_seed(0)
    sequence = randn(5, 2, 4)
    return {
        "mlp": (mlp(nn), (randn(6, 3),), True),
        "mlp in eval mode": (mlp(nn).eval(), (randn(6, 3),), True),
        "convnet": (convnet(), (randn(2, 2, 8, 8),), True),
        "cells": (CellLoop(), (torch.tensor([[0, 1], [4, 2], [1, 3]]),), True),
        "lstm": (nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True), (sequence,), False),
        "projected lstm": (nn.LSTM(4, 3, bias=False, proj_size=2), (sequence,), False),
        "gru": (nn.GRU(4, 3, 2), (sequence,), False),
        "rnn": (nn.RNN(4, 3, nonlinearity="relu"), (sequence,), False),
        "attention": (
            nn.MultiheadAttention(4, 1),
            (randn(3, 2, 4), sequence, randn(5, 2, 4)),
            False,
        ),
        "transformer": (nn.TransformerEncoderLayer(4, 2, 8, 0.0), (sequence,), False),
    }
