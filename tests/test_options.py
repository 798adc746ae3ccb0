"""Devices, TensorOptions, OptionsGuard and `to`."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import ctensor as ct


def described(x):
    return x.device.type, x.device.index, x.dtype, x.layout


def on_cpu(dtype, layout=ct.strided):
    return "cpu", None, dtype, layout


def guard(**fields):
    return ct.OptionsGuard(ct.TensorOptions(**fields))


class TestDevice:
    @pytest.mark.parametrize(
        "text",
        [
            "cpu",
            "cpu:0",
            "cuda",
            "cuda:123",
            "mkldnn",
            "opengl",
            "opencl",
            "ideep",
            "hip",
            "hip:321",
        ],
    )
    def test_parses(self, text):
        kind, _, index = text.partition(":")
        index = int(index) if index else None
        device = ct.device(text)
        assert device == ct.Device(ct.DeviceType[kind.upper()], index) == ct.device(device)
        assert (device.type, device.index, str(device)) == (kind, index, text)
        assert pickle.loads(pickle.dumps(device)) == device

    def test_equality_and_repr(self):
        assert ct.device("cuda:1") != ct.device("cuda:2") and ct.device("cpu") != ct.device("cuda")
        assert len({ct.device("cuda:1"), ct.device("cuda", 1), ct.device(1)}) == 1
        assert repr(ct.device("cuda:1")) == "device(type='cuda', index=1)"

    @pytest.mark.parametrize(
        "text", ["", "cud:1", "cuda:", "cpu::1", ":1", "3", "tpu:4", "??", "cuda:-1", "CPU"]
    )
    def test_refuses_text(self, text):
        with pytest.raises(RuntimeError, match="device string"):
            ct.device(text)

    def test_refuses_other_arguments(self):
        with pytest.raises(RuntimeError, match="negative"):
            ct.device("cuda", -1)
        with pytest.raises(RuntimeError, match="already has an index"):
            ct.device("cuda:0", 1)
        with pytest.raises(TypeError, match="not None"):
            ct.device(None)

    @pytest.mark.parametrize("name", ["hip", "opencl"])
    @pytest.mark.parametrize(
        "make",
        [
            lambda device: ct.zeros(1, device=device),
            lambda device: ct.tensor([1], device=device),
            lambda device: ct.as_tensor([1], device=device),
            lambda device: ct.ones_like(ct.ones(1), device=device),
            lambda device: ct.ones(1).to(device),
            lambda device: ct.Tensor(1, device=device),
            lambda device: guard(device=device)(ct.rand)(1),
        ],
    )
    def test_one_with_no_back_end_says_so(self, name, make):
        with pytest.raises(RuntimeError, match=f"no back end for '{name}'"):
            make(name)


class TestTensorOptions:
    def test_defaults_and_single_fields(self):
        assert described(ct.TensorOptions()) == on_cpu(ct.float32)
        assert described(ct.TensorOptions(dtype=ct.int32)) == on_cpu(ct.int32)
        sparse = ct.TensorOptions(layout=ct.sparse_coo)
        assert described(sparse) == on_cpu(ct.float32, ct.sparse_coo)
        second_gpu = "cuda", 1, ct.float32, ct.strided
        assert described(ct.TensorOptions(device=ct.Device("cuda", 1))) == second_gpu
        assert described(ct.TensorOptions(device_index=1)) == second_gpu

    def test_replace_returns_a_changed_copy(self):
        first = ct.TensorOptions(dtype=ct.uint8)
        last = first.replace(layout=ct.sparse_coo, device="cuda:2").replace(device_index=3)
        assert described(last) == ("cuda", 3, ct.uint8, ct.sparse_coo)
        assert described(first) == on_cpu(ct.uint8)
        assert first.has_dtype and not first.has_device and not first.has_requires_grad

    def test_merge_takes_only_the_fields_that_are_set(self):
        first = ct.TensorOptions(dtype=ct.float64, requires_grad=True)
        merged = first.merge(ct.TensorOptions(requires_grad=False))
        assert len({merged, ct.TensorOptions(ct.float64, requires_grad=False)}) == 1

    def test_one_positional_argument(self):
        for device in (ct.Device(ct.DeviceType.CPU, 0), "cpu:0"):
            assert described(ct.TensorOptions(device)) == ("cpu", 0, ct.float32, ct.strided)
        assert described(ct.TensorOptions(ct.int32)) == on_cpu(ct.int32)
        with pytest.raises(TypeError, match="cannot make TensorOptions"):
            ct.TensorOptions(1.5)

    @pytest.mark.parametrize("dtype", [ct.int32, ct.float32, ct.uint8])
    def test_backend_types(self, dtype):
        sparse = ct.get_type(ct.Backend.SparseCPU, dtype)
        assert ct.TensorOptions(device="cpu", dtype=dtype, layout=ct.sparse_coo).type() == sparse
        assert ct.TensorOptions(dtype=dtype).type() == ct.get_type(ct.Backend.CPU, dtype) != sparse
        assert described(ct.TensorOptions(sparse)) == on_cpu(dtype, ct.sparse_coo)

    def test_those_of_a_tensor_leave_requires_grad_out(self):
        options = ct.empty(5, dtype=ct.float64, requires_grad=True).options()
        assert described(options) == on_cpu(ct.float64) and not options.has_requires_grad


class TestGuard:
    def test_gives_factories_their_defaults(self):
        with guard(dtype=ct.float64, requires_grad=True):
            made = ct.empty(1), ct.zeros(1), ct.rand(1), ct.eye(1), ct.arange(2), ct.full((1,), 2)
        assert all(x.dtype == ct.float64 and x.requires_grad and x.is_leaf for x in made)
        assert described(ct.empty(1)) == on_cpu(ct.float32) and not ct.empty(1).requires_grad

    def test_arguments_win_and_then_the_inner_guard(self):
        with guard(dtype=ct.float64, requires_grad=True):
            with guard(dtype=ct.float16):
                inner, told = ct.ones(1), ct.ones(1, dtype=ct.int8, requires_grad=False)
            outer = ct.ones(1)
        assert [x.dtype for x in (inner, told, outer)] == [ct.float16, ct.int8, ct.float64]
        assert inner.requires_grad

    def test_leaves_data_models_and_ops_alone(self):
        x = ct.ones(2, requires_grad=True)
        with guard(dtype=ct.int32):
            assert ct.tensor([1.5]).tolist() == [1.5]
            assert ct.zeros_like(x).dtype == x.new_ones(1).dtype == ct.float32
            (x[[0]] * 0.5).sum().backward()
        assert x.grad.tolist() == [0.5, 0]

    def test_ends_with_an_exception(self):
        with pytest.raises(KeyError), guard(dtype=ct.int32):
            raise KeyError
        assert ct.empty(1).dtype == ct.float32

    def test_holds_for_one_thread(self):
        with guard(dtype=ct.int32), ThreadPoolExecutor(1) as other:
            assert other.submit(ct.empty, 1).result().dtype == ct.float32
            assert other.submit(guard(dtype=ct.int8)(ct.empty), 1).result().dtype == ct.int8
            assert ct.empty(1).dtype == ct.int32


class TestTo:
    @pytest.mark.parametrize("dtype", [ct.int32, ct.int8, ct.float64, ct.int64])
    def test_every_form(self, dtype):
        x, other = ct.ones(3, 4), ct.ones(1, dtype=dtype)
        forms = [dtype], [ct.TensorOptions(dtype)], [other], [other.options()], ["cpu", dtype]
        assert {described(x.to(*form)) for form in forms} == {on_cpu(dtype)}
        assert described(x.to(device="cpu", dtype=dtype, non_blocking=True)) == on_cpu(dtype)
        assert described(other.to(x.device)) == described(x.type_as(other)) == on_cpu(dtype)

    def test_a_chain_of_casts(self):
        x = ct.tensor([1.9, -2.9]).to(ct.int32).to(ct.int8).to(ct.float64)
        assert (x.dtype, x.tolist()) == (ct.float64, [1, -2])

    @pytest.mark.parametrize("flag", [False, True])
    def test_keeps_requires_grad_and_will_not_set_it(self, flag):
        x = ct.ones(3, requires_grad=flag).to(ct.float64)
        assert x.requires_grad == flag != x.is_leaf
        with pytest.raises(RuntimeError, match="cannot set requires_grad"):
            x.to(ct.TensorOptions(requires_grad=flag))

    def test_copies_nothing_unless_told_to(self):
        x = ct.ones(3, 4)
        assert all(x.to(target) is x for target in (ct.float32, x.options(), x.device, x))
        assert x.float() is x and x.contiguous() is x and x.cpu() is x
        assert x.to(x, copy=True).data_ptr() != x.data_ptr()


def test_the_default_device_is_set_for_this_thread():
    ct.set_default_device("hip")
    try:
        with ThreadPoolExecutor() as pool:
            elsewhere = pool.submit(ct.get_default_device).result()
        assert ct.get_default_device() == ct.device("hip")
        for make in ct.zeros, ct.arange, ct.tensor, ct.as_tensor:
            with pytest.raises(RuntimeError, match="hip"):
                make(2)
        assert ct.zeros(2, device="cpu").is_cpu
    finally:
        ct.set_default_device(None)
    assert elsewhere == ct.get_default_device() == ct.zeros(2).device


def test_a_device_is_the_default_inside_its_block():
    with ct.OptionsGuard(ct.TensorOptions(ct.int8)), ct.device("hip") as outer:
        with pytest.raises(KeyError), ct.device("cpu"):
            assert ct.zeros(2).dtype is ct.int8
            raise KeyError
        assert ct.get_default_device() == outer
    assert ct.zeros(2).is_cpu


def test_pinning_is_a_hint():
    x = ct.zeros(2)
    assert x.pin_memory() is x and not x.is_pinned()
