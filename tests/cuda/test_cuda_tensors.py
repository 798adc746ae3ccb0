"""Tensors on a GPU: making, moving, mixing, storing and sharing them."""

import copy
import gc
import itertools
import pickle
import types

import numpy as np
import pytest

import ctensor as ct
from ctensor import nn
from ctensor.autograd import forward_ad

GPU = ct.device("cuda:0")
needs_two = pytest.mark.skipif(ct.cuda.device_count() < 2, reason="needs two devices")
LAYOUTS = {
    "contiguous": lambda x: x,
    "permuted": lambda x: x.permute(2, 0, 1),
    "stepped": lambda x: x[:, 1:, ::2],
    "expanded": lambda x: x[:, :1].expand(2, 3, 4),
    "one element": lambda x: x[1, 2, 3],
    "empty": lambda x: x[:0],
}


def counting(device="cpu"):
    return ct.arange(24.0).view(2, 3, 4).to(device)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_moves_keep_values_and_the_order_of_dims(layout):
    devices = ["cpu", *(f"cuda:{i}" for i in range(min(ct.cuda.device_count(), 2)))]
    for (start, end), dtype in itertools.product(
        itertools.permutations(devices, 2), [ct.float32, ct.int64]
    ):
        moved, expected = layout(counting(start)).to(end, dtype), layout(counting()).to(dtype)
        assert (moved.device, moved.dtype) == (ct.device(end), dtype)
        assert moved.tolist() == expected.tolist()
        assert moved.stride() == expected.clone().stride()


def test_copying_between_devices_broadcasts_into_a_view():
    for here, there in ("cpu", "cuda"), ("cuda", "cpu"):
        target = ct.zeros(2, 4, device=here)
        target[:, ::2].copy_(ct.tensor([1, 2], device=there))
        assert target.tolist() == [[1, 0, 2, 0]] * 2


def test_moving_to_where_a_tensor_is_gives_the_same_object():
    x = counting("cuda")
    assert x.device == GPU and x.is_cuda and not x.is_cpu and x.get_device() == 0
    assert all(y is x for y in (x.cuda(), x.cuda(0), x.to("cuda"), x.to(0), x.to(x), x.to(GPU)))
    assert x.to("cuda", copy=True).data_ptr() != x.data_ptr()
    with pytest.raises(ValueError, match="Expected a cuda device"):
        x.cuda("cpu")
    with pytest.raises(RuntimeError, match="there is no device cuda:99"):
        x.to("cuda:99")


def test_factories_follow_the_device_given_or_their_model():
    x = counting("cuda")
    made = [
        ct.zeros(2, device="cuda"), ct.eye(2, device=0), ct.tensor([1], device="cuda"),
        ct.as_tensor(np.ones(2), device="cuda"), ct.ones_like(x), x.new_full((2,), 3), x.new(2),
        x.new_tensor([1]), ct.tensor(x), ct.as_tensor(x), ct.zeros(2, out=x.new_empty(2)),
        ct.zeros_like(counting(), device="cuda"), ct.ones_like(x, layout=ct.strided),
        ct.cuda.FloatTensor([1]), counting().type(ct.cuda.LongTensor), counting().type_as(x),
        ct.sparse_coo_tensor(size=(2,), device="cuda"),
    ]  # fmt: skip
    assert [y.device for y in made] == [GPU] * len(made)
    with ct.OptionsGuard(ct.TensorOptions(device="cuda")):
        assert ct.ones(1).is_cuda and ct.tensor([1]).is_cuda and ct.ones_like(counting()).is_cpu
    assert ct.zeros_like(x, device="cpu").is_cpu
    assert x.type() == "torch.cuda.FloatTensor" and not isinstance(x, ct.FloatTensor)


def test_reading_elements():
    x = ct.tensor([1.5, 2.0], dtype=ct.float32, device="cuda")
    assert (x[0].item(), float(x[1]), x.tolist()) == (1.5, 2, [1.5, 2])
    assert repr(x) == "tensor([1.5000, 2.0000], device='cuda:0')"
    assert ct.tensor([x[1], x[0]]).tolist() == [2, 1.5]
    assert x.numpy(force=True).tolist() == [1.5, 2]
    for read in (x.numpy, lambda: np.asarray(x)):
        with pytest.raises(TypeError, match=r"cuda:0 device type tensor to numpy. Use Tensor.cpu"):
            read()


@pytest.mark.parametrize(
    "mix",
    [
        lambda a, b: a + b,
        lambda a, b: a.mul_(b),
        lambda a, b: a @ b,
        lambda a, b: ct.cat([a, b]),
        lambda a, b: ct.add(a, a, out=b),
        lambda a, b: ct.sum(a, 0, out=b[0]),
        lambda a, b: a.gather(0, b.long()),
        lambda a, b: a.index_select(0, b[0].long()),
        lambda a, b: a.to_sparse() @ b,
        lambda a, b: nn.functional.cross_entropy(a, b[0].long()),
    ],
)
def test_mixing_devices_names_both(mix):
    for a, b in itertools.permutations([ct.ones(2, 2), ct.ones(2, 2, device="cuda")]):
        with pytest.raises(RuntimeError, match=r"(cpu and cuda:0|cuda:0 and cpu)"):
            mix(a, b)
        assert a.tolist() == b.tolist() == [[1, 1], [1, 1]]


def test_a_0d_cpu_tensor_mixes_as_a_number_does_and_gets_its_gradient():
    scale = ct.tensor(3.0, requires_grad=True)
    for x in ct.ones(2, device="cuda"), ct.ones((), device="cuda"), ct.ones(0, device="cuda"):
        for product in scale * x, x * scale:
            assert product.device == GPU and product.sum().item() == 3 * x.numel()
            (grad,) = ct.autograd.grad(product.sum(), scale)
            assert grad.is_cpu and grad.item() == x.numel()
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(scale.detach(), ct.tensor(2.0))
        tangent = forward_ad.unpack_dual(ct.ones(2, device="cuda") + dual).tangent
        assert tangent.device == GPU and tangent.tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="cuda:0, but its primal on cpu"):
            forward_ad.make_dual(ct.ones(1), ct.ones(1, device="cuda"))


def test_square_brackets_take_indices_and_numbers_from_the_cpu():
    x, expected = counting("cuda"), counting()
    for y in x, expected:
        y[[1, 0], ct.tensor([0, -1])] = 7
        y[ct.tensor([True, False]), 1] = ct.tensor(-1.0)
        y[expected > 20] = 0
    assert x[:, np.array([2, 0])].tolist() == expected[:, [2, 0]].tolist()
    assert x.tolist() == expected.tolist()


def test_gradients_cross_devices():
    x = ct.ones(2, requires_grad=True)
    (x.cuda().double() * 3).cpu().sum().backward()
    assert x.grad.is_cpu and x.grad.tolist() == [3, 3]
    with pytest.raises(RuntimeError, match=r"device cuda:0 to a tensor of .* device cpu"):
        x.grad = x.grad.cuda()


def test_a_moved_module_keeps_its_parameters_and_trains_as_on_the_cpu():
    def train(device):
        ct.manual_seed(0)
        model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))
        optimizer = ct.optim.Adam(model.parameters(), 0.1)
        earlier_graph = model(ct.ones(3))
        model.to(device)
        x, labels = ct.randn(5, 3).to(device), ct.randint(2, (5,)).to(device)
        for _ in range(3):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), labels).backward()
            optimizer.step()
        del earlier_graph
        return model.cpu()[0].weight.detach().numpy()

    np.testing.assert_allclose(train("cuda"), train("cpu"), atol=1e-5)


def test_pickle_and_deepcopy_keep_the_device():
    x = nn.Parameter(counting("cuda").bfloat16())
    for twin in pickle.loads(pickle.dumps(x)), copy.deepcopy(x):
        assert (type(twin), twin.device, twin.dtype) == (nn.Parameter, GPU, ct.bfloat16)
        assert twin.tolist() == x.tolist() and twin.data_ptr() != x.data_ptr()


def test_sparse_tensors_give_the_results_of_the_cpu():
    def run(device):
        values = ct.tensor([1.0, 2.0, 3.0], device=device, requires_grad=True)
        dense = ct.arange(6.0, dtype=ct.float64, device=device).view(3, 2).requires_grad_()
        matrix = ct.sparse_coo_tensor([[0, 1, 0], [2, 0, 2]], values, (2, 3))
        product = (matrix + matrix * 2) @ dense
        (product.sum() + ct.sparse.sum(matrix.t(), 0).to_dense().sum()).backward()
        moved = matrix.detach().cpu().to(device).coalesce()
        again = dense.detach().to_sparse().to_dense()
        results = [product, values.grad, dense.grad, moved.indices(), moved.values(), again]
        assert {result.device.type for result in results} == {device}
        return [result.tolist() for result in results]

    assert run("cuda") == run("cpu")


def test_dlpack_shares_memory():
    x = counting("cuda")[:, 1:].transpose(0, 2)
    assert x.__dlpack_device__() == (2, 0)
    shared = ct.from_dlpack(x)
    assert (shared.device, shared.data_ptr(), shared.stride()) == (GPU, x.data_ptr(), x.stride())
    assert ct.from_dlpack(x.__dlpack__(stream=12345)).data_ptr() == x.data_ptr()
    assert np.from_dlpack(x, device="cpu").tolist() == x.tolist()
    with pytest.raises(BufferError, match="copy=False"):
        x.__dlpack__(dl_device=(1, 0), copy=False)


def test_asarray_copies_a_cuda_array_only_on_request():
    x = counting().cuda()
    array = types.SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__)
    assert ct.asarray(array, copy=False).data_ptr() == x.data_ptr()
    assert ct.asarray(array, copy=True).data_ptr() != x.data_ptr()


def test_the_cuda_array_interface_shares_memory():
    x = counting(ct.cuda.device_count() - 1)[:, 1]
    interface = x.__cuda_array_interface__
    assert interface["shape"] == (2, 4) and interface["strides"] == (48, 4)
    assert interface["typestr"] == "<f4" and interface["data"] == (x.data_ptr(), False)
    shared = ct.as_tensor(types.SimpleNamespace(__cuda_array_interface__=interface, memory=x))
    assert (shared.device, shared.data_ptr()) == (x.device, x.data_ptr())
    del x
    gc.collect()
    assert shared.tolist() == counting()[:, 1].tolist()
    assert not hasattr(counting(), "__cuda_array_interface__")


@needs_two
def test_the_current_device_decides_what_cuda_means():
    with ct.cuda.device(1):
        second = ct.ones(2, device="cuda")
        assert ct.cuda.current_device() == 1
    assert second.device == ct.device("cuda:1") and ct.cuda.current_device() == 0
    assert (second * 2).sum().item() == 4
    with pytest.raises(RuntimeError, match="cuda:1 and cuda:0"):
        second + second.cuda(0)
