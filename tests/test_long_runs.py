"""What a run of days meets: leaks, threads, forks, Ctrl-C, being killed and a full disk."""

import _thread
import errno
import itertools
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from scarce_memory import capped, in_child, needs_cap

import ctensor as ct
from ctensor import nn, optim
from ctensor._mode import current_mode
from ctensor.serialization import load_safetensors, save_safetensors

eager_and_compiled = pytest.mark.parametrize(
    "prepare", [lambda step: step, ct.jit.compile], ids=["eager", "compiled"]
)


@needs_cap
def test_nothing_grows():
    """`make test-long` takes 100,000 steps."""
    subprocess.run([sys.executable, Path(__file__).with_name("long_runs.py"), "600"], check=True)


def training_step(seed, prepare):
    """Its kernels are large enough for the pool, and to let other threads run."""
    generator = ct.Generator().manual_seed(seed)
    x, weight = (ct.randn(256, 256, generator=generator) for _ in range(2))
    optimizer = optim.Adam([weight.requires_grad_()])

    def step():
        optimizer.zero_grad()
        noise = ct.rand(256, generator=generator)
        loss = nn.functional.mse_loss((x @ weight + noise).tanh(), x)
        loss.backward()
        optimizer.step()
        return loss

    return prepare(step)


def losses(seed, prepare):
    step = training_step(seed, prepare)
    return [step().item() for _ in range(10)]


@eager_and_compiled
def test_threads_train_as_they_would_alone(prepare):
    start = threading.Barrier(4)

    def train(seed):
        start.wait()
        return losses(seed, prepare)

    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(train, range(4)))
    assert together == [losses(seed, lambda step: step) for seed in range(4)]


@eager_and_compiled
def test_forked_child_goes_on_training(prepare):
    expected, step = losses(0, prepare), training_step(0, prepare)
    first = [step().item() for _ in range(5)]

    def finish():
        assert first + [step().item() for _ in range(5)] == expected

    assert in_child(finish) == 0
    finish()


def test_fork_while_another_thread_replays():
    expected, step = losses(1, ct.jit.compile), training_step(0, ct.jit.compile)
    replaying, stop = threading.Event(), threading.Event()

    def train():
        while not stop.is_set():
            step()
            if step.replays:
                replaying.set()

    def check():
        assert step().isfinite() and losses(1, ct.jit.compile) == expected

    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(train)
        running.add_done_callback(lambda _: replaying.set())
        replaying.wait()
        codes = [in_child(check) for _ in range(3)]
        stop.set()
        running.result()
    assert codes == [0, 0, 0]


def test_fork_while_another_thread_captures():
    expected, meeting = losses(0, ct.jit.compile), threading.Barrier(2)

    @ct.jit.compile
    def double(x, waits):
        for _ in range(2 * waits):
            meeting.wait()
        return 2 * x

    def check():
        assert [double(ct.tensor(n), False) for n in range(4)] == [0, 2, 4, 6]
        assert losses(0, ct.jit.compile) == expected

    with ThreadPoolExecutor(1) as threads:
        capturing = threads.submit(double, ct.ones(()), True)
        meeting.wait()
        code = in_child(check)
        meeting.wait()
    assert code == 0 and capturing.result() == 2


class CtrlC:
    """Presses it when freed, from C: so no Python frame notices on the engine's behalf."""

    __del__ = _thread.interrupt_main


def test_ctrl_c_stops_a_backward_pass_at_the_next_node():
    def check():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        leaves = [ct.ones(1, requires_grad=True) for _ in range(1000)]
        factor, total = ct.ones(1), ct.zeros(1)
        factor.when_released = CtrlC()
        for leaf in leaves[:900]:
            total = total + leaf
        total = sum(leaves[900:], total * factor)
        del factor
        with pytest.raises(KeyboardInterrupt):
            total.backward()
        assert [leaf.grad is not None for leaf in leaves] == [False] * 900 + [True] * 100
        leaves[0].exp().backward()

    assert in_child(check) == 0


@pytest.mark.parametrize(
    "guard",
    [ct.no_grad, ct.inference_mode, partial(ct.autocast, "cpu"), ct.autograd.detect_anomaly],
    ids=["no_grad", "inference_mode", "autocast", "detect_anomaly"],
)
def test_ctrl_c_in_the_last_statement_of_a_block_still_ends_its_mode(guard):
    def check():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        key = CtrlC()
        with pytest.raises(KeyboardInterrupt), guard():
            del key
        assert current_mode() == 0

    assert in_child(check) == 0


class Doubled(ct.autograd.Function):
    forward = backward = staticmethod(lambda ctx, x: 2 * x)


def test_ctrl_c_at_any_call_of_a_step_leaves_grad_mode_on():
    layer = nn.Linear(2, 1)
    optimizer = optim.RMSprop(layer.parameters())

    def step_with_ctrl_c_at(place):
        """Returns how many places it reached."""
        events = itertools.count()

        # Python acts on a signal as a Python function begins, and as a compiled one returns.
        def press(frame, event, argument):
            if event in ("call", "c_return") and next(events) == place:
                raise KeyboardInterrupt

        try:
            sys.setprofile(press)
            Doubled.apply(layer(ct.ones(2))).backward()
            optimizer.step()
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        return next(events)

    def check():
        places = step_with_ctrl_c_at(None)
        assert places > 50
        for place in range(places):
            step_with_ctrl_c_at(place)
            assert ct.is_grad_enabled()

    assert in_child(check) == 0


def test_ctrl_c_stops_a_long_replay():
    def check():
        ct.set_num_threads(1)
        x, done = ct.rand(1 << 20), ct.zeros(())

        @ct.jit.compile
        def step():
            for _ in range(150):
                x.copy_(x.cumsum(0).sin())
                done.add_(1)

        while not step.replays:
            step()
        done.zero_()
        # A timer of CPU time fires early in the step, however busy the machine is.
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_PROF, 0.005)
            step()
        assert done < 150

    assert in_child(check) == 0


def save_trace(weights, path):
    model = nn.Linear(100, 100, bias=False)
    model.load_state_dict(weights)
    ct.jit.save(ct.jit.trace(model, ct.ones(100)), path)


@pytest.mark.parametrize(
    ("save", "load"),
    [
        (ct.save, ct.load),
        (save_safetensors, load_safetensors),
        (save_trace, lambda path: ct.jit.load(path).state_dict()),
    ],
    ids=["save", "save_safetensors", "jit.save"],
)
@pytest.mark.parametrize("is_killed", [False, True], ids=["disk is full", "killed"])
def test_save_that_stops_at_any_byte_keeps_the_old_file(tmp_path, save, load, is_killed):
    path, old, new = tmp_path / "model", *({"weight": ct.full((100, 100), x)} for x in (1.0, 2.0))
    save(old, path)

    def overwrite(room):
        # Left to its default, this signal ends the process at the write that passes the limit.
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)
        with pytest.raises(OSError, match="model") as caught, capped(resource.RLIMIT_FSIZE, room):
            save(new, path)
        assert caught.value.errno == errno.EFBIG and list(tmp_path.iterdir()) == [path]

    for room in (0, 100, 20_000, path.stat().st_size - 1):
        code = in_child(lambda room=room: overwrite(room))
        assert code == (-signal.SIGXFSZ if is_killed else 0)
        ct.testing.assert_close(load(path), old)
    save(new, path)
    ct.testing.assert_close(load(path), new)
