"""The stand-in driver gives a GPU's answers, and catches the bugs that it says it catches."""

import ctypes
import os
import signal
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pycuda import driver

from ctensor._backends.cuda import compiler

driver.init()
pytestmark = pytest.mark.skipif(
    "stand-in" not in driver.Device(0).name(), reason="planted bugs would ruin a real context"
)

PLANTED = Path(__file__).parent / "stand_in"


@pytest.fixture(autouse=True)
def context(monkeypatch):
    compiler._headers()  # read from the real folder, before it is swapped
    monkeypatch.setattr(compiler, "SOURCES", PLANTED)
    monkeypatch.setenv("STAND_IN_KERNELS", str(PLANTED))
    context = driver.Device(0).retain_primary_context()
    context.push()
    yield context
    context.pop()


def load(kernel):
    symbol, cubin = compiler.compiled(f"planted::{kernel}", (9, 0))
    return driver.module_from_buffer(cubin).get_function(symbol.decode())


def launch(function, values, block, grid=(1,), layout="P"):
    memory = driver.to_device(values)
    function._launch_kernel(grid, block, struct.pack(layout, int(memory)), 0, None)
    return driver.from_device_like(memory, values).tolist()


def ints(count):
    return np.zeros(count, np.int32)


def test_warp_functions_with_masks_widths_and_a_partial_warp():
    lanes = np.arange(40) % 32
    expected = [
        lanes // 8 * 8 + 3,
        np.where(lanes < 2, lanes, lanes - 2),
        np.where(lanes % 4 == 3, lanes, lanes + 1),
        lanes ^ 1,
        [4] * 32 + [2] * 8,
        [2] * 40,
    ]
    function = load("warp_functions")
    for _ in range(2):
        assert launch(function, ints(240), (40,)) == np.concatenate(expected).tolist()


@pytest.mark.parametrize(("c_type", "error"), [("float", 1e-5), ("double", 1e-13)])
@pytest.mark.parametrize("x", [1e-12, 0.3, 0.9])
def test_special_functions(c_type, error, x):
    values = np.full(5, x, np.float32 if c_type == "float" else np.float64)
    expected = [x, x, x**-0.5, np.sin(np.pi * x), np.cos(np.pi * x)]
    got = launch(load(f"special_functions<{c_type}>"), values, (1,))
    np.testing.assert_allclose(got, expected, rtol=error)


@pytest.mark.parametrize("with_barrier", ["true", "false"])
def test_a_missing_barrier_shows_within_two_launches(with_barrier):
    function = load(f"take_from_previous_thread<{with_barrier}>")
    right = [launch(function, ints(64), (64,)) == [0, *range(63)] for _ in range(2)]
    assert all(right) == (with_barrier == "true")


@pytest.mark.parametrize(
    ("kernel", "how", "message"),
    [
        ("divergent_barrier", {"block": (32,)}, "divergent barrier"),
        ("absent_lane", {"block": (32,)}, "lane that never calls"),
        ("misaligned_load", {"block": (1,)}, "misaligned address at .*common.cuh"),
        ("write_own_element", {"block": (65,)}, "write after an allocation of 256 bytes"),
        ("write_own_element", {"block": (129,)}, "__launch_bounds__"),
        ("write_own_element", {"block": (33, 32)}, "too large a block"),
        ("write_own_element", {"block": (1,), "grid": (0,)}, "empty grid"),
        ("write_own_element", {"block": (1,), "grid": (1, 65536)}, "too large a grid"),
        ("write_own_element", {"block": (1,), "layout": "P4x"}, "12 bytes of arguments, not 8"),
    ],
)
def test_bad_launches_are_refused(kernel, how, message):
    with pytest.raises(driver.Error, match=message):
        launch(load(kernel), ints(64), **how)


def test_a_launch_needs_the_context_of_its_function_and_of_its_memory():
    function, memory = load("write_own_element"), driver.mem_alloc(4)
    arguments = (1,), (1,), struct.pack("P", int(memory)), 0, None
    other = driver.Device(1).retain_primary_context()
    other.push()
    try:
        with pytest.raises(driver.Error, match="another context"):
            function._launch_kernel(*arguments)
        with pytest.raises(driver.Error, match="another device's memory"):
            load("write_own_element")._launch_kernel(*arguments)
    finally:
        other.pop()


def test_memory_starts_as_nan_and_has_bounds():
    memory = driver.mem_alloc(16)
    assert np.isnan(driver.from_device(memory, 4, np.float32)).all()
    with pytest.raises(driver.Error, match="past the end"):
        driver.memcpy_htod(memory, ints(5))
    with pytest.raises(driver.MemoryError):
        driver.mem_alloc(driver.mem_get_info()[0] + 1)


def test_the_host_cannot_read_device_memory():
    libc = ctypes.CDLL(None)
    key = libc.pkey_alloc(0, 0)
    if key < 0:
        pytest.skip("this machine has no memory protection keys")
    libc.pkey_free(key)
    code = """
import ctypes, resource, pycuda.autoprimaryctx, pycuda.driver
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
memory = pycuda.driver.mem_alloc(4)
ctypes.string_at(int(memory), 4)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGSEGV


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_no_cuda():
    synchronize = ctypes.CDLL("libcuda.so.1").cuCtxSynchronize
    child = os.fork()
    if child == 0:
        os._exit(synchronize())
    not_initialized = 3
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == not_initialized
