"""Softmax, and the cross-entropy loss that is built on it."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.dtypes import DType
from ctensor.ops import _softmax
from ctensor.ops._declare import INTERNAL, composite, primitive


@primitive(
    _softmax.along_a_dim("softmax"),
    input=lambda grad, result, dim: softmax_backward(grad, result, dim),
    tangent={"input": lambda tangent, result, dim: softmax_backward(tangent, result, dim)},
)
def softmax(input: Tensor, dim: int) -> Tensor:
    """`exp(input)`, scaled to add up to 1 along a dim. `dtype=` converts the input first."""


@composite(overload_of=softmax)
def softmax_as(input: Tensor, dim: int, dtype: DType | None) -> Tensor:
    """Convert, then take the softmax."""
    return softmax(input.to(dtype), dim)


@primitive(
    _softmax.along_a_dim("softmax_backward"),
    upstream=lambda grad, output, dim: softmax_backward(grad, output, dim),
    output=lambda grad, upstream, output, dim: (
        grad * (upstream - (upstream * output).sum(dim, True))
        - upstream * (grad * output).sum(dim, True)
    ),
    forms=INTERNAL,
    tangent={
        "upstream": lambda tangent, output, dim: softmax_backward(tangent, output, dim),
        "output": lambda tangent, upstream, output, dim: (
            tangent * (upstream - (upstream * output).sum(dim, True))
            - output * (upstream * tangent).sum(dim, True)
        ),
    },
)
def softmax_backward(upstream: Tensor, output: Tensor, dim: int) -> Tensor:
    """`output * (upstream - sum(upstream * output))`."""


@primitive(
    _softmax.along_a_dim("log_softmax"),
    input=lambda grad, result, dim: log_softmax_backward(grad, result, dim),
    tangent={
        "input": lambda tangent, result, dim: tangent - (tangent * result.exp()).sum(dim, True)
    },
)
def log_softmax(input: Tensor, dim: int) -> Tensor:
    """The logarithm of `softmax`, computed without underflow. `dtype=` converts the input first."""


@composite(overload_of=log_softmax)
def log_softmax_as(input: Tensor, dim: int, dtype: DType | None) -> Tensor:
    """Convert, then take the log-softmax."""
    return log_softmax(input.to(dtype), dim)


@primitive(
    _softmax.along_a_dim("log_softmax_backward"),
    upstream=lambda grad, output, dim: grad - (grad * output.exp()).sum(dim, True),
    output=lambda grad, upstream, output, dim: -grad * output.exp() * upstream.sum(dim, True),
    forms=INTERNAL,
    tangent={
        "upstream": lambda tangent, output, dim: log_softmax_backward(tangent, output, dim),
        "output": lambda tangent, upstream, output, dim: (
            -tangent * output.exp() * upstream.sum(dim, True)
        ),
    },
)
def log_softmax_backward(upstream: Tensor, output: Tensor, dim: int) -> Tensor:
    """`upstream - exp(output) * sum(upstream)`."""


def _cross_entropy_tangent(
    tangent: Tensor, result: Tensor, input: Tensor, target: Tensor, weight: Tensor | None,
    reduction: str, ignore_index: int,
) -> Tensor:  # fmt: skip
    by_row = _by_upstream(tangent, result, input, target, weight, reduction, ignore_index)
    return by_row.sum_to_size(result.shape)


@primitive(
    _softmax.cross_entropy,
    input=lambda grad, input, target, weight, reduction, ignore_index: cross_entropy_backward(
        grad, input, target, weight, reduction, ignore_index
    ),
    forms=INTERNAL,
    node="NllLossBackward0",
    tangent={"input": _cross_entropy_tangent},
)
def cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: str, ignore_index: int
) -> Tensor:
    """`-log_softmax(input)` at each row's target class, weighted and reduced."""


def target_weights(
    like: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int
) -> Tensor:
    """How much each target counts: its class's weight, or 0 if it is ignored."""
    counted = target != ignore_index
    if weight is None:
        return counted.to(like.dtype)
    return weight.take(target * counted).masked_fill(~counted, 0)


def _by_upstream(
    grad: Tensor, upstream: Tensor, input: Tensor, target: Tensor, weight: Tensor | None,
    reduction: str, ignore_index: int,
) -> Tensor:  # fmt: skip
    ones = upstream.new_ones(upstream.shape)
    slopes = cross_entropy_backward(ones, input, target, weight, reduction, ignore_index)
    return (grad * slopes).sum(1)


def _by_logits(
    grad: Tensor, upstream: Tensor, input: Tensor, target: Tensor, weight: Tensor | None,
    reduction: str, ignore_index: int,
) -> Tensor:  # fmt: skip
    weights = target_weights(input, target, weight, ignore_index)
    if reduction == "mean":
        weights = (weights / weights.sum()).masked_fill(target == ignore_index, 0)
    return (upstream * weights).unsqueeze(1) * softmax_backward(grad, softmax(input, 1), 1)


@primitive(
    _softmax.cross_entropy_backward,
    upstream=_by_upstream,
    input=_by_logits,
    forms=INTERNAL,
    tangent={
        "upstream": lambda tangent, input, target, weight, reduction, ignore_index: (
            cross_entropy_backward(tangent, input, target, weight, reduction, ignore_index)
        ),
        "input": _by_logits,
    },
)
def cross_entropy_backward(
    upstream: Tensor, input: Tensor, target: Tensor, weight: Tensor | None, reduction: str,
    ignore_index: int,
) -> Tensor:  # fmt: skip
    """`upstream * (softmax(input) - one_hot(target))`, with each row's share of the loss."""
