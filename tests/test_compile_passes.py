"""Each pass does its job, and together they change no bit of a random program's results."""

import random

import pytest
from compiled_steps import compare

import ctensor as ct
from ctensor.jit._compiler.blocks import BLOCK_ELEMENTS, FEWEST_ELEMENTS
from ctensor.jit._compiler.passes import PASSES
from ctensor.jit._compiler.tape import Buffer, Launch, Number, Region, Role, Tape
from ctensor.nn import functional as F


def captured(function, *shapes):
    step = ct.jit.compile(function)
    for _ in range(2):
        step(*[ct.randn(shape) for shape in shapes])
    return step


def kernels(step, after):
    kinds = [node.kind for node in step.graph(after).walk()]
    return [kind.removeprefix("kernel::") for kind in kinds if kind.startswith("kernel::")]


def test_dead_code_goes():
    step = captured(lambda x: (x.exp().sum(), x.sin())[1], 3)
    assert kernels(step, "capture") == ["exp", "sum", "sin"]
    assert kernels(step, "dead_code") == ["sin"]


def test_a_subexpression_is_shared_until_its_input_is_written():
    def function(x):
        twice = x.exp().sin() * x.exp().sin()
        return twice + x.neg_().exp()

    step = captured(function, 3)
    assert kernels(step, "subexpressions") == ["exp", "sin", "mul", "neg_", "exp", "add"]


def test_a_subexpression_is_not_shared_between_devices():
    def fill(backend):
        region = Region(Buffer(backend, 4, Role.TEMPORARY), 0, ct.float32, (), ())
        return Launch("fill", backend, ct.float32, [region, Number(ct.float32, bytes(4))], [], 1)

    tape = PASSES["subexpressions"](Tape([fill("host"), fill("device"), fill("host")]))
    assert [step.backend for step in tape.steps] == ["host", "device"]


def test_a_last_block_gives_what_the_whole_would():
    """For one exponent alone `pow` takes a square root, which is NaN here."""

    def program(prepare):
        step = prepare(lambda x, y: (-x) ** (y / 2))
        for shape in [(FEWEST_ELEMENTS + 1,), (4, BLOCK_ELEMENTS + 1)]:
            for _ in range(3):
                yield step(ct.full(shape, ct.inf), ct.ones(shape[-1]))

    assert compare(program).replays == 3


def test_constants_are_computed_once():
    step = captured(lambda x: x * ct.arange(3.0).exp() + ct.rand(3), 3)
    assert kernels(step, "constants") == ["mul", "uniform_", "add"]


def test_elementwise_kernels_fuse_across_others_that_do_not_need_them():
    step = captured(lambda x, y: (x.sigmoid() * y.sum(0).tanh() + x.cos()).sum(), (4, 3), (4, 3))
    (group,) = [node for node in step.graph("fusion").nodes if node.blocks]
    inside = [node.kind for node in group.blocks[0].nodes]
    assert inside == ["kernel::sigmoid", "kernel::mul", "kernel::cos", "kernel::add"]
    assert len(group.outputs) == 1


def test_a_long_chain_needs_two_buffers():
    def function(x):
        for _ in range(20):
            x = (x @ x).tanh()
        return x.sum()

    graph = captured(function, (16, 16)).graph()
    assert {place for node in graph.walk() for place in node.attributes.get("at", [])} == {0, 1024}


@pytest.mark.parametrize("after", PASSES)
def test_the_output_of_each_pass_prints_as_ir_behind_a_type_check(after):
    model = ct.nn.Linear(3, 2)
    optimizer = ct.optim.Adam(model.parameters())

    def function(x):
        optimizer.zero_grad()
        (model(x).relu() * 2 - 1).std().backward()
        optimizer.step()

    text = str(captured(function, (5, 3)).graph(after))
    assert "Float(5, 3, strides=[3, 1], requires_grad=0, device=cpu)" in text
    assert "prim::TypeCheck" in text and str(ct.jit.parse_ir(text)) == text


def test_a_graph_needs_a_capture_and_a_pass():
    with pytest.raises(RuntimeError, match="nothing has been captured"):
        ct.jit.compile(ct.sin).graph()
    with pytest.raises(ValueError, match="no pass 'inlining'"):
        captured(ct.sin, 2).graph("inlining")


def in_place(write):
    """On a copy, so that it may go on to need a gradient."""
    return lambda x, y: write(x.clone(), y.detach())


def shifted(x, y):
    x[1:] += x[:-1].detach() * y[1:]
    return x


# Each takes two tensors of the program's shape, and gives another.
OPS = [
    lambda x, y: x + y,
    lambda x, y: x * y.tanh(),
    lambda x, y: x.sin() - y.sin() * 0.5,
    lambda x, y: x / (y.square() + 1),
    lambda x, y: ct.where(x > y, x, 0.25),
    lambda x, y: x.sigmoid() * y[0],
    lambda x, y: x - y.mean(-1, keepdim=True),
    lambda x, y: x * y.max(),
    lambda x, y: x.abs() ** 1.5 / (1 + x.square()),
    lambda x, y: x.double().cos().to(x.dtype) + y.half(),
    lambda x, y: x + (y * 3).long().remainder(2),
    lambda x, y: x.flip(0).softmax(-1),
    lambda x, y: x.mT.contiguous().mT + y,
    lambda x, y: ct.cat([x[..., 1:], y[..., :1]], -1),
    lambda x, y: x + (x[..., :2, :] @ y[..., :2, :].mT).mean().tanh(),
    lambda x, y: F.dropout(x) + ct.rand_like(y),
    lambda x, y: x * ct.ones_like(y).tril(),
    lambda x, y: x.gather(0, y.argsort(0)),
    lambda x, y: y[0].expand(x.shape),
    in_place(lambda x, y: x.add_(y).clamp_(-2, 2)),
    in_place(lambda x, y: x.masked_fill_(y > 0, 1).sub_(y[-1])),
    in_place(shifted),
]
LARGE_SHAPES = [(9, BLOCK_ELEMENTS + 5), (7, 37, 65), (FEWEST_ELEMENTS // 3 + 2, 3), (2, 2, 9000)]


@pytest.mark.parametrize("seed", range(160))
def test_a_random_program_equals_eager(seed):
    rng = random.Random(seed)
    is_large = seed % 4 == 0
    small = [rng.randint(2, 9) for _ in range(rng.randint(2, 3))]
    shape, dtype = (
        rng.choice(LARGE_SHAPES) if is_large else small,
        rng.choice([ct.float32, ct.float64]),
    )
    choices = OPS[:12] + OPS[-3:] if is_large else OPS
    # Mostly recent values, so that chains form, and often the same ones, so that they repeat.
    lines = [(rng.choice(choices), -rng.randint(1, 3), -rng.randint(1, 3)) for _ in range(14)]
    returned, is_transposed = rng.sample(range(17), 3), rng.random() < 0.3

    def draw():
        return (
            ct.randn(*reversed(shape), dtype=dtype).T
            if is_transposed
            else ct.randn(shape, dtype=dtype)
        )

    def program(prepare):
        weight, average = draw().requires_grad_(), draw()

        @prepare
        def step(x):
            values = [x, average.clone(), weight]
            for op, first, second in lines:
                values.append(op(values[first], values[second]))
            (values[-1] * weight).mean().backward()
            with ct.no_grad():
                average.lerp_(values[-2], 0.1)
                weight.sub_(weight.grad.clamp(-1, 1), alpha=0.1)
            weight.grad = None
            return [values[place].detach().clone() for place in returned]

        yield [step(draw()) for _ in range(4)], weight, average

    assert compare(program).replays == 2
