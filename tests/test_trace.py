"""`jit.trace`: a trace gives what its function gives, or says why it cannot."""

import concurrent.futures
import copy
import math
import pickle
import threading
from collections import namedtuple

import numpy as np
import pytest
from op_samples import ENTRIES

import ctensor as ct
import ctensor.special
from ctensor import jit, nn, zeros
from ctensor._trees import leaves, rebuild
from ctensor.nn import functional as F

pytestmark = pytest.mark.filterwarnings("error::ctensor.jit.TracerWarning")


def assert_identical(actual, expected):
    assert len(leaves(actual)) == len(leaves(expected))
    for ours, theirs in zip(leaves(actual), leaves(expected), strict=True):
        if isinstance(theirs, ct.Tensor):
            ct.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)
            assert ours.requires_grad == theirs.requires_grad
        else:
            assert ours == theirs and type(ours) is type(theirs)


def assert_agree(traced, function, *args):
    results = []
    for run in traced, function:
        ct.manual_seed(1)
        results.append(run(*copy.deepcopy(args)))
    assert_identical(*results)


def reparsed(traced):
    """A copy takes its graph from the printed text."""
    twin = copy.deepcopy(traced)
    assert twin.graph is not traced.graph and str(twin.graph) == str(traced.graph)
    return twin


def kinds(traced):
    return [x.kind for x in traced.graph.nodes if not x.kind.startswith("prim::")]


def tensors_in(tree):
    return [leaf for leaf in leaves(tree) if isinstance(leaf, ct.Tensor)]


@pytest.mark.parametrize("entry", ENTRIES, ids=str)
def test_every_op_is_traced_printed_parsed_and_run(entry):
    dtype = "float32" if "float32" in entry.dtypes else entry.dtypes[0]
    samples = entry.samples([dtype], entry.layouts[:1])
    for sample in samples[:: max(len(samples) - 1, 1)]:
        arguments = sample.arguments(ct)

        def function(*tensors, arguments=arguments):
            given = iter(tensors)
            replaced = (next(given) if isinstance(x, ct.Tensor) else x for x in leaves(arguments))
            args, kwargs = rebuild(arguments, replaced)
            return entry.function(ct)(*args, **kwargs)

        with sample:
            example = tensors_in(sample.arguments(ct))
            traced = reparsed(jit.trace(function, example, check_trace=False))
            assert_identical(traced(*tensors_in(sample.arguments(ct))), sample.run(ct))


class Attending(nn.Module):
    """As models are commonly written, with sizes read in Python."""

    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(10, 8), nn.Embedding(16, 8)
        self.qkv, self.norm, self.head = nn.Linear(8, 24), nn.LayerNorm(8), nn.Linear(8, 10)
        self.head.weight = self.tokens.weight
        self.register_buffer("mask", ct.ones(16, 16).tril(), persistent=False)

    def forward(self, signs):
        ids = (signs > 0).long()
        B, T = ids.shape
        assert T <= 16
        x = self.tokens(ids) + self.places(ct.arange(T, device=ids.device))
        q, k, v = (y.view(B, T, 2, -1).transpose(1, 2) for y in self.qkv(x).split(8, dim=2))
        scores = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
        scores = scores.masked_fill(self.mask[:T, :T] == 0, -math.inf)
        mixed = (F.dropout(scores.softmax(-1), 0.1, self.training) @ v).transpose(1, 2)
        return self.head(self.norm(x + mixed.contiguous().view(B, T, 8)))


def convnet():
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1, padding_mode="reflect"), nn.BatchNorm2d(4), nn.ReLU(True),
        nn.MaxPool2d(2), nn.Dropout2d(0.2), nn.ConvTranspose2d(4, 4, 2), nn.GroupNorm(2, 4),
        nn.Upsample(scale_factor=2, mode="bilinear"), nn.InstanceNorm2d(4, affine=True),
        nn.AvgPool2d(2), nn.PixelShuffle(2), nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(4, 3),
    )  # fmt: skip


def encoder():
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)


# Each has the shapes of an example's inputs, and those of another call's.
MODELS = {
    "mlp": (
        lambda: nn.Sequential(nn.Linear(3, 8), nn.GELU(), nn.Dropout(), nn.PReLU(), nn.Softmax(-1)),
        [(1, 3)],
        [(5, 2, 3)],
    ),
    "convnet": (convnet, [(1, 2, 6, 6)], [(3, 2, 8, 10)]),
    "lstm": (lambda: nn.LSTM(3, 4, 2, dropout=0.3, bidirectional=True), [(2, 1, 3)], [(5, 4, 3)]),
    "gru": (lambda: nn.GRU(3, 4, batch_first=True), [(1, 2, 3), (1, 1, 4)], [(3, 5, 3), (1, 3, 4)]),
    "cell": (lambda: nn.LSTMCell(3, 4), [(1, 3)], [(5, 3)]),
    "encoder": (encoder, [(1, 3, 8)], [(4, 5, 8)]),
    "transformer": (
        lambda: nn.Transformer(8, 2, 1, 1, 16),
        [(3, 1, 8), (2, 1, 8)],
        [(4, 3, 8), (5, 3, 8)],
    ),
    "attending": (Attending, [(1, 3)], [(4, 7)]),
    "weight_norm": (lambda: nn.utils.weight_norm(nn.Linear(3, 2)), [(1, 3)], [(4, 3)]),
}


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_model_at_other_sizes_and_dtypes(name, training):
    make, example, other = MODELS[name]
    model = make().train(training)
    traced = reparsed(jit.trace(model, [ct.randn(shape) for shape in example]))
    assert list(traced.state_dict()) == list(model.state_dict())
    inputs = [ct.randn(shape) for shape in other]
    for module in traced, model:
        ct.manual_seed(1)
        leaves(module(*inputs))[0].square().sum().backward()
    assert_identical([x.grad for x in traced.parameters()], [x.grad for x in model.parameters()])
    assert_identical(traced.state_dict(), model.state_dict())
    assert_agree(traced.double(), model.double(), *[x.double() for x in inputs])


def test_transformer_with_a_mask():
    model, causal = encoder().eval(), nn.Transformer.generate_square_subsequent_mask
    traced = jit.trace(model, (ct.randn(1, 3, 8), causal(3)))
    assert_agree(traced, model, ct.randn(2, 5, 8), causal(5))


def test_module_shares_its_tensors_and_trains():
    model, x = convnet(), ct.randn(4, 2, 6, 6)
    traced = jit.trace(model, x)
    assert model[1].num_batches_tracked == 1, "the check leaves no mark"
    assert all(a is b for a, b in zip(traced.parameters(), model.parameters(), strict=True))
    before = copy.deepcopy(model.state_dict())
    traced(x).sum().backward()
    ct.optim.SGD(traced.parameters(), 0.1).step()
    assert model[1].num_batches_tracked == 2 and not model[-1].bias.equal(before["13.bias"])
    traced.load_state_dict(before, assign=True)
    model.load_state_dict(before)
    assert_agree(traced, model, x)


def test_composites_and_functions_are_recorded_whole():
    traced = jit.trace(lambda x: F.max_pool1d(x.flatten(1).reshape(2, -1), 2), ct.ones(2, 2, 2))
    assert kinds(traced) == ["aten::flatten", "aten::reshape", "nn::max_pool1d"]


def writes(x):
    y = ct.zeros_like(x)
    y[0], y[:, -1], y[y > 1] = x[-1], 2.0, -1
    y.data.mul_(2)
    y.t_().unsqueeze_(0).tril_()
    x.add_(1)
    return y, y.shape, x


def writes_out(x):
    total, grown = ct.empty(x.shape), ct.empty(0)
    ct.add(x, 1, out=total)
    ct.cat([x, x], out=grown)
    return total, grown, grown.size(0), ct.ones(len(x[0]), out=ct.empty(3))


def builds(x):
    weights = ct.tensor([1.0, 2.0, 3.0], dtype=x.dtype).add_(x[0])
    array = ct.from_numpy(np.ones(3, np.float32)).mul_(x[0])
    old = ct.Tensor([1, 2, 3]) + ct.FloatTensor(x.size()).zero_() + x.new(3).fill_(1)
    return weights, array, old, x + np.arange(3), x.new_tensor([0.1]), ct.as_tensor([[4]])


def counts(x):
    rows, width = x.size()
    assert isinstance(rows, int) and isinstance(x.shape, ct.Size)
    made = zeros(rows + 1, 2 * width), ct.tensor([rows, x.numel()]), ct.full(x.shape[:1], rows / 2)
    return made, x.sum() / rows, rows * x, x[: rows // 2, -rows % 3], -rows, x.shape.numel()


def without_grad(x):
    with ct.no_grad():
        scale = x.abs().sum()
        with ct.enable_grad():
            inner = x * 2
    with ct.inference_mode():
        served = x + 1
    return x / scale, scale, inner, served, x.detach().requires_grad_()


FUNCTIONS = {
    "writes": writes,
    "writes_out": writes_out,
    "builds": builds,
    "counts": counts,
    "indexes": lambda x: (x[..., None, 1:], x[[0, 0], np.array([1, 2])], x[x[:, 0].argmax()]),
    "size_from_values": lambda x: ct.ones(x[x > 0].size(0)),
    "tensor_of_tensors": lambda x: ct.tensor([x.sum(), x.max()]),
    "draws": lambda x: (ct.randn_like(x), ct.rand(x.shape), ct.randperm(x.size(0)), x.normal_()),
    "casts": lambda x: (x.type(ct.DoubleTensor).type_as(x), x.to(x.device, float), x.type(int)),
    "einsum": lambda x: ct.einsum("bi,bj->bij", x, x),
    "squeezes": lambda x: x.squeeze().exp(),
    "fixes_only_the_width": lambda x: [x[:, i] * np.sqrt(x.size(1)) for i in range(x.size(1))],
    "numpy_product": lambda x: x.view(-1, np.prod(x.shape[1:])),
    "prints": lambda x: print(x, x.shape) or x,
    "samples": lambda x: ct.distributions.Normal(x, 1.0, validate_args=False).rsample(),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_at_another_batch_size(name):
    traced = reparsed(jit.trace(FUNCTIONS[name], ct.randn(1, 3)))
    for _ in range(2):
        assert_agree(traced, FUNCTIONS[name], ct.randn(4, 3))


def test_grad_mode_is_recorded_wherever_the_trace_is_made():
    with ct.no_grad():
        traced = jit.trace(without_grad, ct.randn(2))
    assert_agree(traced, without_grad, ct.randn(3, requires_grad=True))
    assert ct.is_grad_enabled()


def test_a_call_that_fails_leaves_the_grad_mode_alone():
    traced = jit.trace(ct.no_grad(lambda x: x.view(2)), ct.ones(2))
    with pytest.raises(RuntimeError, match="shape"):
        traced(ct.ones(3))
    assert ct.is_grad_enabled()


def test_a_packed_sequence_is_traced_with_its_lengths_fixed():
    def function(x, layer=nn.GRU(3, 2)):  # noqa: B008
        return layer(nn.utils.rnn.pack_padded_sequence(x, [3, 2]))

    with pytest.warns(jit.TracerWarning, match="reads a tensor's value"):
        traced = jit.trace(function, ct.randn(3, 2, 3))
    assert_agree(traced, function, ct.randn(3, 2, 3))


def test_random_ops_draw_afresh():
    traced = jit.trace(lambda: ct.rand(8), ())
    assert not traced().equal(traced())


def test_factory_keeps_the_options_that_it_was_traced_with():
    def function():
        with ct.OptionsGuard(ct.TensorOptions(dtype=ct.float64)):
            return ct.ones(2)

    assert jit.trace(function, ())().dtype is ct.float64


def test_a_result_that_was_its_argument_may_be_a_copy_next_time():
    def function(x):
        y = x.float().contiguous()
        return y.view(-1), x * 2

    assert_agree(jit.trace(function, ct.randn(2, 3)), function, ct.randn(3, 2).double().t())


def test_an_example_that_is_reached_in_two_ways():
    x = ct.ones(2, requires_grad=True)
    traced = jit.trace(lambda a, b: (a - b) * x, (x, x))
    traced(ct.full((2,), 5.0), ct.full((2,), 2.0)).sum().backward()
    assert x.grad.tolist() == [3, 3]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 2 if x.size(0) < 4 else x,
        lambda x: x / len(x),
        lambda x: x * float(x.shape[0]) ** 2,
        lambda x: sum(x[i] for i in range(x.size(0))),
        lambda x: [row.sum() for row in x],
        lambda x: x * {1: 2, 4: 3}[x.size(0)],
        lambda x: x * len(f"{x.numel()}"),
        lambda x: ct.stack([x] * x.size(0)),
        lambda x: x + x.squeeze().ndim,
        lambda x: x + (x.shape == (1, 3)),
        lambda x: x + x.t().is_contiguous(),
        lambda x: ct.func.vmap(ct.sum)(x),
    ],
)
def test_sizes_that_python_used_are_checked(function):
    traced = reparsed(jit.trace(function, ct.randn(1, 3)))
    assert_agree(traced, function, ct.randn(1, 3))
    message = r"test_trace.py:\d+ .*'x' has the shape \[4, 3\], and was traced with \[1, 3\].*again"
    with pytest.raises(RuntimeError, match=message):
        traced(ct.randn(4, 3))


def test_a_comparison_fixes_only_its_outcome():
    traced = jit.trace(lambda x: x * 2 if x.size(0) < 4 else x, ct.ones(1))
    assert traced(ct.ones(3)).tolist() == [2, 2, 2]


def test_a_dtype_that_python_used_is_checked():
    traced = jit.trace(lambda x: x + ct.finfo(x.dtype).eps, ct.ones(1))
    with pytest.raises(RuntimeError, match=r"needs a dtype == \S+32, and has \S+64"):
        traced(ct.ones(1).double())


def test_a_size_that_outlives_its_trace_is_a_number():
    kept = []
    jit.trace(lambda x: kept.append(x.size(0)) or x, ct.ones(3), check_trace=False)
    (size,) = kept
    assert type(size + 1) is int and pickle.loads(pickle.dumps(size)) == 3
    assert (ct.ones(size).view(size, 1) * size).tolist() == [[3]] * 3
    assert jit.trace(lambda x: x * size, ct.ones(1))(ct.ones(2)).tolist() == [3, 3]


def test_nested_arguments_and_results():
    Pair = namedtuple("Pair", "low high")

    def function(batch, scale, flip=False):
        x, (y,) = batch["x"], batch["more"]
        return {"pair": Pair(x - y, x * scale), "rest": [None, (x.max(0),)], "flip": flip}

    def batch():
        return {"x": ct.randn(2), "more": [ct.randn(2)]}

    traced = jit.trace(function, example_kwarg_inputs={"scale": 2, "batch": batch()})
    assert_agree(traced, function, batch(), 2)
    result = traced(batch(), scale=2)
    assert type(result["pair"]) is Pair and result["rest"][1][0].indices.ndim == 0
    with pytest.raises(TypeError, match="'scale' was traced with 2 where it now has 3"):
        traced(batch(), 3)
    with pytest.raises(TypeError, match=r"takes the arguments \(batch, scale\)"):
        traced(batch(), 2, flip=True)
    with pytest.raises(ValueError, match="'batch' must have the structure"):
        traced({"x": ct.ones(2)}, 2)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * x.sum().item() * x.sum().item(),
        lambda x: x if x.sum() > 0 else -x,
        lambda x: ct.tensor(x.tolist()),
        lambda x: x.narrow(0, 0, x.sum().long()),
    ],
)
def test_reading_a_value_warns_once_at_its_line(function):
    with pytest.warns(jit.TracerWarning, match="reads a tensor's value") as caught:
        jit.trace(function, ct.ones(2))
    assert [(x.filename, x.lineno) for x in caught] == [
        (__file__, function.__code__.co_firstlineno)
    ]


def test_the_check_finds_python_values_that_change():
    steps = iter(range(9))
    with pytest.warns(jit.TracerWarning, match="different results"):
        jit.trace(lambda x: x + next(steps), ct.ones(2))
    with pytest.warns(jit.TracerWarning) as caught:
        jit.trace(lambda x: x * float(x), ct.ones(1), check_inputs=[ct.full((1,), 2.0)])
    assert "different results" in str(caught[-1].message)


def test_changing_the_mode_warns_if_the_trace_depends_on_it():
    jit.trace(nn.Linear(2, 2), ct.ones(2)).eval()
    traced = jit.trace(nn.Sequential(nn.Dropout()), ct.ones(2))
    with pytest.warns(jit.TracerWarning, match=r"eval\(\) does not change a trace"):
        traced.eval()
    assert traced.train().training


class Doubling(ct.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2


class Reassigning(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", ct.zeros(2))

    def forward(self, x):
        self.total = self.total + x
        return x


def with_backward_hook():
    module = nn.Identity()
    module.register_full_backward_hook(lambda *_: None)
    return module


def in_another_thread(x):
    results = []
    thread = threading.Thread(target=lambda: results.append(x * x.size(0)))
    thread.start()
    thread.join()
    return results[0]


@pytest.mark.parametrize(
    "function, message",
    [
        (Doubling.apply, "custom autograd Function"),
        (lambda x: x.register_hook(print), "registers a hook"),
        (with_backward_hook(), "backward hooks"),
        (lambda x: x.sum().backward(), "backward pass"),
        (lambda x: ct.autograd.grad(x.sum(), x), "backward pass"),
        (lambda x: ct.func.jvp(ct.sin, (x,), (x,)), "forward-mode"),
        (lambda x: x.grad, r"\.grad"),
        (lambda x: x.to_sparse(), "sparse"),
        (lambda x, matrix=ct.eye(2).to_sparse(): matrix @ x, "sparse"),  # noqa: B008
        (lambda x: ct.rand(2, generator=ct.Generator()), "Generator"),
        (lambda x: ct.manual_seed(1), "seeds"),
        (lambda x: ct.from_numpy(x.detach().numpy()), "NumPy"),
        (lambda x: ct.from_dlpack(x.detach()), "another library"),
        (lambda x: setattr(x, "data", x * 2), r"assigns to a tensor's \.data"),
        (nn.LazyLinear(1), "lazy layer"),
        (nn.Parameter, "makes a Parameter"),
        (Reassigning(), "assigns a new tensor to 'total'"),
        (ct.autocast("cpu")(lambda x: x @ x), "autocast"),
        (in_another_thread, "another thread"),
        (lambda x: {x}, "returns a set"),
    ],
)
def test_what_cannot_be_recorded_is_refused(function, message):
    with pytest.raises(RuntimeError, match=f"jit.trace cannot record a function that .*{message}"):
        jit.trace(function, ct.ones(2, requires_grad=True))
    assert not jit.is_tracing() and ct.is_grad_enabled()


def test_a_trace_runs_under_autocast():
    model = nn.Linear(2, 2)
    traced = jit.trace(model, ct.ones(2))
    with ct.autocast("cpu"):
        assert_agree(traced, model, ct.ones(2))


def test_nothing_stands_in_once_tracing_is_over():
    def state():
        return dict(vars(ct.Tensor)), dict(vars(nn.Module)), zeros.__code__, F.max_pool2d.__code__

    before, seen = state(), []
    with pytest.raises(ZeroDivisionError):
        jit.trace(lambda x: seen.append(jit.is_tracing()) or 1 / 0, ct.ones(1))
    assert seen == [True] and state() == before


def test_other_threads_run_eagerly_and_can_trace():
    seen = []

    def other():
        seen.append((jit.is_tracing(), type(zeros(2).size(0)), nn.Dropout().eval().training))
        seen.append(kinds(jit.trace(ct.cos, ct.ones(1))))

    def function(x):
        thread = threading.Thread(target=other)
        thread.start()
        thread.join()
        return x + zeros(1)

    assert kinds(jit.trace(function, ct.ones(1), check_trace=False)) == [
        "trace::setting",
        "function::zeros",
        "aten::add",
    ]
    assert seen == [(False, int, False), ["aten::cos"]]


def test_threads_call_diverted_functions_while_traces_start_and_fail():
    code, wrong, is_over = zeros.__code__, [], threading.Event()

    def call():
        while not is_over.is_set():
            shape = F.max_pool2d(zeros(1, 2, 2), 2).shape
            wrong.extend(size for size in shape if type(size) is not int or size != 1)

    def trace():
        for _ in range(100):
            with pytest.raises(ZeroDivisionError):
                jit.trace(lambda x: zeros(x.size(0)) + 1 / 0, ct.ones(1))

    with concurrent.futures.ThreadPoolExecutor() as pool:
        calling, tracing = pool.submit(call), [pool.submit(trace) for _ in range(2)]
        concurrent.futures.wait(tracing)
        is_over.set()
    assert [job.exception() for job in (calling, *tracing)] == [None] * 3
    assert not wrong and zeros.__code__ is code


def test_a_trace_inside_a_trace_keeps_its_checks():
    inner = jit.trace(nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3)).eval(), ct.ones(1, 3))
    model = nn.Sequential(inner, nn.Tanh())
    traced = jit.trace(model, ct.ones(1, 3))
    assert_agree(reparsed(traced), model, ct.randn(4, 3))
    with pytest.raises(RuntimeError, match="number of dims == 2"):
        traced(ct.ones(4, 3, 3))


def test_trace_module_traces_several_methods():
    class Codec(nn.Module):
        def __init__(self):
            super().__init__()
            self.graph = nn.Linear(3, 2)

        def encode(self, x):
            return self.graph(x)

        def decode(self, code):
            return code @ self.graph.weight

    model = Codec()
    traced = jit.trace_module(model, {"encode": ct.ones(3), "decode": ct.ones(2)})
    twin = copy.deepcopy(traced).double()
    assert_agree(traced.encode, model.encode, ct.randn(4, 3))
    assert_agree(twin.decode, model.double().decode, ct.randn(4, 2).double())
    with pytest.raises(RuntimeError, match="forward of this Codec was not traced"):
        traced(ct.ones(3))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: jit.trace(ct.sin), "either example_inputs or"),
        (lambda: jit.trace(3, ct.ones(1)), "not a int"),
        (lambda: jit.trace(ct.sin, np.ones(1)), "not a ndarray"),
        (lambda: jit.trace(lambda x: x, ct.ones(1))(1.0), "%x must be a Tensor"),
        (lambda: jit.trace_module(ct.sin, {}), "takes a module"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(TypeError, match=message):
        call()
