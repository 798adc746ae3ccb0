"""Ops given wrong arguments refuse them by name, and given extreme ones stay right."""

import math
import os
import pathlib
import re
import subprocess
import sys

import pytest
from op_samples.hostile_public import LEFT_OUT, NAMESPACES, public_functions

import ctensor as ct
import ctensor.nn.functional as F
from ctensor.ops._declare import METHODS

TESTS = pathlib.Path(__file__).parent


def test_no_argument_crashes_the_interpreter():
    run = subprocess.run(
        [sys.executable, "-m", "op_samples.hostile", "0", "60"],
        cwd=TESTS,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, f"{run.stdout.splitlines()[-1:]}\n{run.stderr}"


def test_no_public_function_escapes_the_hostile_calls():
    exported = {f"Tensor.{name}" for name in METHODS if callable(METHODS[name])} | {
        prefix + name
        for prefix, namespace in NAMESPACES.items()
        for name in getattr(namespace, "__all__", ())
        if callable(getattr(namespace, name))
    }
    public = {path for path in exported if not re.search(r"\b_[a-z]", path)}
    assert len(public) > 1000
    assert public - set(public_functions()) <= set(LEFT_OUT)


def test_the_methods_of_tensor_refuse_another_self():
    for name in "dim", "numel", "size", "stride", "storage_offset", "data_ptr", "is_inference":
        with pytest.raises(TypeError, match="called on NoneType"):
            getattr(ct.Tensor, name)(None)


def test_beta_slopes_are_nan_outside_the_distribution():
    x, alpha, total = ct.Tensor([[1.5, -0.5, 0.5, 0.5], [1, 1, -1.5, 2], [2, 2, 2, 0.3]])
    assert ct._dirichlet_grad(x, alpha, total).isnan().all()


def test_a_truncated_normal_reaches_a_tail_with_no_end():
    ct.manual_seed(0)
    for high in 1e19, math.inf:
        drawn = ct.nn.init.trunc_normal_(ct.empty(4000), a=2, b=high)
        assert drawn.min() >= 2 and drawn.mean().item() == pytest.approx(2.373, abs=0.02)


def test_a_number_is_not_taken_for_a_file_descriptor():
    with pytest.raises(TypeError, match="not int"):
        ct.UntypedStorage.from_file(999, nbytes=1)


def test_any_byte_but_zero_is_one_true():
    truths = ct.tensor([0, 1, 240, 2] * 50, dtype=ct.uint8).view(ct.bool)
    assert truths.sum().item() == truths.cumsum(0)[-1].item() == 150
    assert truths.float().tolist() == [0, 1, 1, 1] * 50
    assert truths.argmax().item() == 1


def grid():
    return ct.ones(3, 4)


def square_of_ints():
    return ct.ones(2, 2, dtype=ct.int64)


def index(*values):
    return ct.tensor(values)


REFUSALS = {
    "whole numbers": lambda: ct.addmm(*[square_of_ints()] * 3, alpha=0.5),
    "alpha=0.5": lambda: index(1, 2).index_add(0, index(0), index(1), alpha=0.5),
    r"source of shape \[1\]": lambda: ct.ones(()).index_add(0, index(0), ct.ones(1)),
    "cannot be broadcast": lambda: F.linear(ct.ones(2, 3, 4), grid(), ct.ones(6, 3)),
    "valid value for reduction": lambda: F.cross_entropy(grid(), index(0, 1, 2), reduction=[]),
    "ignore_index": lambda: F.cross_entropy(grid(), grid(), ignore_index=1),
    "at least one class": lambda: F.cross_entropy(ct.ones(3, 0), ct.ones(3, 0)),
    "rounding_mode": lambda: ct.div(grid(), 2, rounding_mode=[]),
    "at least zero": lambda: ct.isclose(grid(), grid(), atol=-1),
    "could be anything": lambda: ct.ones(2, 0).unflatten(1, (0, -1)),
    "at most one dim": lambda: grid().tensor_split(ct.empty(2**40, 0, dtype=ct.int64)),
    "Dimension out of range": lambda: ct.ones(()).flip(3),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_their_cause(message):
    with pytest.raises((RuntimeError, ValueError, IndexError), match=message):
        REFUSALS[message]()


@pytest.mark.parametrize("dtype", [ct.float16, ct.float32])
@pytest.mark.parametrize(
    "write",
    [
        lambda x, places, values: x.index_put_([places], values),
        lambda x, places, values: x.index_put_([places], values, accumulate=True),
        lambda x, places, values: x.index_add_(0, places, values),
        lambda x, places, values: x.scatter_(0, places, values),
        lambda x, places, values: x.scatter_(0, places, 1),
        lambda x, places, values: x.scatter_add_(0, places, values),
    ],
)
def test_a_write_with_one_bad_index_changes_nothing(write, dtype):
    x = ct.zeros(3, dtype=dtype)
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        write(x, index(0, 1, 3), ct.ones(3, dtype=dtype))
    assert x.tolist() == [0, 0, 0]


@pytest.mark.parametrize("shape", [(0, 2**40), (2**40, 0), (2**40, 0, 3)])
def test_factoring_a_vast_empty_tensor_does_not_walk_it(shape):
    A = ct.empty(shape)
    assert ct.linalg.svdvals(A).shape == (*shape[:-2], 0)
    assert ct.linalg.qr(A).R.shape == (*shape[:-2], 0, shape[-1])


def test_a_write_may_read_its_own_target():
    x = index(1, 2, 0)
    assert x.scatter_(0, x, x).tolist() == [0, 1, 2]
    assert x.index_add_(0, index(1, 2, 0), x).tolist() == [2, 1, 3]
    square = ct.tensor([[1.0, 2.0], [3.0, 4.0]])
    assert square.addmm_(square, square).tolist() == [[8, 12], [18, 26]]


def test_integer_products_wrap_round():
    one = ct.ones(1, 1, dtype=ct.uint8)
    assert ct.addmm(one, one, one, beta=-1, alpha=-2.0).item() == 253


def test_means_and_slopes_of_narrow_integers_do_not_wrap_round():
    large, falling = ct.full((2,), 100, dtype=ct.int8), ct.tensor([4, 2, 1], dtype=ct.uint8)
    assert ct.trapezoid(large).item() == 100
    assert ct.cumulative_trapezoid(ct.ones(3), falling).tolist() == [-2, -3]
    assert ct.gradient(3.0 * falling, spacing=[falling])[0].tolist() == [3, 3, 3]
    assert large.scatter_reduce(0, ct.tensor([0, 0]), large, "mean").tolist() == [100, 100]


def test_to_refuses_a_second_dtype_or_device():
    x, options = ct.ones(1), ct.TensorOptions(device="cpu")
    for first in ct.int32, x:
        with pytest.raises(TypeError, match="dtype twice"):
            x.to(first, dtype=ct.float64)
    with pytest.raises(TypeError, match="device twice"):
        x.to("cpu", device="cuda")
    assert x.to(options, dtype=ct.float64).dtype is ct.float64


def test_to_takes_two_spellings_of_one_dtype_or_device():
    x = ct.ones(1)
    assert x.to("cpu", device=ct.Device("cpu")) is x
    assert x.to(x, device="cpu") is x
    assert x.to(float, dtype=ct.float64).dtype is ct.float64


@pytest.mark.parametrize("make", [ct.empty_strided, ct.ones(1).new_empty_strided])
def test_given_strides_refuse_the_options_that_they_would_lose(make):
    out = ct.ones(2)
    for name, value in ("out", out), ("memory_format", ct.channels_last), ("layout", ct.sparse_coo):
        with pytest.raises((TypeError, RuntimeError), match=name):
            make((2,), (1,), **{name: value})
    assert out.tolist() == [1, 1]


def test_a_triangles_indices_must_fit_their_dtype():
    assert ct.tril_indices(128, 1, dtype=ct.int8)[0, -1].item() == 127
    with pytest.raises(RuntimeError, match="overflow"):
        ct.tril_indices(129, 1, dtype=ct.int8)


def test_an_empty_range_is_not_a_histograms_default():
    with pytest.raises(RuntimeError, match="pair of numbers"):
        ct.histogram(ct.ones(2), 2, range=())


def test_float16_composites_survive_more_elements_than_it_can_count():
    count = 100_000
    ones = ct.ones(count, dtype=ct.float16)
    assert ones.logsumexp(0).item() == pytest.approx(1 + math.log(count), rel=1e-3)
    assert ones.norm(3).item() == pytest.approx(count ** (1 / 3), rel=1e-3)
    targets = ct.zeros(count, dtype=ct.int64)
    assert F.nll_loss(-ones.unsqueeze(1), targets).item() == 1
    smoothed = F.cross_entropy(ones.expand(2, count).T, targets, label_smoothing=0.5)
    assert smoothed.item() == pytest.approx(math.log(2), rel=1e-2)


def test_float16_closeness_does_not_overflow():
    a, b = ct.tensor([[-60000.0], [60000.0]], dtype=ct.float16)
    assert ct.allclose(a, b, rtol=2.5)


def test_adam_counts_the_steps_of_an_empty_parameter():
    weight = ct.empty(0, 3, requires_grad=True)
    weight.grad = ct.empty(0, 3)
    optimizer = ct.optim.Adam([weight])
    optimizer.step()
    optimizer.step()
    assert optimizer.state[weight]["step"].item() == 2
