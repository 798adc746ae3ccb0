"""The four programs on which each tool of `ctensor.explain` is tested.

Each runs a seeded forward pass, and returns its loss and its leaves by name.
"""

import ctensor as ct
from ctensor import nn
from ctensor.nn import functional as F


def scalar_expression():
    x = ct.tensor(2.0, requires_grad=True)
    w = ct.tensor(-3.0, requires_grad=True)
    b = ct.tensor(6.5, requires_grad=True)
    y = ct.tanh(x * w + b)
    loss = y * y
    return loss, {"x": x, "w": w, "b": b}


def view_written_in_place():
    x = ct.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], requires_grad=True)
    scale = ct.tensor([10.0, 20.0, 30.0], requires_grad=True)
    base = x.clone()
    row = base[0]
    row.mul_(scale)
    loss = base.sum() + row[1]
    return loss, {"x": x, "scale": scale}


class Cube(ct.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.save_for_backward(x)
        ctx.factor = factor
        return factor * x**3

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * ctx.factor * 3 * x**2, None


def custom_function():
    x = ct.tensor([1.0, 2.0, 3.0], requires_grad=True)
    loss = Cube.apply(x, 2.0).sum()
    return loss, {"x": x}


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        batch, length, width = x.shape
        parts = self.qkv(self.norm1(x)).split(width, dim=2)
        q, k, v = (part.view(batch, length, self.heads, -1).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.proj(mixed.transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(self.norm2(x))


class Transformer(nn.Module):
    def __init__(self, vocabulary=11, length=8, width=16, heads=2, depth=2):
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.positions = nn.Embedding(length, width)
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(depth))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocabulary)

    def forward(self, tokens):
        x = self.tokens(tokens) + self.positions(ct.arange(tokens.shape[1]))
        for block in self.blocks:
            x = block(x)
        return self.head(self.norm(x))


def next_token_loss(model):
    text = ct.randint(11, (2, 9))
    logits = model(text[:, :-1])
    return F.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())


def small_transformer():
    ct.manual_seed(0)
    model = Transformer()
    return next_token_loss(model), dict(model.named_parameters())


PROGRAMS = [scalar_expression, view_written_in_place, custom_function, small_transformer]
