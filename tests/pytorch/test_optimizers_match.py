"""Optimizers give PyTorch's numbers, and each library continues from the other's state."""

import inspect
import io

import numpy as np
import pytest
import torch

import ctensor as ct

CASES = [
    ("SGD", {"momentum": 0.9}),
    ("Adam", {"amsgrad": True}),
    ("AdamW", {}),
    ("Adadelta", {}),
    ("Adadelta", {"lr": 0.5, "rho": 0.5, "weight_decay": 0.1, "maximize": True}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.1, "weight_decay": 0.1, "initial_accumulator_value": 2.0}),
    ("Adamax", {}),
    ("Adamax", {"betas": (0.5, 0.6), "eps": 0.1, "weight_decay": 0.1, "maximize": True}),
    ("ASGD", {}),
    ("ASGD", {"lambd": 0.1, "alpha": 0.5, "t0": 2, "weight_decay": 0.1, "maximize": True}),
    ("NAdam", {}),
    ("NAdam", {"weight_decay": 0.1, "momentum_decay": 0.5, "maximize": True}),
    ("NAdam", {"weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("RAdam", {}),
    ("RAdam", {"betas": (0.5, 0.9), "eps": 0.1, "weight_decay": 0.1, "maximize": True}),
    ("RAdam", {"weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.5, "momentum": 0.9, "centered": True, "weight_decay": 0.1}),
    ("Rprop", {}),
    ("Rprop", {"etas": (0.3, 2.0), "step_sizes": (0.002, 0.03), "maximize": True}),
    ("Adafactor", {}),
    ("Adafactor", {"lr": 0.5, "eps": (0.5, 2.0), "d": 1.1, "weight_decay": 0.1, "maximize": True}),
    ("Muon", {}),
    ("Muon", {"nesterov": False, "ns_steps": 2, "adjust_lr_fn": "match_rms_adamw"}),
    ("SparseAdam", {}),
    ("SparseAdam", {"betas": (0.5, 0.6), "eps": 0.1, "maximize": True}),
    ("Adagrad", {"sparse": True, "lr_decay": 0.1, "maximize": True}),
]
LIBRARIES = [(ct, torch), (torch, ct)]
pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant checks")


def through_a_file(value, saver, loader):
    file = io.BytesIO()
    saver.save(value, file)
    file.seek(0)
    return loader.load(file)


def assert_close(ours, theirs, tolerance):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair, tolerance)
    elif isinstance(theirs, ct.Tensor | torch.Tensor):
        ours, theirs = ours.detach().numpy(), theirs.detach().numpy()
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)
    else:
        assert ours == theirs


class Run:
    def __init__(self, library, name, options, dtype="float64"):
        options = dict(options)
        self.library, self.sparse = library, options.pop("sparse", name == "SparseAdam")
        shapes = [(5, 3), (3, 4)] if name == "Muon" else [(5, 3), (4,), (2, 3, 2)]
        library.manual_seed(0)
        dtype = getattr(library, dtype)
        self.params = [library.randn(shape, dtype=dtype).requires_grad_() for shape in shapes]
        groups = [{"params": self.params[:1]}, {"params": self.params[1:], "lr": 0.02}]
        self.optimizer = getattr(library.optim, name)(groups, **options)

    def train(self, seed, steps):
        self.library.manual_seed(seed)
        for _ in range(steps):
            for param in self.params:
                if self.sparse:
                    rows = self.library.randint(len(param), (1, 3))
                    values = self.library.randn(3, *param.shape[1:], dtype=param.dtype)
                    param.grad = self.library.sparse_coo_tensor(rows, values, param.shape)
                else:
                    param.grad = self.library.randn_like(param) + 0.1 * param.detach()
            self.optimizer.step()
        return self


def tolerance_of(name, dtype):
    """Muon orthogonalizes in bfloat16."""
    return 2e-3 if name == "Muon" else 2e-5 if dtype == "float32" else 1e-10


def defaults_of(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize("name", sorted({name for name, _ in CASES} | {"LBFGS"}))
def test_signature(name):
    assert defaults_of(getattr(ct.optim, name)) == defaults_of(getattr(torch.optim, name))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "options"), CASES)
def test_steps_and_state(name, options, dtype):
    ours, theirs = (Run(library, name, options, dtype).train(1, 12) for library in (ct, torch))
    tolerance = tolerance_of(name, dtype)
    assert_close(ours.params, theirs.params, tolerance)
    assert_close(ours.optimizer.state_dict(), theirs.optimizer.state_dict(), tolerance)


@pytest.mark.parametrize(("saver", "loader"), LIBRARIES)
@pytest.mark.parametrize(("name", "options"), CASES)
def test_state_goes_both_ways(name, options, saver, loader):
    first, second = Run(saver, name, options).train(1, 4), Run(loader, name, options)
    for param, value in zip(
        second.params, through_a_file(first.params, saver, loader), strict=True
    ):
        param.data.copy_(value.detach())
    second.optimizer.load_state_dict(through_a_file(first.optimizer.state_dict(), saver, loader))
    tolerance = max(tolerance_of(name, "float64"), 1e-7)
    assert_close(second.train(2, 4).params, first.train(2, 4).params, tolerance)


def rosenbrock(library, dtype, start, **options):
    point = library.as_tensor(start, dtype=getattr(library, dtype))
    params = [point[:2].clone().requires_grad_(), point[2:].clone().requires_grad_()]
    optimizer, losses = library.optim.LBFGS(params, **options), []

    def closure():
        optimizer.zero_grad()
        x = library.cat(params)
        loss = (10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
        loss.backward()
        losses.append(loss.item())
        return loss

    return optimizer, closure, losses


LBFGS_OPTIONS = [
    {"lr": 0.1, "max_iter": 6},
    {"lr": 0.2, "max_iter": 9, "max_eval": 4, "history_size": 2},
    {"max_iter": 5, "line_search_fn": "strong_wolfe"},
    {"lr": 30, "max_iter": 4, "max_eval": 30, "line_search_fn": "strong_wolfe"},
    {"lr": 30, "max_iter": 4, "max_eval": 2, "line_search_fn": "strong_wolfe"},
]
# In float32 a cubic through such close points is all rounding, in either library.
TINY_STEPS = {"lr": 0.001, "max_iter": 4, "max_eval": 9, "line_search_fn": "strong_wolfe"}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("options", "dtype", "tolerance"),
    [(options, "float32", 2e-2) for options in LBFGS_OPTIONS]
    + [(options, "float64", 1e-7) for options in [*LBFGS_OPTIONS, TINY_STEPS]],
)
def test_lbfgs_tries_the_same_points(options, dtype, tolerance, seed):
    start = np.random.default_rng(seed).normal(size=5).tolist()
    runs = [rosenbrock(library, dtype, start, **options) for library in (ct, torch)]
    for optimizer, closure, _ in runs * 2:
        optimizer.step(closure)
    np.testing.assert_allclose(runs[0][2], runs[1][2], rtol=tolerance)


@pytest.mark.parametrize(("saver", "loader"), LIBRARIES)
def test_lbfgs_state_goes_both_ways(saver, loader):
    options = {"max_iter": 4, "line_search_fn": "strong_wolfe"}
    first, first_closure, expected = rosenbrock(saver, "float64", [-1, 2, 0.5, 0], **options)
    first.step(first_closure)
    reached = saver.cat(first.param_groups[0]["params"]).tolist()
    second, second_closure, found = rosenbrock(loader, "float64", reached)
    second.load_state_dict(through_a_file(first.state_dict(), saver, loader))
    expected.clear()
    first.step(first_closure)
    second.step(second_closure)
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize("rule", [None, "swa_avg_fn", "ema_avg_fn", "ema_multi_avg_fn"])
def test_averaged_model(rule, use_buffers):
    def average(library):
        library.manual_seed(0)
        swa, model = library.optim.swa_utils, library.nn.Linear(3, 2)
        model.register_buffer("level", library.zeros(2))
        options = {rule[4:]: getattr(swa, f"get_{rule}")()} if rule else {}
        averaged = swa.AveragedModel(model, use_buffers=use_buffers, **options)
        for _ in range(4):
            for tensor in model.state_dict().values():
                tensor.normal_()
            averaged.update_parameters(model)
        return dict(averaged.state_dict())

    assert_close(average(ct), average(torch), 1e-6)
