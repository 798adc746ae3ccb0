"""Distributions and their transforms against PyTorch's: values, gradients and seeded samples."""

import inspect
from importlib import import_module

import numpy as np
import pytest
import torch
from distribution_samples import (
    BIJECTIONS,
    CONSTRAINTS,
    COVARIANCE,
    DISTRIBUTIONS,
    KL_PAIRS,
    WEIGHTS,
    kl_pair,
    optional,
)

import ctensor as ct


def compare(observe, dtype="float64"):
    """Run `observe(D, t)` in both libraries, and compare its results and their gradients."""
    ours, theirs = (results_in(lib, observe, getattr(lib, dtype)) for lib in (ct, torch))
    assert ours.keys() == theirs.keys()
    for key, expected in theirs.items():
        # PyTorch's Bessel functions and its slopes of beta samples are fits with about these errors.
        tolerance = 1e-6 if dtype == "float64" and key != "gradient of rsample" else 2e-4
        if isinstance(expected, np.ndarray):
            np.testing.assert_allclose(
                ours[key], expected, tolerance, tolerance, err_msg=key, strict=True
            )
        else:
            assert ours[key] == expected, key


def results_in(lib, observe, dtype):
    leaves = []

    def t(values):
        leaves.append(lib.tensor(values, dtype=dtype, requires_grad=True))
        return leaves[-1]

    lib.manual_seed(0)
    results = observe(lib.distributions, t)
    for key, value in list(results.items()):
        if isinstance(value, lib.Tensor):
            results[key] = value.detach().numpy()
            if value.requires_grad and value.isfinite().all():
                grads = lib.autograd.grad(
                    value.sin().sum(), leaves, retain_graph=True, materialize_grads=True
                )
                results[f"gradient of {key}"] = lib.cat([x.flatten() for x in grads]).numpy()
    return results


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_distribution(name, dtype):
    def observe(D, t):
        d = DISTRIBUTIONS[name](D, t)
        results = {"repr": repr(d), "shapes": (tuple(d.batch_shape), tuple(d.event_shape))}
        results["traits"] = d.has_rsample, d.has_enumerate_support, list(d.arg_constraints)
        results["support"] = type(d.support).__name__, d.support.event_dim, d.support.is_discrete
        x = results["sample"] = d.sample((5, 2))
        results["expanded sample"] = d.expand((3, 2)).sample()
        results["log_prob"], results["cdf"] = d.log_prob(x), optional(d, "cdf", x)
        if isinstance(d, D.Gamma):  # PyTorch has no gradient for this.
            results["cdf"] = results["cdf"].detach()
        results["icdf"] = optional(d, "icdf", t([0.2, 0.7]))
        for member in "rsample", "mean", "mode", "variance", "stddev", "enumerate_support":
            results[member] = optional(d, member)
        return results | {parameter: getattr(d, parameter) for parameter in d.arg_constraints}

    compare(observe, dtype)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_entropy(name):
    compare(lambda D, t: {"entropy": optional(DISTRIBUTIONS[name](D, t), "entropy")})


@pytest.mark.parametrize("names", KL_PAIRS, ids="-".join)
def test_kl_divergence(names):
    compare(lambda D, t: {"divergence": D.kl_divergence(*kl_pair(names, D, t))})


@pytest.mark.parametrize("name", BIJECTIONS)
def test_bijection(name):
    def observe(D, t):
        transform, x = BIJECTIONS[name](D, t), t(WEIGHTS) / 4
        y = transform(x)
        return {
            "y": y,
            "x": transform.inv(y),
            "jacobian": transform.log_abs_det_jacobian(x, y),
            "reprs": (repr(transform), repr(transform.inv), repr(transform.codomain)),
        }

    compare(observe)


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_constraint(name):
    def observe(D, t):
        constraint, x = CONSTRAINTS[name](D.constraints), t(COVARIANCE)
        onto = D.transform_to(constraint)
        return {"check": constraint.check(x), "onto": onto(x), "reprs": repr((constraint, onto))}

    compare(observe)


@pytest.mark.parametrize("name", ct.distributions.__all__)
def test_module_paths_and_signatures(name):
    ours, theirs = (getattr(lib.distributions, name) for lib in (ct, torch))
    if inspect.isclass(theirs) or inspect.isfunction(theirs):
        assert getattr(import_module("ctensor" + theirs.__module__[5:]), name) is ours
        parameters = [inspect.signature(x).parameters.values() for x in (ours, theirs)]
        assert len({tuple((p.name, p.default) for p in each) for each in parameters}) == 1
    else:
        assert type(ours).__name__ == type(theirs).__name__
