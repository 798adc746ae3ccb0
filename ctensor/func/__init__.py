"""Transforms that turn a function of tensors into another, and can be applied to each other.

    per_sample = vmap(grad(loss), in_dims=(None, 0))(parameters, batch)

Wherever a tensor goes in or comes out, so may nested tuples, lists and dicts of tensors. Nothing
needs `requires_grad`, and no `.grad` is changed. A result requires grad only if it depends on a
tensor that already did.
"""

from ctensor.func._forward import hessian, jacfwd, jvp
from ctensor.func._modules import functional_call, stack_module_state
from ctensor.func._reverse import grad, grad_and_value, jacrev, vjp
from ctensor.func._vmap import vmap

__all__ = [
    "functional_call", "grad", "grad_and_value", "hessian", "jacfwd", "jacrev", "jvp",
    "stack_module_state", "vjp", "vmap",
]  # fmt: skip
