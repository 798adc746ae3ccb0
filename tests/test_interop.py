"""Memory that is shared with NumPy or borrowed from a buffer, and how long it lives."""

import array
import gc
import weakref

import numpy as np
import pytest

import ctensor as ct

NAMES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]


def field_of_records():
    records = np.zeros(3, [("value", "float32"), ("flag", "uint8")])
    records["value"] = 1, 2, 3
    return records["value"]


UNSHAREABLE = {
    "reversed": np.arange(3.0)[::-1],
    "byte-swapped": np.arange(3.0).astype(np.dtype(float).newbyteorder()),
    "odd strides": field_of_records(),
    "misaligned": np.frombuffer(b"\0" + np.arange(3.0).tobytes(), offset=1),
}


class TestNumPy:
    @pytest.mark.parametrize("name", NAMES)
    @pytest.mark.parametrize("share", [ct.from_numpy, ct.as_tensor])
    def test_there_and_back_shares_the_memory(self, share, name):
        values = np.zeros((4, 6), name)[1:, ::2].T
        x = share(values)
        x[2, 1] = 1
        assert (x.dtype, x.stride(), values[2, 1]) == (getattr(ct, name), (2, 6), 1)
        for back in (x.numpy(), np.asarray(x)):
            assert (back.ctypes.data, back.strides) == (values.ctypes.data, values.strides)
            assert (back.dtype, back.tolist()) == (values.dtype, x.tolist())

    @pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
    def test_no_dims_or_no_elements(self, shape):
        assert ct.from_numpy(np.ones(shape)).numpy().shape == shape

    @pytest.mark.parametrize("values", UNSHAREABLE.values(), ids=UNSHAREABLE)
    def test_memory_that_cannot_be_shared(self, values):
        with pytest.raises(ValueError, match="first"):
            ct.from_numpy(values)
        for x in (ct.as_tensor(values), ct.tensor(values), ct.zeros(3) + values):
            assert x.tolist() == values.tolist()

    @pytest.mark.parametrize(
        "wrong", [[1.0], np.float32(1), np.ones(1, object), np.ones(1, "uint16")]
    )
    def test_from_numpy_refuses(self, wrong):
        with pytest.raises(TypeError, match="ndarray"):
            ct.from_numpy(wrong)

    def test_as_tensor_copies_only_to_convert(self):
        x = ct.ones(2, requires_grad=True)
        assert ct.as_tensor(x) is x and ct.as_tensor(x, ct.float64).grad_fn is not None
        values = np.ones(2)
        assert ct.as_tensor(values, ct.float64).data_ptr() == values.ctypes.data
        assert ct.as_tensor(values, ct.int32, "cpu").dtype == ct.int32

    def test_a_read_only_mapping_stays_read_only(self, tmp_path):
        np.full(16, 2, np.float32).tofile(tmp_path / "weights")
        x = ct.from_numpy(np.memmap(tmp_path / "weights", np.float32, "r"))
        with pytest.raises(RuntimeError, match="read-only"):
            x.mul_(3)
        assert not x.numpy().flags.writeable
        assert x.clone().mul_(3).tolist() == [6] * 16 and x.tolist() == [2] * 16

    def test_what_numpy_cannot_be_given(self):
        x = ct.ones(2, requires_grad=True)
        for convert in (ct.Tensor.numpy, np.asarray):
            with pytest.raises(RuntimeError, match="detach"):
                convert(x)
        assert x.numpy(force=True).tolist() == [1, 1]
        with pytest.raises(TypeError, match="bfloat16"):
            x.detach().bfloat16().numpy()

    def test_numpy_array_copies_and_converts(self):
        x = ct.ones(2)
        assert not np.shares_memory(np.array(x), x.numpy())
        assert np.asarray(x, "int8").dtype == "int8"
        assert np.array([x[0], x[1]]).tolist() == [1, 1]

    def test_a_ufunc_gives_a_tensor(self):
        root = np.sqrt(ct.tensor([4.0, 9.0]))
        assert type(root) is ct.Tensor and root.tolist() == [2, 3]
        assert np.isnan(ct.tensor(np.nan)).item() is True

    def test_a_numpy_scalar_on_the_left_keeps_dtype_and_graph(self):
        product = np.float64(2) * ct.ones(2, requires_grad=True)
        assert product.dtype == ct.float32 and product.grad_fn is not None

    def test_a_tensor_keeps_its_array_alive(self):
        values = np.arange(4.0)
        alive, tail = weakref.ref(values), ct.from_numpy(values)[2:].data
        del values
        gc.collect()
        assert alive() is not None and tail.tolist() == [2, 3]
        del tail
        assert alive() is None

    def test_an_array_keeps_the_memory_that_its_tensor_gave_up(self):
        x = ct.ones(100)
        values = x.numpy()
        x.data = ct.empty(1)
        del x
        assert ct.zeros(100).data_ptr() != values.ctypes.data and values.tolist() == [1] * 100


class TestFromBlob:
    def test_shares_the_memory(self):
        memory = array.array("d", [1, 2, 3])
        address = memory.buffer_info()[0]
        made = [
            ct.from_blob(x, [3], dtype=ct.float64) for x in (memory, address, np.uint64(address))
        ]
        memory[1] = 7
        assert [x.tolist() for x in made] == [[1, 7, 3]] * 3
        assert ct.from_blob(memory, 3, dtype=ct.float64, requires_grad=True).requires_grad

    def test_strides(self):
        x = ct.from_blob(array.array("i", range(1, 10)), [3, 3], strides=[1, 3], dtype=ct.int32)
        assert x.stride() == (1, 3) and x.tolist() == [[1, 4, 7], [2, 5, 8], [3, 6, 9]]

    def test_the_buffer_cannot_move_while_it_is_used(self):
        memory = bytearray(8)
        x = ct.from_blob(memory, [2])
        with pytest.raises(BufferError):
            memory.clear()
        del x
        memory.clear()

    def test_the_deleter_runs_once_after_the_last_user(self):
        memory, calls = array.array("i", [1, 2, 3]), []
        x = ct.from_blob(memory, [3], deleter=calls.append, dtype=ct.int32)
        users = [x[1:], x.data, x.numpy()]
        del x
        while users:
            gc.collect(0)
            assert not calls and users.pop().tolist()[-1] == 3
        assert len(calls) == 1 and calls[0] is memory

    def test_the_deleter_may_free_the_buffer(self):
        memory = bytearray(8)
        ct.from_blob(memory, [2], deleter=bytearray.clear)
        assert not memory

    @pytest.mark.parametrize(
        "data, keywords, error, message",
        [
            (bytearray(7), {}, ValueError, "need 8 bytes"),
            (bytearray(8), {"strides": [2]}, ValueError, "need 12 bytes"),
            (bytearray(8), {"strides": [-1]}, ValueError, "negative"),
            (bytearray(8), {"strides": [2**62]}, RuntimeError, "overflowed"),
            (bytearray(8), {"strides": [1, 1]}, RuntimeError, "2 strides"),
            (bytearray(8), {"device": "hip"}, RuntimeError, "on the CPU"),
            (bytearray(8), {"dtype": ct.int32, "requires_grad": True}, RuntimeError, "floating"),
            (memoryview(bytearray(9))[1:], {}, ValueError, "aligned"),
            (np.ones(4)[::2], {}, ValueError, "gaps"),
            (np.ones(2, object), {}, TypeError, "Python objects"),
            ([1.0, 2.0], {}, TypeError, "list"),
            (0, {}, ValueError, "null"),
        ],
    )
    def test_a_refusal_leaves_the_memory_with_the_caller(self, data, keywords, error, message):
        calls = []
        with pytest.raises(error, match=message):
            ct.from_blob(data, [2], deleter=calls.append, **keywords)
        assert not calls


@pytest.mark.parametrize("start", [lambda: ct.ones(3), lambda: ct.from_numpy(np.ones(3))])
def test_round_trips_through_numpy_do_not_keep_the_arrays_between(start):
    array = start().numpy()
    between = weakref.ref(array)
    tensor = ct.from_numpy(array[1:])
    del array
    assert between() is None
    for _ in range(3):
        tensor = ct.from_numpy(tensor.numpy()).add_(1)
    assert tensor.tolist() == [4, 4]


def test_numpy_is_told_when_a_copy_cannot_be_avoided():
    x = ct.zeros(2)
    np.array(x, np.float32, copy=False)[0] = 1
    np.array(x, copy=True)[1] = 1
    assert x.tolist() == [1, 0] and np.asarray(x, np.float64).dtype == np.float64
    with pytest.raises(ValueError, match="copy"):
        np.asarray(x, np.float64, copy=False)
