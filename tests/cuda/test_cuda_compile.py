"""Compiled steps on CUDA against eager ones, bit for bit, and the kernels that their groups become."""

import random

import pytest
from compiled_steps import compare

import ctensor as ct
from ctensor import nn
from ctensor._backends import cuda
from ctensor._backends.cuda.loading import Loader
from ctensor._backends.cuda.planners.elementwise import LARGE
from ctensor.nn import functional as F
from ctensor.ops._requirements import require


@pytest.fixture
def launched(monkeypatch):
    """The name of each kernel, as it is handed to the driver."""
    names, launcher_of = [], Loader._launcher

    def counting(loader, kernel):
        launch = launcher_of(loader, kernel)
        return lambda *arguments: (names.append(kernel), launch(*arguments))

    plans = cuda.backend_for(None).plans
    plans.clear()
    monkeypatch.setattr(Loader, "_launcher", counting)
    yield names
    plans.clear()


@pytest.fixture
def check(launched):
    """Compares a step on fresh `inputs()` at each call, and returns what its last replay launched."""

    def check(step, inputs):
        def program(prepare):
            prepared = prepare(step)
            for _ in range(4):
                given = inputs()
                launched.clear()
                results = prepared(*given)
                kernels[:] = launched
                yield bits_of([results, given])

        kernels = []
        assert compare(program).replays == 2
        return kernels

    return check


def bits_of(tensors):
    """On the CPU, so that comparing them compiles no kernels."""
    if isinstance(tensors, ct.Tensor):
        return tensors.dtype, tensors.detach().cpu().reshape(-1).contiguous().view(ct.uint8)
    return [bits_of(each) for each in tensors]


def randn(*shape, dtype=ct.float32):
    return (ct.randn(shape) * 3).to(dtype).cuda()


def is_one_group(kernels):
    return len(kernels) == 1 and kernels[0].startswith("fused::")


def lstm_cell(gates, cell):
    keep, forget, update, show = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + keep.sigmoid() * update.tanh()
    return show.sigmoid() * cell.tanh(), cell


@pytest.mark.parametrize("optimizer_type", [ct.optim.Adam, ct.optim.SGD])
def test_training_on_batches_from_the_cpu(optimizer_type):
    def program(prepare):
        model = nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 4)).cuda()
        options = {"momentum": 0.9} if optimizer_type is ct.optim.SGD else {}
        optimizer = optimizer_type(model.parameters(), lr=0.05, **options)

        @prepare
        def step(x, y):
            optimizer.zero_grad()
            loss = (model(x.to("cuda")) - y.to("cuda")).square().mean()
            loss.backward()
            optimizer.step()
            return loss.detach().cpu()

        for number in range(8):
            if number == 5:
                optimizer.param_groups[0]["lr"] = 0.01
            yield step(ct.randn(4, 6), ct.randn(4, 4))
            yield bits_of([(param, param.grad) for param in model.parameters()])
        yield bits_of([state.values() for state in optimizer.state.values()])

    assert compare(program).replays == 6


def test_dropout_draws_afresh_and_follows_a_new_seed():
    def program(prepare):
        step, x = prepare(lambda x: F.dropout(x) + F.dropout(x, 0.25)), randn(64)
        results = []
        for number in range(8):
            if number in (3, 6):
                ct.cuda.manual_seed(7)
            results.append(step(x).tolist())
            yield results[-1], ct.cuda.get_rng_state()
        assert results[3:5] == results[6:8] and results[3] != results[4]

    assert compare(program).replays == 6


def incremented_if_positive(x, checked):
    require(checked[1] > 0, "it must be positive")
    return x + 1


@pytest.mark.parametrize(
    "step, bad, error, message",
    [
        (lambda x, i: x[i] + 1, 9, IndexError, "index 9 is out of bounds"),
        (lambda x, i: (x + 1) // i, 0, RuntimeError, "ZeroDivisionError"),
        (incremented_if_positive, -1, RuntimeError, "must be positive"),
    ],
    ids=["index", "divisor", "requirement"],
)
def test_a_replay_reports_a_bad_value_and_the_next_is_right(step, bad, error, message):
    compiled, x, good = ct.jit.compile(step), ct.tensor([4, 7]).cuda(), ct.tensor([1, 1]).cuda()
    for _ in range(3):
        compiled(x, good).cpu()
    with pytest.raises(error, match=message):
        compiled(x, ct.tensor([1, bad]).cuda()).cpu()
    assert compiled(x, good).tolist() == step(x, good).tolist()
    assert compiled.replays == 3


@pytest.mark.parametrize("rows", [3, LARGE // 64])
def test_an_lstm_cell_is_one_launch(check, float_dtype, rows):
    def inputs():
        return randn(rows, 256, dtype=float_dtype), randn(rows, 64, dtype=float_dtype)

    kernels = check(lstm_cell, inputs)
    assert is_one_group(kernels)
    assert f">, {1 if rows == 3 else 16 // float_dtype.itemsize}, 1, " in kernels[0]


def test_the_steps_of_a_loop_share_a_kernel_whatever_their_numbers_and_offsets(check):
    def step(xs):
        return [(x * time + 1).tanh() for time, x in enumerate(xs)]

    kernels = check(step, lambda: [randn(6, 5)])
    assert len(kernels) == 6 and is_one_group(list(set(kernels)))


@pytest.mark.parametrize(
    "shape, view, count_and_rounds",
    [
        ((LARGE + 3,), lambda x: (x, x[0], x), "4, 2"),
        ((1030, 64), lambda x: (x, x[:, :1], x[0]), "4, 2"),
        ((64, 1030), lambda x: (x.T, x.T[:, :1], x.T[:1]), "1, 4"),
        ((LARGE + 3,), lambda x: (x[1:], x[:-1], x[1:]), "1, 2"),
        ((), lambda x: (x, x, x), "1, 1"),
    ],
)
def test_packs_tails_and_broadcasts(check, shape, view, count_and_rounds):
    def step(x):
        a, b, c = view(x)
        return (a * b + 1) * c

    kernels = check(step, lambda: [randn(*shape)])
    assert is_one_group(kernels) and f">, {count_and_rounds}, " in kernels[0]


@pytest.mark.parametrize("size", [7, LARGE + 5])
def test_writes_in_place_fills_and_copies(check, size):
    def step(x, y, scale):
        total = ct.full_like(x, 0.1).add_(x)
        x.mul_(scale).add_(total)
        y[:size].copy_(x)
        return total.mul_(y[:size]), total > 1

    def inputs():
        return randn(size), randn(size + 1, dtype=ct.float16), ct.randn((), dtype=ct.float64)

    assert is_one_group(check(step, inputs))


def test_a_number_computed_on_the_cpu_inside_the_step(check):
    def step(x, count):
        return (x * count.add_(1)).pow(count.add_(1) % 4).neg()

    kernels = check(step, lambda: [randn(9), ct.randint(9, ())])
    assert "PowOfOneExponent" in kernels[-1] and is_one_group(kernels[-1:])


@pytest.mark.parametrize("dtype", [ct.int32, ct.int64])
def test_integers_wrap_from_one_member_to_the_next(check, dtype):
    """Only a GPU can fail this by assuming no overflow: the stand-in's compiler always wraps."""
    top = ct.iinfo(dtype).max

    def step(x):
        return ct.where(x + 2 > x, x, ct.div(x * 3, 3, rounding_mode="trunc"))

    assert is_one_group(check(step, lambda: [(top - ct.randint(4, (32,), dtype=dtype)).cuda()]))


def test_a_group_with_too_many_arguments_runs_its_members_in_turn(check):
    def step(x, *others):
        for first, second in zip(others[::2], others[1::2], strict=True):
            x = x.addcmul(first, second)
        return x

    def inputs():
        shapes = [[1 + (dim + number) % 2 for dim in range(9)] for number in range(24)]
        return randn(*[2] * 9), *(randn(*shape) for shape in shapes)

    kernels = check(step, inputs)
    assert len(kernels) == 12 and all("AddCMul" in kernel for kernel in kernels)


OPS = [
    lambda a, b: a + b,
    lambda a, b: a * b,
    lambda a, b: a.sub(b, alpha=3),
    lambda a, b: a.maximum(b),
    lambda a, b: a.tanh(),
    lambda a, b: a / 7,
    lambda a, b: a**2,
    lambda a, b: ct.where(a > b, a, 2),
    lambda a, b: a.to(b.dtype),
    lambda a, b: a.clone().clamp_(-2, 2),
]


@pytest.mark.parametrize("seed", range(1, 4))
def test_random_programs(check, seed):
    choose = random.Random(seed)
    rows = choose.choice([3, LARGE // 16])
    dtypes = [ct.float32, ct.float16, ct.bfloat16, ct.float64, ct.int16]
    shapes = [(rows, 16), (rows, 16), (16,), (rows, 1)]
    kinds = [(shape, choose.choice(dtypes)) for shape in shapes]
    lines = [(choose.choice(OPS), choose.randrange(4 + line)) for line in range(7)]

    def step(*given):
        values = list(given[::-1])
        for op, other in lines:
            values.append(op(values[-1], values[other]))
        return values[-1], values[-4]

    kernels = check(step, lambda: [randn(*shape, dtype=dtype) for shape, dtype in kinds])
    assert any(kernel.startswith("fused::") for kernel in kernels)
