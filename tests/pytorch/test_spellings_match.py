"""Older and library-only spellings give PyTorch's results."""

import pytest
import torch as pytorch
from side_by_side import assert_same

from ctensor.compat import torch as ours

pytestmark = pytest.mark.filterwarnings("ignore")


def foreach(torch):
    xs, ys = ([torch.rand(2, 3), torch.rand(4)] for _ in range(2))
    torch._foreach_add_(xs, ys, alpha=0.5)
    torch._foreach_mul_(xs, [2, 3])
    torch._foreach_addcdiv_(xs, ys, xs, [0.1, 0.2])
    torch._foreach_addcmul_(xs, ys, ys, value=2)
    torch._foreach_lerp_(xs, ys, 0.25)
    torch._foreach_maximum_(ys, 0.5)
    with pytest.raises(RuntimeError):
        torch._foreach_add_(xs, ys[:1])
    return xs, ys, torch._foreach_norm(xs, ord=1), torch._foreach_pow(0.9, ys)


def layers_as_functions(torch):
    x = torch.randn(2, 4, 4, 4)
    pooled, normed = torch.max_pool2d(x, 2), torch.layer_norm(x, (4,))
    return torch.dropout(x, 0.5, True), pooled, normed, torch.sigmoid_(x), x


def old_initialisers(torch):
    init = torch.nn.init
    fills = init.normal, init.xavier_uniform, init.kaiming_normal
    return [fill(torch.empty(2, 3)) for fill in fills]


def old_sparse_constructor(torch):
    indices, size = torch.tensor([[0, 1], [2, 0]]), torch.Size([2, 3])
    return torch.sparse.FloatTensor(indices, torch.rand(2), size).to_dense()


def default_tensor_type(torch):
    torch.set_default_tensor_type(torch.DoubleTensor)
    name = torch.typename(torch.ones(1))
    torch.set_default_tensor_type("torch.FloatTensor")
    return name, torch.typename(torch.ones(1)), torch.typename(1), torch.typename(len)


def shared_gradient(torch):
    weight = torch.ones(2, requires_grad=True)
    weight._grad = torch.rand(2)
    return weight.grad, weight.is_nested, weight.is_quantized


def ensemble(torch):
    models = [torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3)) for _ in range(2)]
    parameters, buffers = torch.func.stack_module_state(models)
    return parameters, buffers, [x.is_leaf and x.requires_grad for x in parameters.values()]


def chosen_attention(torch):
    x, attention = torch.randn(1, 2, 3, 4), torch.nn.attention
    with attention.sdpa_kernel([attention.SDPBackend.MATH]):
        return torch.nn.functional.scaled_dot_product_attention(x, x, x)


def traced(torch):
    return torch.jit.trace(torch.nn.Linear(2, 3), torch.ones(2))(torch.rand(4, 2))


PROGRAMS = [
    foreach, layers_as_functions, old_initialisers, old_sparse_constructor, default_tensor_type,
    shared_gradient, ensemble, chosen_attention, traced,
]  # fmt: skip


@pytest.mark.parametrize("program", PROGRAMS)
def test_spelling(program):
    results = []
    for torch in ours, pytorch:
        torch.manual_seed(0)
        results.append(program(torch))
    assert_same(*results)
