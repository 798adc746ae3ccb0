"""Checking that a seeded program draws the same numbers on ctensor and on PyTorch."""

import numpy as np
import pytest
import torch

import ctensor as ct

SIZES = [1, 2, 15, 16, 17, 32, 40, 625, 70001]


def run(library, program):
    """Return what the program drew, and then draws that show the position and the spare normal."""
    library.manual_seed(11)
    drawn = [np.array(tensor.tolist()) for tensor in program(library)]
    return drawn, library.randn(1, dtype=library.float64).item(), library.rand(2).tolist()


def check(program, tolerance=0.0):
    actual, actual_normal, actual_next = run(ct, program)
    expected, expected_normal, expected_next = run(torch, program)
    for ours, theirs in zip(actual, expected, strict=True):
        if tolerance:
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)
    assert actual_normal == pytest.approx(expected_normal, abs=1e-14)
    assert actual_next == expected_next


def blanks(library, dtype):
    return [library.empty(size, dtype=getattr(library, dtype)) for size in SIZES]


def few_ulp(dtype):
    return 6 * torch.finfo(getattr(torch, dtype)).eps
