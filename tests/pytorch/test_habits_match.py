"""What programs take for granted about tensors. Each test runs on PyTorch and on ctensor."""

import collections
import math

import numpy as np
import pytest
import torch as pytorch

from ctensor.compat import torch as ours

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(params=[pytorch, ours], ids=["pytorch", "ctensor"])
def torch(request):
    return request.param


def test_the_old_constructors_take_sizes_or_data(torch):
    assert torch.Tensor(2, 3).shape == torch.Tensor(torch.Size([2, 3])).shape == (2, 3)
    assert (torch.LongTensor(3).shape, torch.LongTensor(3).dtype) == ((3,), torch.int64)
    assert torch.Tensor([2, 3]).tolist() == [2.0, 3.0]
    made = torch.ones(1, dtype=torch.float64).new(2, 3)
    assert (made.shape, made.dtype) == ((2, 3), torch.float64)


@pytest.mark.parametrize("dtype", ["bool", "int32", "int64", "float32", "float64"])
def test_the_old_constructors_cast_arrays(torch, dtype):
    for make in torch.Tensor, torch.FloatTensor:
        made = make(np.array([1, 0], dtype))
        assert (made.dtype, made.tolist()) == (torch.float32, [1, 0])


def test_tensor_reads_other_containers(torch):
    assert torch.tensor(collections.deque([1, 2])).tolist() == [1, 2]
    assert torch.tensor([torch.tensor(1.5), torch.tensor(2.0)]).tolist() == [1.5, 2]
    for data in np.ones(2), np.float64(1), [np.float64(1)]:
        assert torch.tensor(data).dtype is torch.float64


def test_sizes_come_in_many_forms(torch):
    two, x = np.int32(2), torch.ones(6)
    for make in torch.zeros, torch.ones, torch.empty, torch.randn, x.new_zeros, x.view:
        made = make(two, 3), make((two, 3)), make(torch.Size([2, 3])), make(size=[2, 3])
        assert {y.shape for y in made} == {(2, 3)}
    assert len(torch.split(x, split_size_or_sections=2)) == 3
    assert x.reshape(two, -1).shape == torch.Tensor(two, np.int64(3)).shape == (2, 3)


def test_a_conversion_that_changes_nothing_returns_the_tensor(torch):
    x = torch.ones(2, requires_grad=True)
    assert x is x.to(torch.float32) is x.to("cpu") is x.float() is x.contiguous()
    assert not x.double().is_leaf


def test_a_class_stands_for_a_dtype(torch):
    x = torch.ones(2)
    assert x.type(torch.int64).dtype is torch.int64
    assert x.type() == "torch.FloatTensor"
    assert isinstance(x, torch.FloatTensor) and not isinstance(x, torch.LongTensor)


def test_a_size_stays_a_size(torch):
    size = torch.ones(2, 3).shape
    assert isinstance(size, tuple)
    for derived in size[1:], size + (4,), (4,) + size, 2 * size:  # noqa: RUF005
        assert type(derived) is torch.Size


def test_a_0d_tensor_formats_as_a_number(torch):
    assert f"{torch.tensor(0.5, requires_grad=True):.4f}" == "0.5000"
    assert "%f" % torch.tensor([0.5]) == "0.500000"  # noqa: UP031
    with pytest.raises(TypeError):
        format(torch.tensor([0.5]), ".4f")


def test_a_0d_tensor_serves_as_a_number(torch):
    one = torch.tensor(1)
    assert ["a", "b"][one] == "b"
    assert np.arange(4)[one : one + 2].tolist() == [1, 2]
    assert [element.shape for element in torch.ones(2)] == [(), ()]
    assert torch.zeros(2).fill_(one).tolist() == [1, 1]


def test_numpy_operands(torch):
    x, array = torch.ones(2, requires_grad=True), np.ones(2)
    scaled = np.float64(2) * x
    assert (type(scaled), scaled.dtype, scaled.requires_grad) == (torch.Tensor, torch.float32, True)
    assert (x.detach() + array).tolist() == [2, 2]
    for operation in np.ndarray.__mul__, np.ndarray.__add__:
        assert operation(array, x.detach()) is NotImplemented
    with pytest.raises(TypeError):
        array * x.detach()
    with pytest.raises(TypeError):
        array + x.detach()


def test_promotion(torch):
    whole = torch.tensor([1, 2])
    assert (torch.ones(2) * torch.tensor(2, dtype=torch.float64)).dtype is torch.float32
    assert (whole * 0.5).dtype is ((whole > 1) * 0.5).dtype is torch.float32
    assert (0.5**whole).tolist() == (torch.tensor(0.5) ** whole).tolist() == [0.5, 0.25]


def test_tensors_hash_by_identity(torch):
    a, b = torch.ones(2), torch.ones(2)
    assert (a == b).tolist() == [True, True]
    assert {a: "a", b: "b"}[b] == "b"


def test_results_have_named_fields(torch):
    x = torch.tensor([[3.0, 0.0], [0.0, 4.0]])
    for result in x.max(0), x.min(0), x.sort(), x.topk(1):
        assert (result.values, result.indices) == (result[0], result[1])
    assert torch.slogdet(x).logabsdet.item() == pytest.approx(math.log(12))
    assert torch.svd(x).S.tolist() == [4, 3]
    assert (torch.qr(x).Q @ torch.qr(x).R).tolist() == x.tolist()
    assert torch.aminmax(x).max == 4
    assert torch.max(x, 1 - x).tolist() == [[3, 1], [1, 4]]


def test_kinds_of_index(torch):
    array = np.arange(24).reshape(2, 3, 4)
    rows, mask = np.array([[1], [0]]), np.array([True, False, True])
    for index in [
        np.s_[None, ..., ::2], np.s_[:, [-1], :], np.s_[rows], np.s_[np.array(1)], np.s_[:, mask, 1:],
        np.s_[1:, rows, ::3], np.s_[array > 20],
    ]:  # fmt: skip
        items = index if isinstance(index, tuple) else (index,)
        in_tensors = tuple(torch.tensor(i) if isinstance(i, np.ndarray) else i for i in items)
        for spelling in index, in_tensors:
            assert torch.tensor(array)[spelling].tolist() == array[index].tolist()


def test_assignment_adapts_the_value(torch):
    x = torch.zeros(2, 2, dtype=torch.int64)
    x[0] = torch.tensor([[[1.5, 2.5]]])
    assert x.tolist() == [[1, 2], [0, 0]]
    y = x.float()
    y[y == 0] = -math.inf
    assert y[1].tolist() == [-math.inf] * 2


def test_data_and_detach_share_memory(torch):
    x = torch.zeros(2)
    x.data.add_(1)
    assert (x.tolist(), x._version) == ([1, 1], 0)
    x.detach().add_(1)
    assert (x.tolist(), x._version) == ([2, 2], 1)
    weight = torch.nn.Parameter(x)
    weight.data = torch.ones(3, dtype=torch.float64)
    assert (type(weight), weight.shape, weight.dtype) == (torch.nn.Parameter, (3,), torch.float64)


def test_out_may_be_an_input(torch):
    x, total, square = torch.tensor([1.0, 2.0]), torch.empty(()), torch.empty(2, 2)
    assert torch.mul(x, x, out=x) is x
    assert torch.dot(x, x, out=total) is total and total == 17
    assert torch.max(x, out=total) is total and total == 4
    assert torch.norm(x, p=1, out=total) is total and total == 5
    assert torch.eye(2, out=square) is square
    assert torch.addr(square, x, x, alpha=torch.tensor(2.0), out=square) is square
    assert square.tolist() == [[3, 8], [8, 33]]
    assert torch.max(x, x * 0 + 2, out=x).tolist() == [2, 4]
    assert x.add_(x, alpha=torch.tensor(0.5)).tolist() == [3, 6]


def test_deprecated_forms(torch):
    x, two = torch.ones(2), torch.full((2,), 2.0)
    assert x.add_(3, two).tolist() == [7, 7]
    assert x.addcmul_(-1, two, two).tolist() == [3, 3]
    assert x.addcdiv_(0.5, two, two).tolist() == [3.5, 3.5]
    assert torch.ger(two, two).sum(axis=0, keepdims=True).tolist() == [[8, 8]]
    assert torch.nn.functional.tanh(x).equal(x.tanh())
    assert torch.nn.functional.sigmoid(x).equal(x.sigmoid())
    assert torch.triangular_solve(two[:, None], torch.diag(two)).solution.tolist() == [[1], [1]]
    assert torch.relu_(torch.clamp_(x, max=1)) is x and x.tolist() == [1, 1]
    (grad,) = torch.autograd.grad(x.requires_grad_().sum(), x, only_inputs=True)
    assert grad.tolist() == [1, 1]


def test_variable(torch):
    computed = torch.ones(2, requires_grad=True) * 2
    plain = torch.autograd.Variable(computed)
    assert plain.data_ptr() == computed.data_ptr() and not plain.requires_grad
    tracked = torch.autograd.Variable(computed, requires_grad=True)
    assert tracked.is_leaf and tracked.requires_grad
    assert isinstance(computed, torch.autograd.Variable)
    with pytest.raises(TypeError, match="has to be a tensor"):
        torch.autograd.Variable([1.0])


def test_sparse_and_dense_give_dense(torch):
    places = np.array([[0, 0, 1], [1, 1, 0]], np.int32)
    counts = torch.sparse_coo_tensor(places, [1, 2, 4], (2, 2))
    dense = torch.eye(2, requires_grad=True)
    assert (dense.detach() + counts).tolist() == [[1, 3], [4, 1]]
    assert (
        (counts.float() @ dense).tolist() == (dense @ counts.float()).tolist() == [[0, 3], [4, 0]]
    )
    torch.spmm(counts.float(), dense).sum().backward()
    assert dense.grad.tolist() == [[4, 4], [3, 3]]


def test_a_loss_of_second_derivatives(torch):
    x = torch.tensor(2.0, requires_grad=True)
    (first,) = torch.autograd.grad(x**4, x, create_graph=True)
    (second,) = torch.autograd.grad(first, x, create_graph=True)
    second.backward(create_graph=True)
    assert x.grad == 48 and x.grad.grad_fn is not None


def test_grad_inside_a_backward_pass(torch):
    class Recomputed(torch.autograd.Function):
        @staticmethod
        def forward(context, function, *inputs):
            context.function = function
            context.save_for_backward(*inputs)
            return function(*inputs)

        @staticmethod
        def backward(context, *grads):
            inputs = [x.detach().requires_grad_() for x in context.saved_tensors]
            with torch.enable_grad():
                outputs = context.function(*inputs)
            return None, *torch.autograd.grad(outputs, inputs, grads, allow_unused=True)

    used, unused = (torch.tensor(3.0, requires_grad=True) for _ in range(2))
    sum(Recomputed.apply(lambda x, _: (x * x, 2 * x), used, unused)).backward()
    assert (used.grad, unused.grad) == (8, None)


def test_batches_of_gradients(torch):
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    (rows,) = torch.autograd.grad(x * x, x, torch.eye(2), is_grads_batched=True)
    jacobian = torch.autograd.functional.jacobian(torch.square, x, vectorize=True)
    assert rows.tolist() == jacobian.tolist() == [[2, 0], [0, 4]]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("search", [None, "strong_wolfe"])
def test_lbfgs_calls_its_closure_with_grad_enabled(torch, dtype, search):
    x = torch.zeros(2, dtype=getattr(torch, dtype), requires_grad=True)
    optimizer, modes = torch.optim.LBFGS([x], line_search_fn=search), []

    def closure():
        modes.append(torch.is_grad_enabled())
        optimizer.zero_grad()
        loss = (x[0] - 1) ** 2 + 3 * (x[1] + 2) ** 2
        loss.backward()
        return loss

    with torch.no_grad():
        optimizer.step(closure)
    assert len(modes) > 1 and all(modes)
    assert x.tolist() == pytest.approx([1, -2], abs=1e-3)


def test_what_a_tensor_says_of_itself(torch):
    x = torch.tensor([[2, 3, 4]], dtype=torch.int16)
    assert (x.itemsize, x.nbytes, x.real is x, x[torch.newaxis].ndim) == (2, 6, True, 3)
    assert not (x.is_xpu or x.is_mps or x.is_meta or x.is_pinned() or x.is_shared())
    assert x.is_signed() and not x.byte().is_signed()
    assert not torch.is_complex(x) and torch.is_nonzero(x[0, 0])
    assert x.apply_(lambda n: n * n) is x and x.tolist() == [[4, 9, 16]]


def test_as_subclass_keeps_the_history(torch):
    class Image(torch.Tensor):
        pass

    x = torch.ones(2, requires_grad=True)
    image = (x * 3).as_subclass(Image)
    image.sum().backward()
    assert type(image) is Image and x.grad.tolist() == [3, 3]


@pytest.mark.parametrize(
    "name, shape", [("channels_last", (2, 3, 4, 5)), ("channels_last_3d", (2, 3, 1, 4, 5))]
)
def test_channels_last(torch, name, shape):
    order, x = {"memory_format": getattr(torch, name)}, torch.randn(shape)
    strides = x.movedim(1, -1).contiguous().movedim(-1, 1).stride()
    moved = x.contiguous(**order)
    assert moved.equal(x) and not x.is_contiguous(**order) and not x[0].is_contiguous(**order)
    assert moved is moved.contiguous(**order) is moved.to(**order)
    for y in [
        moved, x.to(**order), x.clone(**order), x.double(**order), torch.zeros_like(x, **order),
        torch.empty(shape, **order), torch.rand_like(x, **order), torch.empty(0).resize_(shape, **order),
    ]:  # fmt: skip
        assert y.is_contiguous(**order) and not y.is_contiguous()
        assert (y.stride(0), y.stride(1), y.stride(-1)) == (strides[0], 1, 3)
    assert all(y.is_contiguous(**order) for y in (moved.clone(), moved + 1, torch.ones_like(moved)))
    with pytest.raises(RuntimeError, match="required rank"):
        x[0].contiguous(**order)


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("name", ["hann", "hamming", "blackman", "bartlett", "kaiser"])
def test_windows(name, periodic):
    for length in 0, 1, 2, 7:
        found, expected = (getattr(x, f"{name}_window")(length, periodic) for x in (ours, pytorch))
        np.testing.assert_allclose(found.numpy(), expected.numpy(), atol=1e-6, strict=True)


def test_rarer_factories(torch):
    assert torch.logspace(0, 2, 3).tolist() == [1, 10, 100]
    assert torch.logspace(0.5, 2.9, 3, 2, dtype=torch.int64).tolist() == [1, 2, 4]
    assert torch.linspace(4.3, 0, 3, dtype=torch.int64).tolist() == [4, 2, 0]
    assert (torch.scalar_tensor(1).dtype, torch.scalar_tensor(1).shape) == (torch.float32, ())
    strided = torch.empty_strided((2, 3), (1, 4), dtype=torch.float64, requires_grad=True)
    assert (strided.stride(), strided.dtype, strided.requires_grad) == ((1, 4), torch.float64, True)
    assert torch.tril_indices(2, 3).tolist() == [[0, 1, 1], [0, 0, 1]]
    assert torch.triu_indices(2, 3, 2, dtype=torch.int32).dtype is torch.int32
    assert torch.fill(strided, 2).tolist() == [[2] * 3] * 2


def test_a_product_of_integers_warns_as_it_cuts_its_factors():
    def products(torch):
        x, factors = torch.ones(1, 1, 1, dtype=torch.int64), {"beta": 2.7, "alpha": -1.5}
        sums = x.baddbmm(x, x, **factors), x[0].addbmm(x, x, **factors)
        return [y.item() for y in (*sums, x[0, 0].addmv(x[0], x[0, 0], **factors))]

    with pytest.warns(UserWarning, match="cut to whole numbers"):
        assert products(ours) == products(pytorch) == [1, 1, 1]


def test_fill_diagonal(torch):
    assert torch.zeros(5, 2).fill_diagonal_(1).sum(1).tolist() == [1, 1, 0, 0, 0]
    assert torch.zeros(5, 2).fill_diagonal_(1, wrap=True).sum(1).tolist() == [1, 1, 0, 1, 1]
    assert torch.zeros(2, 2, 2).fill_diagonal_(1).nonzero().tolist() == [[0, 0, 0], [1, 1, 1]]
