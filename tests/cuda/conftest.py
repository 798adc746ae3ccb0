"""Run these tests with `make test-cuda`, or some with `tests/cuda/run pytest tests/cuda/FILE`."""

from every_kernel import EveryKernel

import ctensor as ct

# Each dtype compiles its own kernels. These three take the float, the half and the integer paths.
USUAL_DTYPES = (ct.float32, ct.float16, ct.int64)


def pytest_addoption(parser):
    parser.addoption("--all-dtypes", action="store_true", help="test CUDA in every dtype")
    parser.addoption("--every-kernel", action="store_true", help="fail if a kernel goes untested")


def pytest_configure(config):
    if config.getoption("--every-kernel"):
        config.pluginmanager.register(EveryKernel())


def pytest_generate_tests(metafunc):
    """A test that takes `dtype` or `float_dtype`, and gives it no values, runs in each chosen one."""
    chosen = ct.dtypes.ALL if metafunc.config.getoption("--all-dtypes") else USUAL_DTYPES
    floats = [dtype for dtype in chosen if dtype.is_floating_point]
    marks = metafunc.definition.iter_markers("parametrize")
    given = {name for mark in marks for name in _parameter_names(mark.args[0])}
    for name, dtypes in ("dtype", chosen), ("float_dtype", floats):
        if name in metafunc.fixturenames and name not in given:
            metafunc.parametrize(name, dtypes, ids=[dtype.name for dtype in dtypes])


def _parameter_names(names):
    return names.replace(",", " ").split() if isinstance(names, str) else names
