"""Train for many steps, and fail if anything grows: `python tests/long_runs.py [STEPS]`, on Linux."""

import gc
import itertools
import sys

from scarce_memory import resident_memory

import ctensor as ct
from ctensor import nn, optim

BAD_LABEL, FAILING_HOOK = "a bad label", "a hook that raises"
# A leak of one object a step is far beyond these, and Python's own caches stay within them.
MOST_GROWTH = {"objects": 20, "blocks": 200, "resident KiB": 1024}


def fail(gradient):
    raise ZeroDivisionError


def trainer(prepare, trouble):
    """A function that takes so many steps. With `trouble`, every other one raises."""
    model = nn.Sequential(
        nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(inplace=True), nn.Dropout(0.1), nn.Linear(8, 3)
    )
    optimizer = optim.Adam(model.parameters())

    @prepare
    def step(x, labels, has_hook):
        optimizer.zero_grad()
        scores = model(x)
        if has_hook:
            scores.register_hook(fail)
        loss = nn.functional.cross_entropy(scores, labels)
        loss.backward()
        optimizer.step()
        return loss

    def train(steps):
        raised = 0
        for number in range(steps):
            x, now = ct.randn(8, 4), trouble if number % 2 else None
            labels = x[:, :3].argmax(1) + 3 * (now == BAD_LABEL)
            try:
                assert step(x, labels, now == FAILING_HOOK).isfinite()
            except (IndexError, ZeroDivisionError):
                raised += 1
        assert raised == (steps // 2 if trouble else 0)

    return step, train


def measure():
    gc.collect()
    # Not the peak: a process inherits its parent's, and a leak would hide below that.
    counts = len(gc.get_objects()), sys.getallocatedblocks(), resident_memory() // 1024
    return dict(zip(MOST_GROWTH, counts, strict=True))


def stays_flat(is_compiled, trouble, steps):
    step, train = trainer(ct.jit.compile if is_compiled else lambda step: step, trouble)
    train(300)
    measure()
    before = measure()
    train(steps)
    growth = {name: count - before[name] for name, count in measure().items()}
    replays = f"{step.replays:,} replays" if is_compiled else "eager"
    print(
        f"{steps:,} steps, {replays}, with {trouble or 'no errors'}: grew by {growth}", flush=True
    )
    assert not is_compiled or step.replays >= steps // 2
    return all(growth[name] <= most for name, most in MOST_GROWTH.items())


if __name__ == "__main__":
    steps = int(sys.argv[1]) if sys.argv[1:] else 100_000
    runs = itertools.product([False, True], [None, BAD_LABEL, FAILING_HOOK])
    sys.exit(not all([stays_flat(*run, steps) for run in runs]))
