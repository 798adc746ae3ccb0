"""The thread pool: resizing, several callers at once, fork, signals and exit."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fresh_process import run_code

import ctensor as ct

# Small whole numbers multiply exactly, and a product of this size is shared between threads.
VALUES = np.random.default_rng(0).integers(-3, 4, (160, 160)).astype(np.float32)
SQUARE = VALUES @ VALUES

PRELUDE = """
import os, signal, threading, time
import ctensor as ct

def multiply():
    ones = ct.ones(160, 160)
    return bool(((ones @ ones).numpy() == 160).all())

def multiply_forever():
    while True:
        multiply()

def thread_ids():
    return set(os.listdir("/proc/self/task"))
"""

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")


def product_is_right():
    a = ct.from_numpy(VALUES)
    return np.array_equal((a @ a).numpy(), SQUARE)


def run_script(body):
    run_code(PRELUDE, body)


def test_pool_grows_and_shrinks():
    for count in [1, 4, 2, 7, 1, 3]:
        ct.set_num_threads(count)
        assert ct.get_num_threads() == count
        assert product_is_right()


def test_several_callers_while_the_pool_is_resized():
    def resize_and_multiply(turn):
        ct.set_num_threads(1 + turn % 5)
        return all(product_is_right() for _ in range(5))

    with ThreadPoolExecutor(4) as callers:
        assert all(callers.map(resize_and_multiply, range(40)))


@needs_proc
def test_workers_start_on_first_use_and_leave_when_unwanted():
    run_script("""
        before = thread_ids()
        ct.set_num_threads(4)
        assert thread_ids() == before
        assert multiply()
        assert len(thread_ids() - before) == 3
        ct.set_num_threads(2)
        while len(thread_ids() - before) != 1:
            time.sleep(0.001)
        assert multiply()
    """)


@needs_proc
def test_workers_leave_signals_to_python():
    run_script("""
        before = thread_ids()
        ct.set_num_threads(2)
        assert multiply()
        (worker,) = thread_ids() - before
        with open(f"/proc/self/task/{worker}/status") as status:
            (blocked,) = (int(line.split()[1], 16) for line in status if line.startswith("SigBlk"))
        assert blocked >> (signal.SIGINT - 1) & 1
        assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])
    """)


@needs_proc
def test_fork_while_another_thread_uses_the_pool():
    run_script("""
        ct.set_num_threads(3)
        threading.Thread(target=multiply_forever, daemon=True).start()
        for _ in range(10):
            assert multiply()
            child = os.fork()
            if child == 0:
                os._exit(0 if multiply() and len(thread_ids()) == 3 else 1)
            assert os.waitpid(child, 0)[1] == 0
    """)


def test_exit_while_daemon_threads_use_the_pool():
    run_script("""
        ct.set_num_threads(3)
        for _ in range(2):
            threading.Thread(target=multiply_forever, daemon=True).start()
        assert all(multiply() for _ in range(20))
    """)
