"""The layers for activations, distances and losses: PyTorch's signatures, text, values and dtypes."""

import inspect
import warnings

import numpy as np
import pytest
import torch

from ctensor.compat import torch as ours

LAYERS = {
    "x": """
        ELU(0.5) CELU(2.0,True) SELU() Mish() RReLU().eval() Threshold(0.1,2) Hardtanh(-2,1,True)
        ReLU6() Hardsigmoid(True) Hardswish() Softsign() Tanhshrink() Hardshrink(0.3) Softshrink()
        GLU() PReLU(4) Softmin(0) LeakyReLU(0.2,True)
    """,
    "x.view(3,2,2)": "Softmax2d()",
    "x,y": """
        Bilinear(4,4,2) CosineSimilarity(0) PairwiseDistance(1.0,keepdim=True) MSELoss(False)
        L1Loss(None,False) SmoothL1Loss(beta=0.5) HuberLoss('sum',0.5) SoftMarginLoss()
        KLDivLoss(reduction='batchmean',log_target=True)
    """,
    "x,p": """
        BCEWithLogitsLoss(w,pos_weight=w) PoissonNLLLoss(full=True) MultiLabelSoftMarginLoss(w)
        CrossEntropyLoss(w,label_smoothing=0.1)
    """,
    "x.sigmoid(),p": "BCELoss(w)",
    "x,y,p": "GaussianNLLLoss(full=True) TripletMarginLoss(2.0,1.0) TripletMarginWithDistanceLoss()",
    "x,k": "NLLLoss(w,None,1) CrossEntropyLoss(None,False) MultiMarginLoss(2,0.5,w)",
    "x,t.stack([k,k-2,k,k],1)": "MultiLabelMarginLoss()",
    "x,y,s": "CosineEmbeddingLoss(-0.5)",
    "x,y,s[:,None]": "MarginRankingLoss(0.5)",
    "x.T,s": "HingeEmbeddingLoss(0.5)",
    "x.view(2,2,3).log_softmax(2),t.tensor([1,2,2]),[2,2],[1,2]": "CTCLoss(zero_infinity=True)",
    "x.log_softmax(1),k[:2],t.tensor(3),t.tensor(2)": "CTCLoss(reduction='none')",
}
CASES = [(layer, arguments) for arguments, layers in LAYERS.items() for layer in layers.split()]


def run(t, layer, arguments, dtype="float32"):
    t.manual_seed(0)
    leaf, y, p, w = t.randn(3, 4, requires_grad=True), t.randn(3, 4), t.rand(3, 4), t.rand(4)
    floats = {"x": leaf * 2, "y": y, "p": p, "w": w, "s": t.tensor([1.0, -1.0, 1.0])}
    scope = {name: value.to(getattr(t, dtype)) for name, value in floats.items()}
    scope |= {"t": t, "k": t.tensor([3, 1, 2])}
    with warnings.catch_warnings(action="ignore"):
        module = eval(f"t.nn.{layer}", scope)
        return module, module(*eval(f"[{arguments}]", scope)), leaf


@pytest.mark.parametrize(("layer", "arguments"), CASES)
def test_a_layer(layer, arguments):
    def facts(t):
        module, result, leaf = run(t, layer, arguments)
        grads = t.autograd.grad(result.square().sum(), [leaf, *module.parameters()])
        return (repr(module), list(module.state_dict())), [result.detach(), *grads]

    (text, found), (expected_text, expected) = facts(ours), facts(torch)
    assert text == expected_text
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize(("layer", "arguments"), [case for case in CASES if "Loss" in case[0]])
def test_a_loss_under_autocast(layer, arguments):
    def dtype(t):
        with t.autocast("cpu"):
            return str(run(t, layer, arguments, "bfloat16")[1].dtype).rpartition(".")[2]

    assert dtype(ours) == dtype(torch)


def parameters(function):
    return [(p.name, p.default, p.kind) for p in inspect.signature(function).parameters.values()]


def test_signatures():
    functional = ours.nn.functional
    for module in functional.losses, functional.margins, functional.divergences:
        for name in module.__all__:
            assert parameters(getattr(module, name)) == parameters(
                getattr(torch.nn.functional, name)
            )
    for name in ours.nn.modules.loss.__all__:
        assert parameters(getattr(ours.nn, name)) == parameters(getattr(torch.nn, name))


def test_gumbel_softmax_draws_the_same_sample():
    def sample(t):
        t.manual_seed(0)
        return t.nn.functional.gumbel_softmax(t.randn(5, 4), 0.5).numpy()

    np.testing.assert_allclose(sample(ours), sample(torch), rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("name", ["mse_loss", "l1_loss", "huber_loss"])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_weighted_regression(name, reduction):
    def loss(t):
        t.manual_seed(0)
        function = getattr(t.nn.functional, name)
        return function(t.randn(5), t.randn(5), reduction=reduction, weight=t.rand(5)).numpy()

    np.testing.assert_allclose(loss(ours), loss(torch), rtol=1e-5)
