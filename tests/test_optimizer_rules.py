"""The optimizers beyond SGD and Adam, by sums that can be done by hand, and optimizers' hooks."""

import copy
import math
import pickle

import pytest
from fresh_process import run_code

import ctensor as ct
from ctensor import nn, optim

DENSE = [
    "Adadelta",
    "Adafactor",
    "Adagrad",
    "Adamax",
    "ASGD",
    "Muon",
    "NAdam",
    "RAdam",
    "RMSprop",
    "Rprop",
]


def weight(value=1.0, dtype=ct.float64):
    return nn.Parameter(ct.full((1, 1), value, dtype=dtype))


def step(optimizer, *gradients):
    parameter = optimizer.param_groups[0]["params"][0]
    for gradient in gradients:
        parameter.grad = ct.full_like(parameter, gradient)
        optimizer.step()
        assert parameter.grad.item() == gradient
    return parameter.item()


@pytest.mark.parametrize(
    ("name", "options", "gradients", "moved"),
    [
        ("Adadelta", {"rho": 0.5, "eps": 1.0}, [4], 4 / 3),
        ("Adagrad", {}, [3, 4], 1 + 4 / 5),
        ("Adagrad", {"lr_decay": 1, "maximize": True}, [3, 4], -1 - 2 / 5),
        ("Adamax", {"betas": (0.5, 0.5)}, [4, 1], 1 + 1.5 / 0.75 / 2),
        ("ASGD", {"lambd": 0.5, "alpha": 0}, [2], 0.5 + 2),
        ("NAdam", {"betas": (0, 0)}, [3, -4, 5], 1 - 1 + 1),
        ("RAdam", {"betas": (0.5, 0.9)}, [2, 4], 2 + 2.5 / 0.75),
        ("RMSprop", {"alpha": 0.75}, [3], 2),
        ("RMSprop", {"alpha": 0.5, "centered": True}, [3], 2),
        ("RMSprop", {"alpha": 0, "momentum": 0.5}, [3, 4], 1 + 1.5),
        ("Rprop", {}, [5, 1, -2, -2], 1 + 1.2 + 0 - 0.6),
        ("Adafactor", {"weight_decay": 0.25}, [7], 0.25 + 1),
        ("Muon", {"ns_coefficients": (0.5, 1, 0.5), "ns_steps": 1}, [7], 0.1 + 2),
    ],
)
def test_formula_at_a_rate_of_one(name, options, gradients, moved):
    optimizer = getattr(optim, name)([weight()], lr=1.0, **options)
    assert 1 - step(optimizer, *gradients) == pytest.approx(moved)


@pytest.mark.parametrize("name", DENSE)
def test_resumed_and_copied_optimizers_continue_alike(name):
    make = getattr(optim, name)
    original = make([weight()], lr=ct.full((), 0.125))
    resumed = make([weight(step(original, 1.0, -2.0))])
    resumed.load_state_dict(original.state_dict())
    others = [resumed, copy.deepcopy(original), pickle.loads(pickle.dumps(original))]
    results = [step(optimizer, 3.0, 0.5) for optimizer in (*others, original)]
    assert results == [step(make([weight()], lr=0.125), 1.0, -2.0, 3.0, 0.5)] * 4


def test_loading_casts_the_moments_but_not_the_scalars():
    source, parameter = optim.NAdam([weight()]), weight(dtype=ct.bfloat16)
    step(source, 1.0)
    target = optim.NAdam([parameter])
    target.load_state_dict(source.state_dict())
    found = [target.state[parameter][name].dtype for name in ("exp_avg", "step", "mu_product")]
    assert found == [ct.bfloat16, ct.float32, ct.float32]


@pytest.mark.parametrize("make", [optim.SparseAdam, optim.Adagrad])
def test_sparse_gradient_moves_only_its_rows(make):
    table = nn.Embedding(4, 1, sparse=True)
    nn.init.zeros_(table.weight)
    optimizer = make(table.parameters(), lr=0.5)
    for rows in ([1, 1, 3], []):
        optimizer.zero_grad()
        table(ct.as_tensor(rows, dtype=ct.int64)).sum().backward()
        optimizer.step()
    assert table.weight.flatten().tolist() == pytest.approx([0, -0.5, 0, -0.5], abs=1e-6)


@pytest.mark.parametrize("make", [optim.SparseAdam, optim.RMSprop])
def test_refused_gradient_moves_nothing(make):
    a, b = weight(), weight()
    a.grad, b.grad = ct.ones_like(a), ct.ones_like(b).to_sparse()
    with pytest.raises(RuntimeError, match="does not support"):
        make([a, b]).step()
    assert [a.item(), b.item()] == [1, 1]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        *[(name, {"lr": -1}, "learning rate") for name in [*DENSE, "SparseAdam", "LBFGS"]],
        ("Adadelta", {"rho": 2}, "rho"),
        ("Adamax", {"betas": (1, 0.5)}, "index 0"),
        ("Adafactor", {"d": 0.5}, "threshold"),
        ("Muon", {"adjust_lr_fn": "other"}, "adjust_lr_fn"),
        ("Rprop", {"etas": (2, 3)}, "eta"),
        ("LBFGS", {"history_size": 0}, "history_size"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(optim, name)([weight()], **options)


@pytest.mark.parametrize("dtype", [ct.float32, ct.float64])
@pytest.mark.parametrize("search", [None, "strong_wolfe"])
def test_lbfgs_solves_a_badly_scaled_problem(search, dtype):
    x, unused = nn.Parameter(ct.zeros(3, dtype=dtype)), weight(dtype=dtype)
    scales, target = ct.as_tensor([1, 10, 100], dtype=dtype), ct.as_tensor([1, -2, 3], dtype=dtype)
    optimizer = optim.LBFGS([x, unused], max_iter=50, line_search_fn=search)

    def closure():
        optimizer.zero_grad()
        loss = (scales * (x - target) ** 2).sum()
        loss.backward()
        return loss

    with ct.no_grad():
        assert optimizer.step(closure).item() == 941
    assert [*x.tolist(), unused.item()] == pytest.approx([1, -2, 3, 1], abs=1e-3)


def test_line_search_backs_away_from_nan():
    x = weight(3.0)
    optimizer = optim.LBFGS([x], lr=20, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        loss = (x - x.log()).sum()
        loss.backward()
        return loss

    optimizer.step(closure)
    assert x.item() < 3 and closure().item() < 3 - math.log(3)


def test_interrupted_line_search_puts_the_parameters_back():
    x = weight(3.0)

    def closure():
        if x.item() != 3:
            raise KeyboardInterrupt
        loss = (x * x).sum()
        loss.backward()
        return loss

    optimizer = optim.LBFGS([x], line_search_fn="strong_wolfe")
    with pytest.raises(KeyboardInterrupt):
        optimizer.step(closure)
    assert x.item() == 3


def test_step_hooks_run_once_around_a_subclass():
    class Parent(optim.SGD):
        pass

    class Child(Parent):
        def step(self, closure=None):
            return super().step(closure)

    calls, optimizer = [], Child([weight()], lr=0.5)
    Parent([weight()]).register_step_post_hook(lambda *_: calls.append("another optimizer's"))
    optimizer.register_step_post_hook(lambda *_: calls.append("after"))
    with optimizer.register_step_pre_hook(
        lambda _, args, kwargs: (args, {"closure": lambda: math.pi})
    ):
        assert optimizer.step() == math.pi
    assert optimizer.step() is None
    pickle.dumps(optimizer.__getstate__())
    assert calls == ["after", "after"]


def test_options_of_other_optimizers_in_a_group_change_nothing():
    table = nn.Embedding.from_pretrained(ct.ones(2, 1), freeze=False, sparse=True)
    optimizer = optim.SparseAdam([{"params": table.parameters(), "weight_decay": 0.1}], lr=0.5)
    table(ct.tensor([0])).sum().backward()
    optimizer.step()
    assert table.weight.flatten().tolist() == pytest.approx([0.5, 1])


def test_state_dict_hooks():
    calls, optimizer = [], optim.SGD([weight()])
    optimizer.register_state_dict_pre_hook(lambda _: calls.append("second"))
    optimizer.register_state_dict_pre_hook(lambda _: calls.append("first"), prepend=True)
    optimizer.register_state_dict_post_hook(lambda _, state: {"wrapped": state})
    optimizer.register_load_state_dict_pre_hook(lambda _, state: state["wrapped"])
    optimizer.register_load_state_dict_post_hook(lambda _: calls.append("loaded"))
    optimizer.load_state_dict(optimizer.state_dict())
    assert calls == ["first", "second", "loaded"]


def test_rare_parts_load_on_first_use():
    code = "import sys, ctensor as ct; ct.optim.SGD; ct.utils.data.DataLoader([1]); print(*sys.modules)"
    loaded = set(run_code(code).split())
    assert not {"ctensor.optim.lbfgs", "ctensor.optim.lr_scheduler", "multiprocessing"} & loaded
