"""Losses that measure how badly a distribution, given by `input`, explains the target."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Sequence

from ctensor._core import Tensor
from ctensor.nn.functional._reduction import chosen, loss, reduced
from ctensor.ops import cat, logaddexp, stack, xlogy
from ctensor.ops._requirements import may_be_any, require_now
from ctensor.ops._types import Operand
from ctensor.ops.copies import floating, narrowed, roomy, widened
from ctensor.ops.ranges import positions

__all__ = ["ctc_loss", "gaussian_nll_loss", "kl_div", "poisson_nll_loss"]

Lengths = Tensor | Sequence[int] | int

# Stands for the logarithm of 0, at which logaddexp has no gradient.
_IMPOSSIBLE = -1e30


@loss
def kl_div(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean", log_target: bool = False,
) -> Tensor:  # fmt: skip
    """`target * (log(target) - input)`. The reduction "batchmean" gives the divergence of a row."""
    reduction = chosen(size_average, reduce, reduction)
    if reduction == "mean":
        message = (
            "reduction='mean' divides by every element: the divergence of a row is 'batchmean'"
        )
        warnings.warn(message, stacklevel=2)
    log_q, p = roomy(input), roomy(target)
    losses = p.exp() * (p - log_q) if log_target else xlogy(p, p) - p * log_q
    if reduction == "batchmean":
        return narrowed(losses.sum() / (input.size(0) if input.ndim else 1), input, target)
    return narrowed(reduced(losses, reduction), input, target)


@loss
def poisson_nll_loss(
    input: Tensor, target: Tensor, log_input: bool = True, full: bool = False,
    size_average: bool | None = None, eps: float = 1e-8, reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """Minus the log-probability of a count. `full` adds Stirling's estimate of `log(target!)`."""
    rate, count = roomy(input), roomy(target)
    losses = rate.exp() - count * rate if log_input else rate - count * (rate + eps).log()
    if full:
        count = count.masked_fill(target <= 1, 1)
        stirling = count * count.log() - count + (2 * math.pi * count).log() / 2
        losses = losses + stirling.masked_fill(target <= 1, 0)
    return narrowed(reduced(losses, chosen(size_average, reduce, reduction)), input, target)


@loss
def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Operand, full: bool = False, eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """Minus the log-density of a normal distribution, whose constant is included only if `full`.

    A negative `var` is refused on the CPU. A GPU is not waited for, so there the loss is NaN.
    """
    operands = [x for x in (input, target, var) if isinstance(x, Tensor)]
    error = floating(roomy(input) - roomy(target))
    var = widened(var) if isinstance(var, Tensor) else error.new_full((1,) * input.ndim, float(var))
    if var.ndim < input.ndim and var.shape == input.shape[:-1]:
        var = var.unsqueeze(-1)
    if var.ndim != input.ndim or any(var.size(i) not in (1, n) for i, n in enumerate(input.shape)):
        raise ValueError(
            f"a var of shape {list(var.shape)} does not fit an input of shape {list(input.shape)}"
        )
    is_negative = var < 0
    if var.is_cpu and may_be_any(is_negative):
        require_now(~is_negative, "var has negative entries", ValueError)
    # The gradient passes through the floor, so that a variance under it can still grow.
    var = var.detach().clamp_min(eps).masked_fill(is_negative, math.nan) + (var - var.detach())
    losses = (var.log() + error.square() / var) / 2
    losses = losses + math.log(2 * math.pi) / 2 if full else losses
    return narrowed(reduced(losses, reduction), *operands)


def _listed(name: str, lengths: Lengths, count: int, most: int) -> list[int]:
    given = lengths.reshape(-1).tolist() if isinstance(lengths, Tensor) else lengths
    listed = [operator.index(n) for n in (given if isinstance(given, Sequence) else [given])]
    if len(listed) != count or not all(0 <= n <= most for n in listed):
        raise RuntimeError(f"{name} must be {count} numbers from 0 to {most}, but are {listed}")
    return listed


def _with_blanks(targets: Tensor, lengths: list[int], blank: int) -> Tensor:
    """One row for each sequence, with a blank on either side of each label, and blanks as padding."""
    rows = targets.unbind() if targets.ndim == 2 else targets.split(lengths)
    states = targets.new_full((len(lengths), 2 * max(lengths) + 1), blank)
    for i, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        states[i, 1 : 2 * length : 2] = row[:length]
    return states


def _reached(emissions: Tensor, states: Tensor) -> Tensor:
    """The log-probability of being in each state after each number of steps, from none on."""
    wall = emissions.new_full((states.size(0), 2), _IMPOSSIBLE)
    # A path may skip the blank between two labels, but only if they differ.
    earlier = cat([states[:, :1], states[:, :1], states], 1)[:, :-2]
    no_skip = (states == earlier) | (positions(states.size(1), states) % 2 == 0)
    history = [emissions.new_full(states.shape, _IMPOSSIBLE)]
    history[0][:, 0] = 0
    for emitted in emissions.unbind():
        before = cat([wall, history[-1]], 1)
        skipping = before[:, :-2].masked_fill(no_skip, _IMPOSSIBLE)
        history.append(logaddexp(logaddexp(history[-1], before[:, 1:-1]), skipping) + emitted)
    return stack(history)


@loss
def ctc_loss(
    log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths,
    blank: int = 0, reduction: str = "mean", zero_infinity: bool = False,
) -> Tensor:  # fmt: skip
    """Minus the log-probability of all the paths through `log_probs` that spell the targets.

    `log_probs` is (steps, batch, classes). `targets` are padded rows, or else joined end to end.
    """
    if log_probs.ndim == 2:
        rest = input_lengths, target_lengths, blank, reduction, zero_infinity
        return ctc_loss(log_probs.unsqueeze(1), targets.reshape(1, -1), *rest).squeeze(0)
    if log_probs.ndim != 3 or targets.ndim not in (1, 2) or log_probs.numel() == 0:
        raise RuntimeError(
            "ctc_loss needs log_probs of (steps, batch, classes) and targets of one or two dims, "
            f"but their shapes are {list(log_probs.shape)} and {list(targets.shape)}"
        )
    steps, batch, classes = log_probs.shape
    if not 0 <= blank < classes:
        raise RuntimeError(f"blank must be one of the {classes} classes, but is {blank}")
    durations = _listed("input_lengths", input_lengths, batch, steps)
    lengths = _listed("target_lengths", target_lengths, batch, targets.size(-1))
    states = _with_blanks(targets.long(), lengths, blank).to(log_probs.device)
    emissions = widened(log_probs).gather(2, states.expand(steps, *states.shape))
    reached = _reached(emissions.clamp_min(_IMPOSSIBLE), states)

    # A path ends on the last label, or on the blank after it.
    sequences, labels = positions(batch, states), states.new_tensor(lengths)
    last = reached[states.new_tensor(durations), sequences]
    on_label = last[sequences, 2 * labels - 1].masked_fill(labels == 0, _IMPOSSIBLE)
    losses = -logaddexp(last[sequences, 2 * labels], on_label)
    losses = losses.masked_fill(losses > -_IMPOSSIBLE / 2, 0 if zero_infinity else math.inf)
    losses = losses / labels.clamp_min(1) if reduction == "mean" else losses
    return reduced(losses, reduction).to(log_probs.dtype)
