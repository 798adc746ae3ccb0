"""A model's parameters as one flat vector, and back."""

from __future__ import annotations

from collections.abc import Iterable

from ctensor import ops
from ctensor._core import Tensor

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The elements of all the parameters, end to end."""
    return ops.cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter share the memory of its piece of `vec`."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"expected a Tensor, but got {type(vec).__name__}")
    parameters = list(parameters)
    sizes = [parameter.numel() for parameter in parameters]
    if vec.numel() < sum(sizes):
        raise RuntimeError(
            f"the parameters have {sum(sizes)} elements, but the vector has only {vec.numel()}"
        )
    pieces = vec.detach().reshape(-1)[: sum(sizes)].split(sizes)
    for parameter, piece in zip(parameters, pieces, strict=True):
        parameter.data = piece.view_as(parameter)
