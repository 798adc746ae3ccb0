"""Learning-rate schedules and weight averaging, by sums that can be done by hand."""

import pickle

import pytest

import ctensor as ct
from ctensor import nn, optim
from ctensor.optim import lr_scheduler as lr
from ctensor.optim import swa_utils

SCHEDULES = [
    (lambda o: lr.LambdaLR(o, lambda epoch: epoch), [0, 1, 2, 3, 4]),
    (lambda o: lr.MultiplicativeLR(o, lambda epoch: epoch), [1, 1, 2, 6, 24]),
    (lambda o: lr.StepLR(o, 2, 0.5), [1, 1, 0.5, 0.5, 0.25]),
    (lambda o: lr.MultiStepLR(o, [1, 3, 3], 0.5), [1, 0.5, 0.5, 0.125, 0.125]),
    (lambda o: lr.ExponentialLR(o, 2), [1, 2, 4, 8, 16]),
    (lambda o: lr.ConstantLR(o, 0.5, 3), [0.5, 0.5, 0.5, 1, 1]),
    (lambda o: lr.LinearLR(o, 0.25, 1, 3), [0.25, 0.5, 0.75, 1, 1]),
    (lambda o: lr.PolynomialLR(o, 2, 2), [1, 0.25, 0, 0, 0]),
    (lambda o: lr.CosineAnnealingLR(o, 3), [1, 0.75, 0.25, 0, 0.25]),
    (lambda o: lr.CosineAnnealingWarmRestarts(o, 1, 2), [1, 1, 0.5, 1, 0.5 + 0.125**0.5]),
    (lambda o: lr.CyclicLR(o, 1, 3, 1, mode="triangular2"), [1, 3, 1, 2, 1]),
    (
        lambda o: lr.OneCycleLR(o, 4, 5, pct_start=0.6, div_factor=2, final_div_factor=2),
        [2, 3, 4, 2.5, 1],
    ),
    (
        lambda o: lr.ChainedScheduler([lr.ConstantLR(o, 0.5, 3), lr.ExponentialLR(o, 2)]),
        [0.5, 1, 2, 8, 16],
    ),
    (
        lambda o: lr.SequentialLR(o, [lr.ConstantLR(o, 0.5), lr.ExponentialLR(o, 2)], [2]),
        [0.5, 0.5, 1, 2, 4],
    ),
    (
        lambda o: lr.SequentialLR(o, [lr.LinearLR(o, 0.1, 1, 0), lr.CosineAnnealingLR(o, 3)], [0]),
        [1, 0.75, 0.25, 0, 0.25],
    ),
    (lambda o: swa_utils.SWALR(o, 4, 3, "linear"), [1, 2, 3, 4, 4]),
]


def sgd(rate=1.0):
    return optim.SGD([nn.Parameter(ct.zeros(1))], lr=rate)


def rates(scheduler, count):
    seen = []
    for _ in range(count):
        seen.append(scheduler.get_last_lr()[0])
        assert seen[-1] == scheduler.optimizer.param_groups[0]["lr"]
        scheduler.step()
    return [float(rate) for rate in seen]


@pytest.mark.parametrize(("make", "expected"), SCHEDULES)
def test_schedule_across_a_checkpoint(make, expected):
    first, second = make(sgd()), make(sgd())
    early = rates(first, 2)
    saved = pickle.loads(pickle.dumps([first.optimizer.state_dict(), first.state_dict()]))
    second.optimizer.load_state_dict(saved[0])
    second.load_state_dict(saved[1])
    assert early + rates(second, 3) == pytest.approx(expected)


@pytest.mark.parametrize(("make", "expected"), SCHEDULES)
def test_tensor_rate_is_changed_in_place(make, expected):
    rate = ct.ones(())
    scheduler = make(sgd(rate))
    assert rates(scheduler, 5) == pytest.approx(expected, abs=1e-6)
    assert scheduler.optimizer.param_groups[0]["lr"] is rate


def test_subclass_resumes_by_last_epoch():
    class Harmonic(lr._LRScheduler):
        def get_lr(self):
            return [base / (self.last_epoch + 1) for base in self.base_lrs]

    optimizer = sgd()
    with pytest.raises(KeyError, match="initial_lr"):
        Harmonic(optimizer, last_epoch=2)
    assert rates(Harmonic(optimizer), 2) == [1, 0.5]
    assert rates(Harmonic(optimizer, last_epoch=2), 2) == [0.25, 0.2]


def test_rate_rounded_to_below_zero_still_loads():
    optimizer = sgd()
    optimizer.param_groups[0]["lr"] = -1e-18
    optimizer.load_state_dict(optimizer.state_dict())
    assert optimizer.param_groups[0]["lr"] == -1e-18


def test_plateau_waits_cools_down_and_stops_at_the_floor():
    scheduler, seen = (
        lr.ReduceLROnPlateau(sgd(), factor=0.5, patience=1, cooldown=1, min_lr=0.3),
        [],
    )
    for loss in [3, 2, 2, 2, 2, 2, 2]:
        scheduler.step(ct.full((), loss))
        seen += scheduler.get_last_lr()
    assert seen == [1, 1, 1, 0.5, 0.5, 0.5, 0.3]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: lr.StepLR([], 1), TypeError, "not an Optimizer"),
        (lambda: lr.StepLR(sgd(), 0), ValueError, "step_size"),
        (lambda: lr.LambdaLR(sgd(), [abs, abs]), ValueError, "lr_lambda"),
        (lambda: lr.OneCycleLR(sgd(), 1), ValueError, "total_steps"),
        (lambda: rates(lr.OneCycleLR(sgd(), 1, 4), 5), ValueError, "Tried to step 5 times"),
        (lambda: lr.CyclicLR(optim.Adagrad([ct.zeros(1)]), 0, 1), ValueError, "cycle_momentum"),
        (lambda: lr.SequentialLR(sgd(), [lr.ConstantLR(sgd())], []), ValueError, "another"),
        (lambda: lr.ChainedScheduler([lr.ReduceLROnPlateau(sgd())]), ValueError, "metric"),
    ],
)
def test_bad_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


@pytest.mark.parametrize(
    ("options", "expected"), [({}, 5), ({"multi_avg_fn": swa_utils.get_ema_multi_avg_fn(0.5)}, 6)]
)
def test_averaged_model(options, expected):
    model = nn.Linear(1, 1, bias=False)
    averaged = swa_utils.AveragedModel(model, **options)
    for value in (2, 4, 9):
        nn.init.constant_(model.weight, value)
        averaged.update_parameters(model)
    assert [averaged(ct.ones(1)).item(), averaged.n_averaged.item()] == [expected, 3]


def test_update_bn_measures_all_batches_equally():
    norm = nn.BatchNorm1d(1).eval()
    swa_utils.update_bn(
        [[ct.as_tensor([[0.0], [2.0]]), "label"], ct.as_tensor([[4.0], [6.0]])], norm
    )
    assert [norm.running_mean.item(), norm.running_var.item()] == pytest.approx([3, 2])
    assert (norm.momentum, norm.training) == (0.1, False)
