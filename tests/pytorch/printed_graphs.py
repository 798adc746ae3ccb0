"""Running on ctensor the text that PyTorch prints for a graph."""

import numpy as np
import torch
from op_samples.arguments import find, replace

import ctensor as ct


def run_text(graph, arguments):
    stack = list(arguments)
    ct.jit.InterpreterState(ct.jit.Code(ct.jit.parse_ir(str(graph)))).run(stack)
    (result,) = stack
    return result


def converted(value):
    """ctensor's copy of each tensor in `value`."""

    def one(tensor):
        copy = ct.from_numpy(tensor.detach().numpy().copy())
        return copy.requires_grad_(tensor.requires_grad)

    return replace(torch.Tensor, one, value)


def members_of(module):
    """A PyTorch module as a nest of dicts, for `prim::GetAttr` to read."""
    children = {name: members_of(child) for name, child in module._modules.items()}
    plain = {name: x for name, x in vars(module).items() if not find(torch.Tensor, x)}
    return plain | module._parameters | module._buffers | children


def gradients(library, result, arguments):
    outputs = [y for y in find(library.Tensor, result) if y.requires_grad]
    inputs = [x for x in find(library.Tensor, arguments) if x.requires_grad]
    if not outputs:
        return []
    rng = np.random.default_rng(0)
    weights = [library.tensor(rng.uniform(0.5, 1.5, tuple(y.shape))).to(y.dtype) for y in outputs]
    found = library.autograd.grad(outputs, inputs, weights, allow_unused=True)
    return [library.zeros_like(x) if g is None else g for x, g in zip(inputs, found, strict=True)]
