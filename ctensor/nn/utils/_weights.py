"""The formulas behind both spellings of `weight_norm` and of `spectral_norm`."""

from __future__ import annotations

from typing import TypeVar

from ctensor._core import Tensor
from ctensor.nn.modules.conv import ConvTranspose1d, ConvTranspose2d, ConvTranspose3d
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter

M = TypeVar("M", bound=Module)
Hook = TypeVar("Hook")


def lengths(weight: Tensor, dim: int) -> Tensor:
    """The norm of each slice along `dim`, ready to broadcast. -1 takes the whole as one slice."""
    if dim == -1:
        return weight.norm()
    others = list(range(weight.ndim))
    del others[dim]
    return weight.norm(2, others, keepdim=True) if others else weight.abs()


def with_lengths(direction: Tensor, length: Tensor, dim: int) -> Tensor:
    return direction * (length / lengths(direction, dim))


def output_dim(module: Module, dim: int | None) -> int:
    if dim is not None:
        return dim
    return 1 if isinstance(module, ConvTranspose1d | ConvTranspose2d | ConvTranspose3d) else 0


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def unit(vector: Tensor, eps: float) -> Tensor:
    return vector / vector.norm().clamp(min=eps)


def random_vectors(matrix: Tensor, eps: float) -> list[Tensor]:
    """First guesses at the left and right singular vectors."""
    return [unit(matrix.new_empty(size).normal_(), eps) for size in matrix.shape]


def check_iterations(count: int) -> None:
    if count <= 0:
        raise ValueError(f"Expected n_power_iterations to be positive, but got {count}")


def iterate(matrix: Tensor, left: Tensor, right: Tensor, count: int, eps: float) -> None:
    """Bring the vectors nearer to the first singular pair, in place, starting with `left`."""
    matrix = matrix.detach()
    for _ in range(count):
        left.copy_(unit(matrix @ right, eps))
        right.copy_(unit(matrix.T @ left, eps))


def singular_value(matrix: Tensor, left: Tensor, right: Tensor) -> Tensor:
    # The vectors are copied, since another forward pass may write them before the backward pass.
    return left.clone().dot(matrix @ right.clone())


def pop_hook(module: Module, kind: type[Hook], name: str) -> Hook:
    """Remove the forward pre-hook of that kind which computes `name`."""
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, kind) and vars(hook)["name"] == name:
            del module._forward_pre_hooks[key]
            return hook
    raise ValueError(f"{kind.__name__} of '{name}' not found in {module}")


def own_parameter(module: Module, name: str) -> Parameter:
    parameter = module._parameters.get(name)
    if parameter is None:
        raise RuntimeError(f"'{name}' is not a parameter, or is already computed by a hook")
    return parameter
