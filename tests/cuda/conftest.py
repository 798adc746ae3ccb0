"""Run these tests with `make test-cuda`, or `tests/cuda/run pytest tests/cuda`."""

import ctensor as ct

# Each dtype compiles its own kernels. These three take the float, the half and the integer paths.
USUAL_DTYPES = (ct.float32, ct.float16, ct.int64)


def pytest_addoption(parser):
    parser.addoption("--all-dtypes", action="store_true", help="test CUDA in every dtype")


def pytest_generate_tests(metafunc):
    """A test that takes `dtype`, and does not parametrise it itself, runs in each chosen dtype."""
    marks = metafunc.definition.iter_markers("parametrize")
    own = any("dtype" in _parameter_names(mark.args[0]) for mark in marks)
    if "dtype" in metafunc.fixturenames and not own:
        chosen = ct.dtypes.ALL if metafunc.config.getoption("--all-dtypes") else USUAL_DTYPES
        metafunc.parametrize("dtype", chosen, ids=[dtype.name for dtype in chosen])


def _parameter_names(names):
    return names.replace(",", " ").split() if isinstance(names, str) else names
