"""Limiting the size of gradients, in place.

No value is read back, so on a GPU nothing waits. `foreach` is a hint that changes nothing.
"""

from __future__ import annotations

import warnings
from collections.abc import Generator, Iterable

from ctensor import ops
from ctensor._core import Tensor
from ctensor.grad_mode import no_grad
from ctensor.ops._requirements import require_now

__all__ = ["clip_grad_norm_", "clip_grad_value_", "clip_grads_with_norm_", "get_total_norm"]

Tensors = Tensor | Iterable[Tensor]


@no_grad()
def get_total_norm(
    tensors: Tensors,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The norm of all the elements of `tensors`, taken as one vector."""
    order = float(norm_type)
    norms = [_elements(tensor).norm(order) for tensor in _listed(tensors)]
    if not norms:
        return ops.zeros(())
    device = norms[0].device
    total = ops.stack([norm.to(device) for norm in norms]).norm(order)
    if error_if_nonfinite:
        require_now(
            total.isfinite(),
            f"The total norm of order {order} for gradients from `parameters` is non-finite, so "
            "it cannot be clipped. Pass error_if_nonfinite=False to scale by it all the same.",
        )
    return total


def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale the gradients, whose norm is `total_norm`, so that it is at most `max_norm`."""
    _scale_down(_gradients(parameters), max_norm, total_norm)


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`. Returns the old norm."""
    listed = _listed(parameters)
    if not listed and isinstance(parameters, Generator):
        warnings.warn("`parameters` is an empty generator, so nothing is clipped", stacklevel=2)
    gradients = _gradients(listed)
    total_norm = get_total_norm(gradients, norm_type, error_if_nonfinite)
    _scale_down(gradients, max_norm, total_norm)
    return total_norm


@no_grad()
def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamp every element of the gradients between `-clip_value` and `clip_value`."""
    limit = float(clip_value)
    for gradient in _gradients(parameters):
        gradient.clamp_(-limit, limit)


@no_grad()
def _scale_down(gradients: list[Tensor], max_norm: float, total_norm: Tensor) -> None:
    # Multiplying by 1 is cheaper than waiting for a GPU to say that there is no need.
    factor = (float(max_norm) / (total_norm + 1e-6)).clamp(max=1.0)
    for gradient in gradients:
        gradient.mul_(factor.to(gradient.device))


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: Tensors) -> list[Tensor]:
    return [grad for parameter in _listed(parameters) if (grad := parameter.grad) is not None]


def _elements(tensor: Tensor) -> Tensor:
    return tensor.coalesce().values() if tensor.is_sparse else tensor
