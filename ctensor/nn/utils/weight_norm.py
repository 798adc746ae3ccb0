"""Learning a weight's lengths and directions apart, by a hook: see also `parametrizations`."""

from __future__ import annotations

from ctensor._core import Tensor
from ctensor.nn.modules._hooks import WeightHook
from ctensor.nn.modules.module import Module
from ctensor.nn.parameter import Parameter
from ctensor.nn.utils._weights import M, lengths, own_parameter, pop_hook, with_lengths

__all__ = ["WeightNorm", "remove_weight_norm", "weight_norm"]


class WeightNorm(WeightHook):
    """The hook that computes the weight before each call."""

    def __init__(self, name: str, dim: int | None) -> None:
        self.name = name
        self.dim = -1 if dim is None else dim

    def compute_weight(self, module: Module) -> Tensor:
        direction, length = getattr(module, f"{self.name}_v"), getattr(module, f"{self.name}_g")
        return with_lengths(direction, length, self.dim)

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self.name, self.compute_weight(module))


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Replace a parameter by `name_g`, the norm of each slice along `dim`, and `name_v`.

    With `dim=None` there is one norm for the whole tensor.
    """
    hook, weight = WeightNorm(name, dim), own_parameter(module, name).detach()
    module.register_parameter(f"{name}_g", Parameter(lengths(weight, hook.dim)))
    module.register_parameter(f"{name}_v", Parameter(weight))
    delattr(module, name)
    hook(module, ())
    module.register_forward_pre_hook(hook)
    return module


def remove_weight_norm(module: M, name: str = "weight") -> M:
    """Make the weight a single parameter again, with its present value."""
    weight = pop_hook(module, WeightNorm, name).compute_weight(module)
    for suffix in ("_g", "_v"):
        delattr(module, name + suffix)
    setattr(module, name, Parameter(weight.detach()))
    return module
