"""Schedulers give PyTorch's rates: from the start, resumed, after jumps and from its state."""

import inspect
import io

import numpy as np
import pytest
import torch

import ctensor as ct

SINGLE = [
    ("LambdaLR", {"lr_lambda": [lambda epoch: 0.9**epoch, lambda epoch: 1 / (epoch + 2)]}),
    ("MultiplicativeLR", {"lr_lambda": lambda epoch: 1 - 1 / (epoch + 2)}),
    ("StepLR", {"step_size": 3, "gamma": 0.5}),
    ("MultiStepLR", {"milestones": [0, 2, 6, 6, 9], "gamma": 0.5}),
    ("ConstantLR", {"total_iters": 6}),
    ("LinearLR", {"start_factor": 0.2, "end_factor": 0.9, "total_iters": 8}),
    ("LinearLR", {"end_factor": 0}),
    ("ExponentialLR", {"gamma": 0.8}),
    ("PolynomialLR", {"total_iters": 9, "power": 2.0}),
    ("CosineAnnealingLR", {"T_max": 4, "eta_min": 0.01}),
    ("CosineAnnealingLR", {"T_max": 50}),
    ("CosineAnnealingWarmRestarts", {"T_0": 4}),
    ("CosineAnnealingWarmRestarts", {"T_0": 3, "T_mult": 2, "eta_min": 0.01}),
    ("CyclicLR", {"base_lr": 0.01, "max_lr": [0.2, 0.3], "step_size_up": 3}),
    (
        "CyclicLR",
        {
            "base_lr": 0.01,
            "max_lr": 1,
            "step_size_up": 2,
            "step_size_down": 3,
            "mode": "triangular2",
        },
    ),
    (
        "CyclicLR",
        {"base_lr": 0.01, "max_lr": 1, "step_size_up": 2, "mode": "exp_range", "gamma": 0.9},
    ),
    (
        "CyclicLR",
        {
            "base_lr": 0,
            "max_lr": 1,
            "step_size_up": 2,
            "scale_fn": lambda x: 1 / x,
            "cycle_momentum": False,
        },
    ),
    ("OneCycleLR", {"max_lr": [1, 2], "total_steps": 20}),
    (
        "OneCycleLR",
        {
            "max_lr": 1,
            "epochs": 3,
            "steps_per_epoch": 7,
            "three_phase": True,
            "anneal_strategy": "linear",
        },
    ),
    ("SWALR", {"swa_lr": 0.01, "anneal_epochs": 8}),
    ("SWALR", {"swa_lr": [0.3, 0.01], "anneal_epochs": 3, "anneal_strategy": "linear"}),
    ("SWALR", {"swa_lr": 0.01, "anneal_epochs": 0}),
]
COMBINED = [
    lambda s, o: s.ChainedScheduler(
        [s.ConstantLR(o), s.ExponentialLR(o, 0.9), s.CosineAnnealingLR(o, 9)]
    ),
    lambda s, o: s.SequentialLR(o, [s.LinearLR(o, 0.1), s.CosineAnnealingLR(o, 9)], [5]),
    lambda s, o: s.SequentialLR(
        o, [s.ConstantLR(o), s.StepLR(o, 2), s.LambdaLR(o, lambda e: 1 / (1 + e))], [3, 9]
    ),
    lambda s, o: s.SequentialLR(o, [s.LinearLR(o), s.CosineAnnealingWarmRestarts(o, 3, 2)], [4]),
    lambda s, o: s.SequentialLR(
        o, [s.ChainedScheduler([s.ConstantLR(o), s.ExponentialLR(o, 0.9)]), s.StepLR(o, 2)], [4]
    ),
    lambda s, o: s.SequentialLR(
        o, [s.SequentialLR(o, [s.ConstantLR(o), s.ExponentialLR(o, 0.9)], [2]), s.StepLR(o, 2)], [7]
    ),
    lambda s, o: s.ReduceLROnPlateau(o, patience=1, factor=0.5, cooldown=1, min_lr=[0.03, 0]),
    lambda s, o: s.ReduceLROnPlateau(o, "max", patience=0, threshold=0.3, threshold_mode="abs"),
]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def class_of(library, name):
    return getattr(library.optim.swa_utils if name == "SWALR" else library.optim.lr_scheduler, name)


def new_optimizer(library, name="SGD"):
    groups = [{"params": library.zeros(1, requires_grad=True), "lr": lr} for lr in (0.1, 0.5)]
    return getattr(library.optim, name)(groups)


def new_scheduler(library, case, optimizer="SGD"):
    optimizer = new_optimizer(library, optimizer)
    if callable(case):
        return case(library.optim.lr_scheduler, optimizer)
    return class_of(library, case[0])(optimizer, **case[1])


def settings(scheduler):
    groups = scheduler.optimizer.param_groups
    momentums = [group["betas"][0] if "betas" in group else group["momentum"] for group in groups]
    return [*scheduler.get_last_lr(), *(group["lr"] for group in groups), *momentums]


def follow(scheduler, steps):
    seen = [settings(scheduler)]
    for step in range(steps):
        scheduler.step(*([2 + np.sin(step)] if hasattr(scheduler, "patience") else []))
        seen.append(settings(scheduler))
    return seen


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-15)


@pytest.mark.parametrize("name", [*ct.optim.lr_scheduler.__all__, "SWALR"])
def test_signature(name):
    ours, theirs = (
        inspect.signature(class_of(lib, name)).parameters.values() for lib in (ct, torch)
    )
    assert [(p.name, p.default) for p in ours] == [(p.name, p.default) for p in theirs]


@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
@pytest.mark.parametrize("case", SINGLE + COMBINED)
def test_rates(case, optimizer):
    ours, theirs = (new_scheduler(library, case, optimizer) for library in (ct, torch))
    assert_same(follow(ours, 19), follow(theirs, 19))
    assert ours.state_dict().keys() == theirs.state_dict().keys()
    assert ours.optimizer.param_groups[0].keys() == theirs.optimizer.param_groups[0].keys()


@pytest.mark.parametrize(("saver", "loader"), [(ct, torch), (torch, ct)])
@pytest.mark.parametrize("case", SINGLE + COMBINED)
def test_state_goes_both_ways(case, saver, loader):
    first, second = new_scheduler(saver, case), new_scheduler(loader, case)
    follow(first, 6)
    file = io.BytesIO()
    saver.save([first.optimizer.state_dict(), first.state_dict()], file)
    file.seek(0)
    optimizer_state, scheduler_state = loader.load(file)
    second.optimizer.load_state_dict(optimizer_state)
    second.load_state_dict(scheduler_state)
    assert_same(follow(second, 12), follow(first, 12))


@pytest.mark.parametrize("done", [1, 2, 5, 7])
@pytest.mark.parametrize(("name", "options"), SINGLE)
def test_resuming_by_last_epoch(name, options, done):
    def resumed(library):
        first = new_scheduler(library, (name, options))
        follow(first, done)
        return follow(class_of(library, name)(first.optimizer, **options, last_epoch=done), 9)

    assert_same(resumed(ct), resumed(torch))


@pytest.mark.parametrize("case", SINGLE)
def test_jumping_to_an_epoch(case):
    ours, theirs = (new_scheduler(library, case) for library in (ct, torch))
    fractions = [0.5, 3.25, 9.75] if "T_0" in case[1] else []
    for epoch in [7, 2, 0, 9, 13, *fractions]:
        ours.step(epoch)
        theirs.step(epoch)
        assert_same(settings(ours), settings(theirs))
