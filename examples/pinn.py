"""Solve a damped oscillator from its equation alone, with a physics-informed network.

ctensor run examples/pinn.py    # writes pinn.png; needs matplotlib
"""

import argparse
import math

import torch
from matplotlib.figure import Figure
from torch import nn

# u'' + 2 DAMPING u' + FREQUENCY² u = 0, from u(0) = 1 and u'(0) = 0.
DAMPING, FREQUENCY = 1.5, 12.0


def exact(t: torch.Tensor) -> torch.Tensor:
    ringing = math.sqrt(FREQUENCY**2 - DAMPING**2)
    return (-DAMPING * t).exp() * ((ringing * t).cos() + DAMPING / ringing * (ringing * t).sin())


def derivative(u: torch.Tensor, t: torch.Tensor) -> torch.Tensor:
    """With `create_graph`, the result can be differentiated again, by `t` or by the weights."""
    return torch.autograd.grad(u.sum(), t, create_graph=True)[0]


def physics_loss(model: nn.Module, t: torch.Tensor) -> torch.Tensor:
    u = model(t)
    speed = derivative(u, t)
    residual = (derivative(speed, t) + 2 * DAMPING * speed) / FREQUENCY**2 + u
    start = (u[0, 0] - 1) ** 2 + (speed[0, 0] / FREQUENCY) ** 2
    return 10 * residual.square().mean() + start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000, help="of Adam, and then of LBFGS")
    parser.add_argument("--plot", default="pinn.png")
    args = parser.parse_args()

    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1)
    )
    t = torch.linspace(0, 1, 100).unsqueeze(1).requires_grad_()

    def evaluate() -> torch.Tensor:
        model.zero_grad()
        loss = physics_loss(model, t)
        loss.backward()
        return loss

    adam = torch.optim.Adam(model.parameters(), lr=1e-2)
    for _ in range(args.steps):
        adam.step(evaluate)
    polish = torch.optim.LBFGS(
        model.parameters(), max_iter=args.steps, history_size=20, line_search_fn="strong_wolfe"
    )
    polish.step(evaluate)

    times = t.detach()
    with torch.no_grad():
        learned = model(times)
    print(f"largest error: {(learned - exact(times)).abs().max():.4f}")
    figure = Figure(figsize=(6, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(times, exact(times), color="0.75", linewidth=5, label="exact")
    axes.plot(times, learned, label="network")
    axes.set(xlabel="t", ylabel="u")
    axes.legend()
    figure.savefig(args.plot)


if __name__ == "__main__":
    main()
