"""The hot losses that are minus a log-probability, each with its fused backward op."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.ops import _softmax
from ctensor.ops._declare import INTERNAL, LINEAR, pointwise, primitive
from ctensor.ops._types import Operand
from ctensor.ops.activations import log_sigmoid, sigmoid
from ctensor.ops.copies import widened


@primitive(
    _softmax.nll_loss,
    input=lambda grad, input_shape, target, weight, reduction, ignore_index: nll_loss_backward(
        grad, input_shape[1], target, weight, reduction, ignore_index
    ),
    tangent=LINEAR,
    forms=INTERNAL,
)
def nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None, reduction: str, ignore_index: int
) -> Tensor:
    """`-input` at each row's target class, weighted and reduced."""


@primitive(
    _softmax.nll_loss_backward,
    upstream=lambda grad, target, weight, reduction, ignore_index: nll_loss(
        grad, target, weight, reduction, ignore_index
    ),
    tangent=LINEAR,
    forms=INTERNAL,
)
def nll_loss_backward(
    upstream: Tensor, classes: int, target: Tensor, weight: Tensor | None, reduction: str,
    ignore_index: int,
) -> Tensor:  # fmt: skip
    """`-upstream * one_hot(target)`, with each row's share of the loss."""


@pointwise(
    input=lambda grad, input, target: log_loss_backward(grad, input, target),
    target=lambda grad, input: -grad * input.logit(),
    forms=INTERNAL,
    node="BinaryCrossEntropyBackward0",
)
def log_loss(input: Tensor, target: Tensor) -> Tensor:
    """The cross-entropy of two probabilities, or NaN if either is none. No logarithm is under -100."""


def _variance(p: Tensor) -> Tensor:
    return (widened(p) * (1 - p)).clamp_min(1e-12)


@pointwise(
    upstream=lambda grad, input, target: log_loss_backward(grad, input, target),
    input=lambda grad, upstream, input, target: (
        grad * upstream * (input * (input - 2 * target) + target) / _variance(input).square()
    ),
    target=lambda grad, upstream, input: -grad * upstream / _variance(input),
    forms=INTERNAL,
)
def log_loss_backward(upstream: Tensor, input: Tensor, target: Tensor) -> Tensor:
    """`upstream * (input - target) / (input * (1 - input))`, with the divisor at least 1e-12."""


@pointwise(
    input=lambda grad, input, target, boost: logistic_loss_backward(grad, input, target, boost),
    target=lambda grad, input, boost: grad * (log_sigmoid(-input) - boost * log_sigmoid(input)),
    boost=lambda grad, input, target: -grad * target * log_sigmoid(input),
    forms=INTERNAL,
    node="BinaryCrossEntropyWithLogitsBackward0",
)
def logistic_loss(input: Tensor, target: Tensor, boost: Operand) -> Tensor:
    """`log_loss(sigmoid(input), target)`, in which a positive answer counts `boost` times."""


@pointwise(
    upstream=lambda grad, input, target, boost: logistic_loss_backward(grad, input, target, boost),
    input=lambda grad, upstream, input, target, boost: (
        grad * upstream * (1 + target * (boost - 1)) * sigmoid(input) * sigmoid(-input)
    ),
    target=lambda grad, upstream, input, boost: (
        -grad * upstream * (sigmoid(input) + boost * sigmoid(-input))
    ),
    boost=lambda grad, upstream, input, target: -grad * upstream * target * sigmoid(-input),
    forms=INTERNAL,
)
def logistic_loss_backward(
    upstream: Tensor, input: Tensor, target: Tensor, boost: Operand
) -> Tensor:
    """`upstream` times the slope of `logistic_loss`."""
