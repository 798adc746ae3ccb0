"""What `jit.compile` cannot capture runs eagerly, with one warning that gives the line."""

import collections
import dataclasses
import warnings

import numpy as np
import pytest
from compiled_steps import assert_identical

import ctensor as ct
from ctensor import nn, optim
from ctensor.jit._compiler.step import CACHE_SIZE, RETRY_EVERY
from ctensor.utils.checkpoint import checkpoint


class Twice(ct.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, grad):
        return 2 * grad


class Foreign(optim.SGD):
    def step(self):
        self.count = getattr(self, "count", 0) + 1
        for param in self.param_groups[0]["params"]:
            param.data -= param.grad / self.count


@dataclasses.dataclass(slots=True)
class Hidden:
    state: ct.Tensor


class World:
    def __init__(self):
        self.model = nn.Linear(3, 3)
        self.model.recent = {"inputs": collections.deque(maxlen=2)}
        self.optimizer = optim.SGD(self.model.parameters(), 0.1)
        self.carried, self.queue = ct.zeros(3), [ct.zeros(3)]
        self.hidden = Hidden(ct.zeros(3))

    def loss(self, x):
        return self.model(x).square().sum()


def branches(world, x):
    return x if x.sum() > 0 else -x


def masks(world, x):
    return x[x > 0]


def goes_through_numpy(world, x):
    return ct.from_numpy(np.sin(x.numpy()))


def writes_to_numpys_memory(world, x):
    return ct.from_numpy(np.zeros(3, "float32")).add_(x)


def returns_numpys_memory(world, x):
    return ct.as_tensor(np.zeros(3))


def calls_a_function(world, x):
    return Twice.apply(x)


def registers_a_hook(world, x):
    (x.requires_grad_() * 2).register_hook(print)


def recomputes(world, x):
    checkpoint(world.loss, x, use_reentrant=False).backward()


def seeds(world, x):
    return ct.rand(3, generator=ct.Generator().manual_seed(1))


def sets_the_rate(world, x):
    world.optimizer.param_groups[0]["lr"] *= 0.5


def is_sparse(world, x):
    return ct.eye(3).to_sparse().mul(2).to_dense() @ x


def leaves_a_graph(world, x):
    return world.loss(x)


def rebinds(world, x):
    world.carried = world.carried + x
    return world.carried * 1


def rebinds_out_of_sight(world, x):
    world.hidden.state = world.hidden.state + x
    return world.hidden.state * 1


def extends_a_list(world, x):
    world.queue.append(world.queue[-1] + x)
    return world.queue[-1]


def moves_a_parameter(world, x):
    world.model.bias.data = world.model.bias.data + x


def keeps_a_tuple(world, x):
    world.model.state = x + 1, x - 1


def queues_a_tensor(world, x):
    world.model.recent["inputs"].append(x + 1)
    return world.model.recent["inputs"][0]


def returns_an_object(world, x):
    return iter([x])


# Each step, a word of its warning, and a word of the line given, unless that is its first line.
REFUSED = [
    (branches, "values of a tensor", "x.sum() > 0"),
    (masks, "a shape that depends", "x[x > 0]"),
    (goes_through_numpy, "NumPy", "np.sin"),
    (writes_to_numpys_memory, "NumPy", None),
    (returns_numpys_memory, "NumPy", None),
    (calls_a_function, "custom autograd Function", "Twice.apply"),
    (registers_a_hook, "hook", "register_hook"),
    (recomputes, "random generator|hooks", "checkpoint("),
    (seeds, "random generator", "manual_seed"),
    (sets_the_rate, "param_groups", "*= 0.5"),
    (is_sparse, "NumPy|sparse", "to_sparse"),
    (leaves_a_graph, "backward pass is still to come", None),
    (rebinds, "what it read from 'carried'", None),
    (rebinds_out_of_sight, "drops a tensor that it read", None),
    (extends_a_list, "changes a list", None),
    (moves_a_parameter, "other memory", None),
    (keeps_a_tuple, "Linear.state in a tuple", None),
    (queues_a_tensor, "the tensors in Linear.recent", None),
    (returns_an_object, "returns a list_iterator", None),
]


def run(step, prepare, change=lambda world: None):
    ct.manual_seed(0)
    world, seen = World(), []
    step = prepare(step)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for turn in range(8):
            if turn == 4:
                change(world)
            result = step(world, ct.randn(3))
            seen.append(result.detach().clone() if isinstance(result, ct.Tensor) else None)
    seen += [(param, param.grad) for param in world.model.parameters()]
    return seen, caught, step


def assert_refused(step, reason, line, change=lambda world: None):
    found, (warning,), compiled = run(step, ct.jit.compile, change)
    assert_identical(found, run(step, lambda step: step, change)[0])
    assert (warning.category, warning.filename) == (ct.jit.EagerWarning, __file__)
    message = str(warning.message)
    assert step.__name__ in message and any(word in message for word in reason.split("|"))
    assert (line or f"{__file__}:{step.__code__.co_firstlineno}") in message
    assert compiled.captures <= 4
    return compiled


@pytest.mark.parametrize(("step", "reason", "line"), REFUSED, ids=[r[0].__name__ for r in REFUSED])
def test_a_step_that_cannot_be_replayed(step, reason, line):
    assert assert_refused(step, reason, line).replays == 0


def trains(world, x):
    world.optimizer.zero_grad()
    loss = world.model(x).sum()
    loss.backward()
    world.optimizer.step()
    return loss


LATE_CHANGES = {
    "world.model(x)": lambda world: world.model.register_forward_hook(lambda _, x, y: y * 3),
    "loss.backward()": lambda world: world.model.bias.register_hook(lambda grad: grad * 3),
    "optimizer.step()": lambda world: world.optimizer.register_step_post_hook(
        lambda *_: world.model.bias.data.neg_()
    ),
}


@pytest.mark.parametrize("line", LATE_CHANGES)
def test_a_hook_that_is_added_after_capture_runs(line):
    assert assert_refused(trains, "hook", line, LATE_CHANGES[line]).replays == 2


def test_a_global_hook_runs_and_replays_resume_without_it():
    world, calls, step = World(), [], ct.jit.compile(trains)
    for _ in range(3):
        step(world, ct.ones(3))
    with nn.modules.module.register_module_forward_pre_hook(lambda *_: calls.append(1)):
        step(world, ct.ones(3))
    step(world, ct.ones(3))
    assert (calls, step.replays) == ([1], 2)


def test_a_foreign_optimizer():
    def steps_it(world, x):
        if not isinstance(world.optimizer, Foreign):
            world.optimizer = Foreign(world.model.parameters())
        return trains(world, x)

    assert_refused(steps_it, "Foreign", "optimizer.step()")


def test_a_graph_that_is_left_for_later_reaches_the_argument():
    step = ct.jit.compile(lambda x: x**3)
    with pytest.warns(ct.jit.EagerWarning):
        for _ in range(3):
            x = ct.full((), 2.0, requires_grad=True)
            (slope,) = ct.autograd.grad(step(x), x, create_graph=True)
            slope.backward()
            assert (slope.item(), x.grad.item()) == (12, 12)


def test_a_variable_that_carries_a_tensor_is_bound_at_every_call():
    total = ct.zeros(())

    @ct.jit.compile
    def step(x):
        nonlocal total
        total = total + x
        return total

    with pytest.warns(ct.jit.EagerWarning, match="what it read from 'total'"):
        totals = [step(ct.ones(())) for _ in range(5)]
    assert ct.stack(totals).tolist() == [1, 2, 3, 4, 5]


def test_a_changed_list_is_changed_at_every_call():
    step, items = ct.jit.compile(lambda items: items.append(items.pop() + 1)), [ct.zeros(())]
    with pytest.warns(ct.jit.EagerWarning, match="changes a list"):
        for _ in range(5):
            step(items)
    assert items[0].item() == 5


@pytest.mark.parametrize(
    "argument", [np.ones(2), ct.ones(2, requires_grad=True) * 1, ct.ones(2).to_sparse()]
)
def test_an_argument_that_cannot_be_captured(argument):
    with pytest.warns(ct.jit.EagerWarning, match="is given"):
        assert ct.jit.compile(lambda x: x.sum())(argument) == 2


def test_a_full_cache_runs_eagerly_and_then_makes_room():
    step = ct.jit.compile(lambda x: x.sum())
    step(ct.ones(1))
    for size in list(range(1, CACHE_SIZE + 1)) * 2:
        step(ct.ones(size))
    assert (step.captures, step.replays) == (CACHE_SIZE + 1, CACHE_SIZE)
    with pytest.warns(ct.jit.EagerWarning, match=f"over {CACHE_SIZE} captures") as caught:
        assert all(step(ct.ones(50)) == 50 for _ in range(RETRY_EVERY + 3))
    assert (len(caught), step.replays) == (1, CACHE_SIZE + 3)


def test_anomaly_mode_sees_every_op():
    step = ct.jit.compile(lambda x: x.sqrt().sum().backward())
    for _ in range(3):
        step(ct.ones(2, requires_grad=True))
    with pytest.raises(RuntimeError, match="nan"), ct.autograd.detect_anomaly():
        step(ct.full((2,), -1.0, requires_grad=True))


def test_only_a_callable_compiles():
    with pytest.raises(TypeError, match="not a Tensor"):
        ct.jit.compile(ct.ones(1))
