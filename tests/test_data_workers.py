"""A loader's worker processes: their batches, their errors, and how they end."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import ctensor as ct
from ctensor.utils.data import DataLoader, TensorDataset, get_worker_info

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


class Calls:
    """A dataset whose sample `i` is `function(i)`."""

    def __init__(self, function, length=6):
        self.function, self.length = function, length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


class TwoPartError(Exception):
    def __init__(self, what, where):
        super().__init__(f"{what} at {where}")


def forked(function, length=6, **options):
    dataset = Calls(function, length)
    return DataLoader(dataset, None, num_workers=2, multiprocessing_context="fork", **options)


def never():
    threading.Event().wait()


@pytest.fixture(autouse=True)
def no_worker_is_left():
    before = set(multiprocessing.active_children())
    yield
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_large_batches_arrive_in_order_and_writable(method):
    values = ct.randn(9, 100_000)
    dataset = TensorDataset(values, values[:, 0].bfloat16())
    dataset.lock = multiprocessing.get_context(method).Lock()
    wide, narrow = zip(
        *DataLoader(dataset, 2, num_workers=2, multiprocessing_context=method), strict=True
    )
    assert ct.equal(ct.cat([batch.neg_() for batch in wide]), -values)
    assert ct.equal(ct.cat(narrow), dataset.tensors[1])


def test_large_requests_do_not_block_large_replies():
    loader = DataLoader(TensorDataset(ct.arange(600_000)), 100_000, num_workers=1)
    assert [batch[0].item() for (batch,) in loader] == list(range(0, 600_000, 100_000))


def test_reused_buffer_is_copied_before_the_next_sample():
    buffer = ct.zeros(200_000)
    assert [x[-1].item() for x in forked(buffer.fill_, prefetch_factor=3)] == [0, 1, 2, 3, 4, 5]


def test_each_worker_has_its_own_seed_and_dataset():
    def label(id):
        get_worker_info().dataset.function = lambda _: (id, ct.initial_seed(), np.random.rand())

    ids, seeds, draws = zip(*forked(None, 2, worker_init_fn=label), strict=True)
    assert (ids, seeds[1] - seeds[0], len(set(draws))) == ((0, 1), 1, 2)
    assert get_worker_info() is None


def test_persistent_workers_start_each_pass_afresh():
    loader = forked(lambda index: (index, os.getpid()), persistent_workers=True)
    next(iter(loader))
    first = list(loader)
    assert ([index for index, _ in first], list(loader)) == (list(range(6)), first)


def test_out_of_order_batches_pass_a_slow_one():
    go = multiprocessing.get_context("fork").Event()
    batches = iter(forked(lambda index: index or (go.wait() and 0), in_order=False))
    assert next(batches) == 1
    go.set()
    assert sorted(batches) == [0, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "error", [KeyError("k"), FileNotFoundError(2, "gone", "a"), TwoPartError("bad", 1)]
)
def test_error_keeps_its_type_and_traceback_and_later_batches_come(error):
    def read_sample(index):
        if index == 1:
            raise error
        return index

    batches = iter(forked(read_sample))
    assert next(batches) == 0
    with pytest.raises(type(error)) as caught:
        next(batches)
    assert str(caught.value) == str(error)
    assert "worker process 1" in caught.value.__notes__[0]
    assert "in read_sample" in caught.value.__notes__[0]
    assert list(batches) == [2, 3, 4, 5]


def test_error_of_a_local_class_arrives_as_its_base():
    class LocalError(IndexError):
        pass

    def fail(_):
        raise LocalError("local")

    with pytest.raises(IndexError, match="local"):
        list(forked(fail))


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        (abs, {"worker_init_fn": lambda id: 1 / 0}, ZeroDivisionError, "division"),
        (lambda _: threading.Lock(), {}, TypeError, "pickle"),
        (lambda _: os.kill(os.getpid(), signal.SIGKILL), {}, RuntimeError, "signal 9"),
        (lambda _: os._exit(3), {}, RuntimeError, "exit code 3"),
        (lambda _: never(), {"timeout": 0.05}, RuntimeError, "timed out"),
    ],
)
def test_failures_reach_the_caller(function, options, error, message):
    with pytest.raises(error, match=message):
        list(forked(function, **options))


def test_persistent_workers_are_replaced_after_a_crash():
    loader = forked(lambda _: os._exit(1), persistent_workers=True)
    batches = iter(loader)
    for message in ("exited unexpectedly", "have stopped"):
        with pytest.raises(RuntimeError, match=message):
            next(batches)
    loader.dataset.function = abs
    assert list(loader) == list(range(6))


def test_abandoned_iterator_stops_busy_workers():
    pid = next(iter(forked(lambda index: never() if index else os.getpid())))
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


STUCK = """
import signal, sys, time
from ctensor.utils.data import DataLoader

def collate(batch):
    time.sleep(0 if batch[0] < 2 else 600)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    loader = DataLoader(range(9), num_workers=2, collate_fn=collate, multiprocessing_context=sys.argv[1])
    for number, _ in enumerate(loader):
        if number == 1:
            print("ready", flush=True)
"""
UNGUARDED = """
from ctensor.utils.data import DataLoader
list(DataLoader(bytes(10**7), num_workers=1, multiprocessing_context="spawn"))
"""


def start(tmp_path, source, *arguments):
    script = tmp_path / "script.py"
    script.write_text(source)
    return subprocess.Popen(
        [sys.executable, script, *arguments],
        env=os.environ | {"PYTHONPATH": os.path.dirname(ct.__path__[0])},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


@pytest.mark.parametrize(
    ("method", "send", "number"),
    [
        ("fork", os.killpg, signal.SIGINT),
        ("fork", os.kill, signal.SIGKILL),
        ("spawn", os.kill, signal.SIGKILL),
    ],
)
def test_workers_end_with_their_parent(tmp_path, method, send, number):
    parent = start(tmp_path, STUCK, method)
    assert parent.stdout.readline() == "ready\n"
    send(parent.pid, number)
    # The workers share these pipes, so reading to their end waits for the workers too.
    _, errors = parent.communicate(timeout=60)
    assert parent.returncode == -number
    assert errors.count("KeyboardInterrupt") == (number == signal.SIGINT)


def test_spawning_without_a_main_guard_is_an_error(tmp_path):
    _, errors = start(tmp_path, UNGUARDED).communicate(timeout=60)
    assert "exited unexpectedly" in errors
