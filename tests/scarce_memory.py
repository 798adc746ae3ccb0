"""Running a check in a forked process whose address space is capped, so that it can harm nothing."""

import contextlib
import os
import resource
import signal
import sys
import traceback
import warnings
from pathlib import Path

import pytest

# AddressSanitizer reserves its heap beforehand, so no cap on address space reaches it.
needs_cap = pytest.mark.skipif(
    sys.platform != "linux" or "asan" in Path("/proc/self/maps").read_text(),
    reason="needs /proc, and a cap on memory that holds",
)

# Only so that a deadlock or an endless loop fails its test.
PATIENCE_SECONDS = 120


def address_space():
    return _statm_bytes(0)


def resident_memory():
    return _statm_bytes(1)


def _statm_bytes(field):
    return int(Path("/proc/self/statm").read_text().split()[field]) * resource.getpagesize()


@contextlib.contextmanager
def capped(kind, amount):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (amount, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def in_child(check):
    """The exit code of a forked process that calls `check`: 1 if that raises, or minus a signal."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    code = 1
    try:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.alarm(PATIENCE_SECONDS)
        check()
        code = 0
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os._exit(code)
