"""`jit.compile`: a replay gives what eager would, whatever happens to the library's state."""

import copy
import dataclasses
import gc
import pickle
import threading
import weakref

import pytest
from compiled_steps import assert_identical, compare

import ctensor as ct
from ctensor import nn, optim
from ctensor.cli.bench.workloads.declare import WORKLOADS, Source
from ctensor.nn import functional as F

PLAIN_OPTIMIZERS = "SGD Adam AdamW Adadelta Adafactor Adagrad Adamax ASGD NAdam RAdam RMSprop Rprop"
OPTIMIZERS = {
    **{name: getattr(optim, name) for name in PLAIN_OPTIMIZERS.split()},
    "nesterov": lambda params, lr: optim.SGD(params, lr, 0.9, weight_decay=0.1, nesterov=True),
    "amsgrad": lambda params, lr: optim.Adam(params, lr, amsgrad=True, maximize=True),
    "tensor_lr": lambda params, lr: optim.Adam(params, ct.full((), lr)),
    "groups": lambda params, lr: optim.Adam(
        [{"params": [param], "lr": lr * (i + 1)} for i, param in enumerate(params)]
    ),
}  # fmt: skip


def network():
    return nn.Sequential(
        nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(), nn.Linear(8, 3)
    )


def batch(size=6):
    return ct.randn(size, 4), ct.randint(3, (size,))


def training_step(model, optimizer):
    def step(x, y):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return step


def state_of(model):
    grads = [param.grad for param in model.parameters()]
    return copy.deepcopy([dict(model.state_dict()), grads])


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimizer_follows_a_schedule(name):
    def program(prepare):
        model = network()
        optimizer = OPTIMIZERS[name](model.parameters(), lr=0.05)
        scheduler = optim.lr_scheduler.ExponentialLR(optimizer, 0.8)
        step = prepare(training_step(model, optimizer))
        for _ in range(8):
            yield step(*batch())
            scheduler.step()
        yield state_of(model), optimizer.state_dict()

    step = compare(program)
    assert (step.captures, step.replays) == (2, 6)


@pytest.mark.parametrize("name", ["SGD", "Adam", "RMSprop"])
@pytest.mark.parametrize("before", [False, True])
def test_a_scheduler_inside_the_step_goes_on_counting(name, before):
    def program(prepare):
        model = network()
        optimizer = OPTIMIZERS[name](model.parameters(), lr=0.05)
        cycle = optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=20)
        plateau = optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)
        train = training_step(model, optimizer)

        @prepare
        def step(x, y):
            if before:
                cycle.step()
            loss = train(x, y)
            if not before:
                cycle.step()
            plateau.step(metrics=loss.detach())
            return loss

        for _ in range(8):
            yield step(*batch()), optimizer.param_groups[0]["lr"]

    assert compare(program).replays == 6


def replace_weight(model, optimizer):
    model[0].weight = nn.Parameter(ct.randn(8, 4))
    optimizer.add_param_group({"params": [model[0].weight]})


def replace_data(model, optimizer):
    model[0].weight.data = ct.randn(4, 8).t()


def set_option(name, value):
    return lambda model, optimizer: optimizer.param_groups[0].update({name: value})


CHANGES = {
    "eval": lambda model, optimizer: model.eval(),
    "eval of one layer": lambda model, optimizer: model[3].eval(),
    "dropout rate": lambda model, optimizer: setattr(model[3], "p", 0.1),
    "replaced weight": replace_weight,
    "replaced data": replace_data,
    "replaced layer": lambda model, optimizer: model.__setitem__(2, nn.ReLU()),
    "added layer": lambda model, optimizer: model.append(nn.Softplus()),
    "removed layer": lambda model, optimizer: model.pop(2),
    "replaced buffer": lambda model, optimizer: setattr(model[1], "running_mean", ct.ones(8)),
    "replaced forward": lambda model, optimizer: setattr(model[2], "forward", ct.sin),
    "frozen": lambda model, optimizer: model[0].requires_grad_(False),
    "loaded": lambda model, optimizer: model.load_state_dict(network().state_dict()),
    "assigned": lambda model, _: model[1].load_state_dict(network()[1].state_dict(), assign=True),
    "optimizer loaded": lambda model, optimizer: optimizer.load_state_dict(optimizer.state_dict()),
    "optimizer reset": lambda model, optimizer: optimizer.state.clear(),
    "parameter dropped": lambda model, optimizer: optimizer.param_groups[0]["params"].pop(),
    "amsgrad": set_option("amsgrad", True),
    "no momentum": set_option("momentum", 0),
    "decay": set_option("weight_decay", 0.3),
    "seed": lambda model, optimizer: ct.manual_seed(5),
    "random state": lambda model, optimizer: ct.set_rng_state(ct.Generator().get_state()),
}


@pytest.mark.parametrize("name", ["nesterov", "Adam", "RMSprop"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_librarys_state_is_honoured(name, change):
    def program(prepare):
        model = network()
        optimizer = OPTIMIZERS[name](model.parameters(), lr=0.05)
        step = prepare(training_step(model, optimizer))
        for turn in range(10):
            if turn == 4:
                CHANGES[change](model, optimizer)
            yield step(*batch()), state_of(model)

    assert compare(program).replays >= 6


def test_captures_are_kept_for_each_shape_and_mode():
    def program(prepare):
        model = network()
        step = prepare(training_step(model, optim.Adam(model.parameters())))
        for turn in range(24):
            model.train(turn % 2 == 0)
            yield step(*batch(5 + turn % 3))
        model.double()

    assert compare(program).captures == 1 + 6


def test_a_step_may_switch_modes_and_freeze_parameters_by_itself():
    def program(prepare):
        model = network()
        train = training_step(model, optim.SGD(model.parameters(), 0.1))

        @prepare
        def step(x, y):
            model.train()
            model[0].requires_grad_(False)
            return train(x, y)

        for turn in range(9):
            if turn % 2:
                model.eval().requires_grad_()
            yield step(*batch()), model[3].training, model[0].bias.requires_grad

    assert compare(program).replays >= 5


@pytest.mark.parametrize("set_to_none", [True, False])
def test_gradients_accumulate_over_calls(set_to_none):
    def program(prepare):
        model = network()
        optimizer = optim.Adam(model.parameters())
        accumulate = prepare(lambda x, y: F.cross_entropy(model(x), y).backward())

        @prepare
        def update():
            norm = nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
            optimizer.zero_grad(set_to_none)
            return norm

        for _ in range(6):
            for _ in range(3):
                accumulate(*batch())
            yield update(), state_of(model)

    accumulate, update = compare(program)
    assert accumulate.replays >= 15 and update.replays == 4


def test_results_and_gradients_are_not_overwritten():
    def program(prepare):
        model = network()
        step = prepare(training_step(model, optim.SGD(model.parameters(), 0.1)))
        return [(step(*batch()), model[0].weight.grad) for _ in range(6)]

    assert compare(program).replays == 4


def test_random_ops_draw_afresh_from_their_own_generators():
    def program(prepare):
        generator = ct.Generator().manual_seed(1)

        @prepare
        def step():
            ct.rand(3)  # unused, but it moves the stream on
            return ct.randn(20), ct.randperm(9), ct.rand(4, generator=generator), ct.rand(4)

        yield [step() for _ in range(5)], ct.rand(2)

    assert compare(program).replays == 3


def test_arguments_may_be_slices_of_one_tensor_that_the_step_also_uses():
    def program(prepare):
        data = ct.randn(20, 3)
        step = prepare(lambda x, y: ((x - y) * data.mean(0), y[1:], x))
        return [step(data[i : i + 4], data[2 * i : 2 * i + 4]) for i in range(6)]

    assert compare(program).replays == 4


def test_an_argument_is_not_confused_with_the_same_tensor_in_a_closure():
    def program(prepare):
        kept = ct.randn(3)
        step = prepare(lambda x, y: x * 2 - y * kept)
        others = [ct.randn(3) for _ in range(2)]
        calls = [(kept, kept)] * 3 + [(others[0], others[0])] * 3 + [others, others[::-1]] * 2
        return [step(*call) for call in calls]

    assert compare(program).replays >= 5


def test_overlapping_arguments_that_are_written_give_eagers_result():
    step = ct.jit.compile(lambda x, y: x.add_(y).mul_(y))
    for _ in range(3):
        step(ct.ones(4), ct.ones(4))
    ours, eagers = ct.arange(5.0), ct.arange(5.0)
    step(ours[1:], ours[:4])
    eagers[1:].add_(eagers[:4]).mul_(eagers[:4])
    assert step.replays == 1 and ct.equal(ours, eagers)


@pytest.mark.parametrize("inside", [False, True])
def test_an_argument_gets_its_gradient(inside):
    def program(prepare):
        model = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1))

        @prepare
        def step(x):
            (slope,) = ct.autograd.grad(model(x.requires_grad_()).sum(), x, create_graph=True)
            slope.square().mean().backward()
            return x.grad.sign()

        for _ in range(5):
            x = ct.randn(7, 1, requires_grad=not inside)
            yield step(x), x.grad, x.requires_grad, x.is_leaf, state_of(model)

    assert compare(program).replays == 3


def test_an_argument_may_be_what_the_optimizer_moves():
    def program(prepare):
        code = ct.randn(5, requires_grad=True)
        optimizer = optim.Adam([code], 0.1)

        @prepare
        def step(z):
            optimizer.zero_grad()
            z.cos().sum().backward()
            optimizer.step()

        for _ in range(6):
            yield step(code), code.detach().clone()

    assert compare(program).replays == 4


def test_state_is_carried_by_arguments_attributes_and_writes():
    class Carrier(nn.Module):
        def __init__(self):
            super().__init__()
            self.cell, self.hidden, self.calls = nn.GRUCell(2, 2), None, 0
            self.register_buffer("average", ct.zeros(3, 2))

        def forward(self, x):
            self.calls += 1
            hidden = self.cell(x, self.hidden)
            self.hidden, self.unread = hidden.detach(), x.detach() * 2
            self.average = 0.9 * self.average + 0.1 * self.hidden
            return hidden

    def program(prepare):
        model, total, carried = Carrier(), ct.zeros(()), ct.zeros(3, 2)

        @prepare
        def step(x, carried):
            carried = model(x + carried.detach())
            total.add_(carried.detach().sum())
            carried.sum().backward()
            return carried

        for turn in range(12):
            model.hidden = None if turn % 6 == 5 else model.hidden
            carried = step(ct.randn(3, 2), carried)
            yield carried, total.clone(), model.unread, state_of(model)

    assert compare(program).replays >= 7


def test_a_graph_from_outside_notices_a_replays_write():
    weight = ct.ones(3, requires_grad=True)
    step = ct.jit.compile(ct.no_grad()(lambda: weight.mul_(2).sum()))
    step(), step()
    loss = weight.square().sum()
    step()
    with pytest.raises(RuntimeError, match="a compiled step"):
        loss.backward()


@dataclasses.dataclass(frozen=True)
class Pair:
    first: object
    second: object


def test_arguments_and_results_may_be_nested():
    def program(prepare):
        @prepare
        def step(items, *, pair):
            total = items["a"][0] + pair.first * pair.second
            return {"top": total.max(0), "pair": Pair(total, "text").first, "none": [None, 3]}

        for turn in range(8):
            items = {"a": [ct.randn(3), None]}
            yield step(items, pair=Pair(ct.randn(3), [1, 1.0][turn % 2]))

    assert compare(program).captures == 3


def test_the_modes_around_a_call_are_part_of_its_key():
    def program(prepare):
        model = nn.Linear(3, 3).requires_grad_(False)
        step = prepare(lambda x: (model(x), ct.ones(2)))
        guards = [ct.no_grad, ct.inference_mode, lambda: ct.autocast("cpu"), ct.enable_grad]
        guards.append(lambda: ct.OptionsGuard(ct.TensorOptions(dtype=ct.int32)))
        for guard in guards * 3:
            with guard():
                results = step(ct.randn(2, 3, dtype=ct.float32))
            yield results, results[0].is_inference()

    assert compare(program).replays == 9


def test_literals_and_numpys_routines_are_replayed():
    def program(prepare):
        @prepare
        def step(x, counts):
            mixed = ct.tensor([1.0, x[0, 0], 3.0], dtype=ct.float32)
            mixed[2] += x[1, 1]
            scale = ct.tensor(4.0).sqrt().item()
            return mixed * scale, ct.tensor([1, 2]), ct.linalg.qr(x).R, counts @ counts, x.std()

        for turn in range(5):
            results = step(ct.randn(3, 3) * 1e9**turn, ct.randint(9, (2, 2)))
            yield copy.deepcopy(results)
            results[1].zero_()

    assert compare(program).replays == 3


def test_python_values_and_side_effects_are_fixed_at_capture():
    scale, calls = 2, []

    @ct.jit.compile
    def step(x):
        calls.append(None)
        return x * scale

    step(ct.ones(1)), step(ct.ones(1))
    scale = 3
    assert step(ct.ones(1)).item() == 2 and len(calls) == 2


def test_a_variable_whose_old_tensor_has_gone_is_read_again():
    step = ct.jit.compile(lambda: x * 2)
    with pytest.warns(ct.jit.EagerWarning, match="tensors that it closes over"):
        for value in range(40):
            x = ct.full((), value)
            assert step() == 2 * value


def test_a_name_that_is_bound_to_another_model_or_tensor_is_followed():
    def program(prepare):
        def train():
            return training_step(model, optimizer)(*data) * globals_scale

        global globals_scale
        step, kept, data = prepare(ct.enable_grad()(lambda: train())), [], batch()
        for turn in range(12):
            if turn % 6 == 0:
                model = network()
                optimizer = optim.Adam(model.parameters())
            if turn % 4 == 0:
                globals_scale = ct.rand(())
            kept += [model, optimizer, globals_scale]
            yield step(), state_of(model)

    assert compare(program).replays == 6


def test_a_bad_value_raises_in_a_replay_before_any_update():
    model = network()
    step = ct.jit.compile(training_step(model, optim.Adam(model.parameters())))
    for _ in range(3):
        step(*batch())
    weights = copy.deepcopy(list(model.parameters()))
    with pytest.raises(IndexError, match="7"):
        step(batch()[0], ct.full((6,), 7))
    assert_identical(list(model.parameters()), weights)
    step(*batch())
    assert step.replays == 3


def test_an_error_under_capture_leaves_no_trace():
    step = ct.jit.compile(lambda x, y: x @ y)
    x = ct.ones(2, 3, requires_grad=True)
    for _ in range(40):
        with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
            step(x, x)
    x.sum().backward()
    assert ct.equal(x.grad, ct.ones(2, 3))
    for _ in range(3):
        step(ct.eye(2), ct.eye(2))
    assert step.replays == 1


def test_methods_modules_and_nested_steps_compile():
    class Doubler(nn.Module):
        @ct.jit.compile
        def forward(self, x):
            return x * 2

    outer = ct.jit.compile(nn.Sequential(Doubler(), Doubler()))
    assert [outer(ct.full((), n)).item() for n in range(4)] == [0, 4, 8, 12]
    assert outer.replays == 2


@ct.jit.compile
def tripled(x):
    return x * 3


def test_a_step_is_pickled_and_copied():
    assert pickle.loads(pickle.dumps(tripled)) is tripled
    step = ct.jit.compile(nn.Linear(2, 2).requires_grad_(False))
    results = [step(ct.ones(2)) for _ in range(3)]
    for twin in (copy.deepcopy(step), pickle.loads(pickle.dumps(step))):
        assert ct.equal(twin(ct.ones(2)), results[0]) and twin.replays == 0


def test_threads_share_a_step_and_capture_side_by_side():
    shared, failures = ct.jit.compile(lambda x: (x + 1).square().sum()), []

    def work(value):
        own = ct.jit.compile(lambda x: x * value)
        for _ in range(30):
            x = ct.full((300, 300), value, dtype=ct.float64)
            if shared(x) != 90_000 * (value + 1) ** 2 or own(x)[7, 7] != value**2:
                failures.append(value)

    threads = [threading.Thread(target=work, args=(value,)) for value in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not failures


def test_a_step_keeps_no_argument_result_or_replaced_parameter():
    model = network()
    step = ct.jit.compile(lambda x: model(x).detach())
    references = [weakref.ref(model[0].weight)]
    for turn in range(8):
        if turn == 4:
            model[0] = nn.Linear(4, 8)
        x = batch()[0]
        references += [weakref.ref(x), weakref.ref(step(x))]
    del x
    gc.collect()
    assert step.replays == 5 and not any(reference() is not None for reference in references)


@pytest.mark.parametrize("name", [name for name in WORKLOADS if name.startswith("small/")])
def test_a_benchmarks_step_gives_eagers_losses(name):
    def program(prepare):
        step = prepare(WORKLOADS[name].builds["ctensor"](Source(ct.from_numpy, "cpu")).run)
        return [step().item() for _ in range(50)]

    assert compare(program).replays == 48
