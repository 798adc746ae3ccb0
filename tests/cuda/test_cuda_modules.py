"""Modules and their tools on a GPU give what they give on the CPU."""

import copy

import numpy as np
import pytest

import ctensor as ct
from ctensor import nn


def assert_close(on_gpu, on_cpu):
    assert on_gpu.is_cuda
    np.testing.assert_allclose(on_gpu.tolist(), on_cpu.tolist(), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("mode", ["mean", "max"])
def test_bags_and_clipping(mode):
    ct.manual_seed(0)
    layer = nn.EmbeddingBag(5, 3, max_norm=1.5, scale_grad_by_freq=True, mode=mode, padding_idx=1)
    words, offsets = ct.tensor([4, 0, 0, 1, 2, 3]), ct.tensor([0, 3, 3])

    def results(module, device):
        output = module.to(device)(words.to(device), offsets.to(device))
        output.square().sum().backward()
        return output, nn.utils.clip_grad_norm_(module.parameters(), 0.1), module.weight.grad

    for pair in zip(results(copy.deepcopy(layer), "cuda"), results(layer, "cpu"), strict=True):
        assert_close(*pair)


def test_failed_load_is_undone():
    layer = nn.Linear(2, 2)
    twin = copy.deepcopy(layer).cuda()
    twin.register_load_state_dict_post_hook(lambda *_: None)
    with pytest.raises(RuntimeError, match="Missing key"):
        twin.load_state_dict({"bias": ct.ones(2)})
    assert_close(twin.bias, layer.bias)
