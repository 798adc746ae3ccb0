"""Keeping a weight's largest singular value at 1, by a hook: see also `parametrizations`."""

from __future__ import annotations

from typing import Any, cast

from ctensor._core import Tensor
from ctensor.nn.modules._hooks import WeightHook
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter
from ctensor.nn.utils import _weights
from ctensor.nn.utils._weights import M

__all__ = ["SpectralNorm", "remove_spectral_norm", "spectral_norm"]


class SpectralNorm(WeightHook):
    """The hook that computes the weight before each call."""

    def __init__(
        self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        _weights.check_iterations(n_power_iterations)
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def compute_weight(self, module: Module, do_power_iteration: bool) -> Tensor:
        weight, u, v = (getattr(module, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        matrix = _weights.as_matrix(weight, self.dim)
        if do_power_iteration:
            _weights.iterate(matrix.T, v, u, self.n_power_iterations, self.eps)
        return cast(Tensor, weight) / _weights.singular_value(matrix, u, v)

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))


class SpectralNormStateDictHook:
    """Marks a state dict, without which PyTorch would look in it for an older set of keys."""

    def __init__(self, fn: SpectralNorm) -> None:
        self.fn = fn

    def __call__(
        self, module: Module, state: object, prefix: str, metadata: dict[str, Any]
    ) -> None:
        metadata.setdefault("spectral_norm", {})[f"{self.fn.name}.version"] = 1


def spectral_norm(
    module: M,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> M:
    """Replace a parameter by `name_orig` divided by an estimate of its largest singular value.

    Each call in training improves the estimate. `dim` is that of the layer's outputs.
    """
    hook = SpectralNorm(name, n_power_iterations, _weights.output_dim(module, dim), eps)
    weight = _weights.own_parameter(module, name)
    u, v = _weights.random_vectors(_weights.as_matrix(weight, hook.dim), eps)
    module.register_parameter(f"{name}_orig", weight)
    module.register_buffer(f"{name}_u", u)
    module.register_buffer(f"{name}_v", v)
    delattr(module, name)
    # An initialiser that is applied later to the old name still reaches the parameter's memory.
    setattr(module, name, weight.detach())
    module.register_forward_pre_hook(hook)
    module.register_state_dict_post_hook(SpectralNormStateDictHook(hook))
    return module


def remove_spectral_norm(module: M, name: str = "weight") -> M:
    """Make the weight a single parameter again, with its present value."""
    hook = _weights.pop_hook(module, SpectralNorm, name)
    weight = hook.compute_weight(module, do_power_iteration=False)
    for suffix in ("_orig", "_u", "_v"):
        delattr(module, name + suffix)
    marks = module._own_table("_state_dict_hooks")
    for key in [key for key, mark in marks.items() if getattr(mark, "fn", None) is hook]:
        del marks[key]
    setattr(module, name, Parameter(weight.detach()))
    return module
