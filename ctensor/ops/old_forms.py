"""Spellings of arithmetic that PyTorch keeps for older programs."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.ops._declare import FUNCTION, METHODS, attach, composite, export
from ctensor.ops._types import Number, Operand
from ctensor.ops.arithmetic import add, addcdiv, addcmul, sub
from ctensor.ops.products import addmm

attach("__div__", METHODS["__truediv__"])
attach("__rdiv__", METHODS["__rtruediv__"])


@composite(overload_of=add)
def add_factor_first(input: Tensor, alpha: Number, other: Tensor) -> Tensor:
    """`add(input, other, alpha=alpha)`."""
    return add(input, other, alpha=alpha)  # type: ignore[call-arg]


@composite(overload_of=sub)
def sub_factor_first(input: Tensor, alpha: Number, other: Tensor) -> Tensor:
    """`sub(input, other, alpha=alpha)`."""
    return sub(input, other, alpha=alpha)  # type: ignore[call-arg]


@composite(overload_of=addcmul)
def addcmul_factor_first(input: Tensor, value: Number, tensor1: Tensor, tensor2: Tensor) -> Tensor:
    """`addcmul(input, tensor1, tensor2, value=value)`."""
    return addcmul(input, tensor1, tensor2, value=value)


@composite(overload_of=addcdiv)
def addcdiv_factor_first(input: Tensor, value: Number, tensor1: Tensor, tensor2: Tensor) -> Tensor:
    """`addcdiv(input, tensor1, tensor2, value=value)`."""
    return addcdiv(input, tensor1, tensor2, value=value)


@composite(overload_of=addmm)
def addmm_factors_first(
    input: Tensor, beta: Number, alpha: Number, mat1: Tensor, mat2: Tensor
) -> Tensor:
    """`addmm(input, mat1, mat2, beta=beta, alpha=alpha)`."""
    return addmm(input, mat1, mat2, beta=beta, alpha=alpha)


@composite(forms=FUNCTION)
def rsub(input: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor:
    """`other - alpha * input`."""
    return sub(other, input, alpha=alpha)  # type: ignore[call-arg]


@export
def fill(input: Tensor, value: Operand) -> Tensor:
    """A tensor like `input`, of one value."""
    return input.clone().fill_(value)


@export
def clamp_(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """`input.clamp_(min, max)`."""
    return input.clamp_(min, max)


@export
def relu_(input: Tensor) -> Tensor:
    """`input.relu_()`."""
    return input.relu_()
