"""Optimizer steps on CUDA. They share their formulas with the CPU's, and must give its numbers."""

import numpy as np
import pytest

import ctensor as ct

OPTIMIZERS = [
    (ct.optim.SGD, {}),
    (ct.optim.SGD, {"momentum": 0.9, "dampening": 0.1, "weight_decay": 0.01}),
    (ct.optim.SGD, {"momentum": 0.9, "nesterov": True, "maximize": True}),
    (ct.optim.Adam, {}),
    (ct.optim.Adam, {"amsgrad": True, "weight_decay": 0.1, "betas": (0.3, 0.5), "maximize": True}),
    (ct.optim.AdamW, {}),
]


def trained(kind, options, device, dtype=ct.float32, size=1003, view=lambda x: x):
    random = np.random.default_rng(0)
    param = view(ct.tensor(random.normal(size=size)).to(dtype).to(device)).requires_grad_()
    optimizer = kind([param], lr=0.1, **options)
    for _ in range(4):
        param.grad = ct.tensor(random.normal(size=tuple(param.shape))).to(dtype).to(device)
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.5
    return param, optimizer


def assert_agrees(kind, options, dtype=ct.float32, **setting):
    found, expected = (trained(kind, options, on, dtype, **setting)[0] for on in ("cuda", "cpu"))
    # A processor with no fused multiply-add rounds once more.
    tolerance = 8 * ct.finfo(dtype).eps
    found, expected = (param.detach().cpu().double().numpy() for param in (found, expected))
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("kind", "options"), OPTIMIZERS)
def test_steps(kind, options, dtype):
    if dtype.is_floating_point:
        assert_agrees(kind, options, dtype)


@pytest.mark.parametrize(("kind", "options"), [OPTIMIZERS[1], OPTIMIZERS[4]])
@pytest.mark.parametrize(
    "setting",
    [{"size": 3}, {"size": 140_001}, {"view": lambda x: x[1:]}, {"view": lambda x: x[::2]}],
    ids=["tiny", "beyond the grid", "misaligned", "strided"],
)
def test_sizes_and_views(kind, options, setting):
    assert_agrees(kind, options, **setting)


@pytest.mark.parametrize("size", [0, 5])
def test_adam_counts_its_steps_on_the_host(size):
    param, optimizer = trained(ct.optim.Adam, {}, "cuda", size=size)
    step = optimizer.state[param]["step"]
    assert (step.is_cpu, step.dtype, step.item()) == (True, ct.float32, 4)


def test_adam_takes_a_step_count_from_the_device():
    param, optimizer = trained(ct.optim.Adam, {}, "cuda")
    optimizer.state[param]["step"] = optimizer.state[param]["step"].to("cuda")
    optimizer.step()
    optimizer.load_state_dict(optimizer.state_dict())
    step = optimizer.state[param]["step"]
    assert (step.is_cpu, step.item()) == (True, 5)


def test_a_refused_step_is_not_counted():
    param, optimizer = trained(ct.optim.Adam, {}, "cuda")
    state = optimizer.state[param]
    state["exp_avg"] = state["exp_avg"].cpu()
    with pytest.raises(RuntimeError, match="same device"):
        optimizer.step()
    assert state["step"].item() == 4
