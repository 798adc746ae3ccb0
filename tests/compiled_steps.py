"""Running a step compiled and eagerly, side by side."""

import warnings

import ctensor as ct


def assert_identical(found, expected):
    """The same structure, and in each tensor the same bits."""
    assert type(found) is type(expected)
    if isinstance(expected, ct.Tensor):
        assert (found.dtype, found.shape, found.device) == (
            expected.dtype, expected.shape, expected.device,
        )  # fmt: skip
        same = (found == expected) | (found.isnan() & expected.isnan())
        assert same.all(), f"found\n{found}\nbut expected\n{expected}"
    elif isinstance(expected, dict):
        assert_identical(list(found.items()), list(expected.items()))
    elif isinstance(expected, (tuple, list)):
        assert len(found) == len(expected)
        for pair in zip(found, expected, strict=True):
            assert_identical(*pair)
    else:
        assert found == expected


def compare(program):
    """`program(prepare)` builds a step, calls `prepare(step)` as it likes, and yields what it sees.

    Returns the compiled steps, none of which may have warned.
    """
    steps = []

    def compile(step):
        steps.append(ct.jit.compile(step))
        return steps[-1]

    seen = []
    for prepare in (lambda step: step, compile):
        ct.manual_seed(0)
        with warnings.catch_warnings(action="error", category=ct.jit.EagerWarning):
            seen.append(list(program(prepare)))
    assert seen[0]
    assert_identical(seen[1], seen[0])
    return steps[0] if len(steps) == 1 else steps
