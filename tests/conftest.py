"""What every test may take for granted."""

import gc

import pytest

import ctensor as ct


@pytest.fixture(autouse=True)
def seeded():
    """What a test draws does not depend on which tests ran before it."""
    ct.default_generator.manual_seed(0)


@pytest.fixture(autouse=True)
def restore_thread_count():
    count = ct.get_num_threads()
    yield
    if ct.get_num_threads() != count:
        ct.set_num_threads(count)


@pytest.fixture
def no_collector():
    """So that only reference counts free anything."""
    gc.disable()
    yield
    gc.enable()
