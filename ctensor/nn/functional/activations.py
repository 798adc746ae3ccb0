"""Nonlinearities."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from ctensor._core import Tensor
from ctensor.dtypes import DType, uint8
from ctensor.ops import activations, empty_like, rectifiers
from ctensor.ops._declare import op_of
from ctensor.ops.activations import sigmoid, tanh
from ctensor.ops.copies import narrowed, roomy, widened
from ctensor.ops.rectifiers import hardshrink, prelu

__all__ = [
    "celu", "celu_", "elu", "elu_", "gelu", "glu", "gumbel_softmax", "hardshrink", "hardsigmoid",
    "hardswish", "hardtanh", "hardtanh_", "leaky_relu", "leaky_relu_", "log_softmax", "logsigmoid",
    "mish", "prelu", "relu", "relu6", "relu_", "rrelu", "rrelu_", "selu", "selu_", "sigmoid", "silu",
    "softmax", "softmin", "softplus", "softshrink", "softsign", "tanh", "tanhshrink", "threshold",
    "threshold_",
]  # fmt: skip


def _apply(function: Callable[..., Tensor], inplace: bool, *args: object) -> Tensor:
    return cast(Tensor, op_of(function).call(args, inplace))


def _in_place_form(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def form(*args: object, **kwargs: object) -> Tensor:
        return function(*args, **kwargs, inplace=True)

    form.__name__ = form.__qualname__ = f"{function.__name__}_"
    form.__doc__ = f"`{function.__name__}`, in place."
    return form


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(input, 0)`."""
    return input.relu_() if inplace else activations.relu(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`input` where it is positive, else `negative_slope * input`."""
    return _apply(activations.leaky_relu, inplace, input, negative_slope)


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """`leaky_relu` with a slope between the bounds: random in `training`, and otherwise halfway."""
    if lower > upper:
        raise RuntimeError(f"rrelu's lower bound {lower} is above its upper bound {upper}")
    if not training:
        return leaky_relu(input, (lower + upper) / 2, inplace)
    slopes = empty_like(input).uniform_(lower, upper)
    return _apply(rectifiers.leaky_relu_by, inplace, input, slopes)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, else `alpha * expm1(input)`."""
    return _apply(rectifiers.elu, inplace, input, alpha, 1.0)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, scaled so that a standard normal input keeps its mean and variance."""
    return _apply(rectifiers.selu, inplace, input)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, else `alpha * expm1(input / alpha)`."""
    return _apply(rectifiers.celu, inplace, input, alpha)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """`input`, kept between the bounds."""
    if min_val > max_val:
        raise ValueError(f"min_val ({min_val}) cannot be greater than max_val ({max_val})")
    if input.dtype is uint8 and min_val < 0:
        raise RuntimeError(
            f"hardtanh of uint8 cannot have a negative bound, but min_val is {min_val}"
        )
    return _apply(rectifiers.hardtanh, inplace, input, min_val, max_val)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """`input`, kept between 0 and 6."""
    return _apply(rectifiers.hardtanh, inplace, input, 0, 6)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """A straight ramp from 0 at -3 to 1 at 3."""
    return _apply(rectifiers.hardsigmoid, inplace, input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return _apply(rectifiers.hardswish, inplace, input)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`input` where it is above `threshold`, else `value`."""
    return _apply(rectifiers.threshold, inplace, input, threshold, value)


relu_ = _in_place_form(relu)
leaky_relu_ = _in_place_form(leaky_relu)
rrelu_ = _in_place_form(rrelu)
elu_ = _in_place_form(elu)
selu_ = _in_place_form(selu)
celu_ = _in_place_form(celu)
hardtanh_ = _in_place_form(hardtanh)
threshold_ = _in_place_form(threshold)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """`input` times the standard normal distribution function, or its "tanh" approximation."""
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"approximate must be either 'none' or 'tanh', not {approximate!r}")
    return activations.gelu(input) if approximate == "none" else activations.gelu_tanh(input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    return _apply(activations.silu, inplace, input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return _apply(rectifiers.mish, inplace, input)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half of `input` along `dim`, times the sigmoid of the second half."""
    if input.ndim == 0 or input.size(dim) % 2:
        raise RuntimeError(f"glu cannot halve dim {dim} of the shape {list(input.shape)}")
    value, gate = input.chunk(2, dim)
    return value * sigmoid(gate)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * input)) / beta`, or `input` itself once `beta * input` passes `threshold`."""
    return activations.softplus(input, beta, threshold)


def logsigmoid(input: Tensor) -> Tensor:
    """`log(sigmoid(input))`, accurate at both ends."""
    return activations.log_sigmoid(input)


def softsign(input: Tensor) -> Tensor:
    """`input / (1 + |input|)`."""
    wide = roomy(input)
    return narrowed(wide / (wide.abs() + 1), input)


def tanhshrink(input: Tensor) -> Tensor:
    """`input - tanh(input)`."""
    wide = widened(input)
    return narrowed(wide - tanh(wide), input)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """`input`, moved `lambd` towards zero but not past it."""
    if not lambd >= 0:
        raise RuntimeError(f"lambd must be at least zero, but is {lambd}")
    return input - input.clamp(-lambd, lambd)


def _class_dim(input: Tensor, dim: int | None) -> int:
    """Given no dim, PyTorch guesses whether there is a batch dim from the rank."""
    return int(input.ndim not in (0, 1, 3)) if dim is None else dim


# `_stacklevel` only places a warning in PyTorch, but callers pass `dtype` after it.
def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    """`exp(input)`, scaled to add up to 1 along a dim."""
    return _converted(input, _stacklevel, dtype).softmax(_class_dim(input, dim))


def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    """`softmax(-input)`."""
    return softmax(-_converted(input, _stacklevel, dtype), dim)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: DType | None = None
) -> Tensor:
    """The logarithm of `softmax`, computed without underflow."""
    return _converted(input, _stacklevel, dtype).log_softmax(_class_dim(input, dim))


def _converted(input: Tensor, stacklevel: int, dtype: DType | None) -> Tensor:
    if not isinstance(stacklevel, int):
        raise TypeError(f"_stacklevel must be an int, not {stacklevel!r}: give a dtype as dtype=")
    return input if dtype is None else input.to(dtype)


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A random class, as a one-hot vector softened by the temperature `tau`.

    If `hard`, the value is exactly one-hot and only the gradient is soft. `eps` has no effect.
    """
    noise = widened(logits.new_empty(logits.shape)).exponential_().log()
    soft = ((logits - noise) / tau).softmax(dim).to(logits.dtype)
    if not hard:
        return soft
    one_hot = soft.new_zeros(soft.shape).scatter_(dim, soft.argmax(dim, True), 1)
    return one_hot + (soft - soft.detach())
