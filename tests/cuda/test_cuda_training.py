"""What a training script does on a GPU: mixed precision, checkpoints and loading in workers."""

import pytest
from checkpoint_samples import STORED, everything, saved, summary

import ctensor as ct
from ctensor import nn
from ctensor.utils.data import DataLoader, TensorDataset


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16])
def test_autocast_narrows_products_and_the_scaler_skips_an_overflow(dtype):
    ct.manual_seed(0)
    layer, x = nn.Linear(4, 3).cuda(), ct.randn(5, 4).cuda()
    optimizer, scaler = ct.optim.SGD(layer.parameters(), 0.1), ct.amp.GradScaler("cuda", 64.0)

    def step(factor):
        before = layer.weight.detach().clone()
        optimizer.zero_grad()
        with ct.autocast("cuda", dtype):
            logits = layer(x)
            loss = nn.functional.cross_entropy(logits, ct.arange(5, device="cuda") % 3)
            assert (x.cpu() @ x.cpu().T).dtype is ct.float32
        scaler.scale(loss * factor).backward()
        scaler.step(optimizer)
        scaler.update()
        assert (logits.dtype, loss.dtype, layer.weight.grad.dtype) == (dtype, *[ct.float32] * 2)
        return (layer.weight - before).abs().max().item(), scaler.get_scale()

    assert step(float("inf")) == (0, 32)
    moved, scale = step(1)
    assert 0 < moved < 0.5 and scale == 32


def test_cuda_tensors_return_to_their_device():
    base = ct.arange(6.0).to("cuda")
    whole, tail = ct.load(saved([base, base[4:]]))
    whole.neg_()
    assert tail.device == base.device and tail.tolist() == [-4, -5]
    assert ct.load(saved(base), "cpu").device.type == "cpu"
    expected = everything(ct, False)
    for file in (saved(expected), STORED / "legacy.pt"):
        loaded = ct.load(file, "cuda")
        assert loaded["views"][1].is_cuda and summary(loaded) == summary(expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_workers_load_beside_a_device_but_cannot_use_it():
    on_device = ct.arange(8.0).cuda()
    forked = {"num_workers": 1, "multiprocessing_context": "fork"}
    batches = DataLoader(TensorDataset(on_device.cpu()), 4, **forked)
    assert [x.cuda().sum().item() for (x,) in batches] == [6, 22]
    with pytest.raises(RuntimeError, match="spawn"):
        list(DataLoader(TensorDataset(on_device), 4, **forked))
