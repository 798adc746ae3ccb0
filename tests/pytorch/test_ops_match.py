"""The table of samples on PyTorch: the same values, dtypes and gradients."""

import numpy as np
import pytest
import torch
from op_samples import ENTRIES
from op_samples.table import INTERNAL, assert_same, outputs_of, plain, shared_with_pytorch

import ctensor as ct

PUBLIC = shared_with_pytorch()


def gradients(sample, library):
    inputs = [x.requires_grad_() for x in sample.inputs(library)]
    outputs = outputs_of(sample.run(library, inputs))
    tracked = [y for y in outputs if getattr(y, "requires_grad", False)]
    if not tracked:
        return []
    rng = np.random.default_rng(0)
    weights = [library.from_numpy(np.array(rng.uniform(0.5, 1.5, tuple(y.shape)))) for y in tracked]
    grads = library.autograd.grad(tracked, inputs, weights, allow_unused=True)
    return [library.zeros_like(x) if g is None else g for x, g in zip(inputs, grads, strict=True)]


def is_in_pytorch(entry):
    try:
        entry.function(torch)
    except AttributeError:
        return False
    return True


def test_each_entry_says_whether_pytorch_has_its_op():
    for entry in ENTRIES:
        if not entry.name.startswith(INTERNAL):
            found = is_in_pytorch(entry)
            assert entry.in_pytorch == found, f"give the row of {entry.name} in_pytorch={found}"


@pytest.mark.parametrize("entry", PUBLIC, ids=str)
def test_values_and_dtypes(entry):
    for sample in entry.samples():
        with sample:
            assert_same(plain(sample.run(ct)), plain(sample.run(torch)))


@pytest.mark.parametrize(
    "entry", [e for e in PUBLIC if "float64" in e.dtypes and not e.gradient_differs], ids=str
)
def test_gradients(entry):
    for sample in entry.samples(["float64"]):
        with sample:
            assert_same(plain(gradients(sample, ct)), plain(gradients(sample, torch)), 1e-10)
